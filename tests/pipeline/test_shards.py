"""Idle workers help with one model's shards."""

import json
import shutil

import pandas as pd
from conftest import entleak, lasting_worker

from helpers.cli import main
from helpers.pipeline.running import runner
from helpers.pipeline.running.workers import KernelSettings, Worker

# The first kernel to take a shard keeps it until another has drawn one.
WAITING = """
def draw_shard(start: int) -> pd.DataFrame:
    import os, time
    (job.cache / f"drawn-by-{os.getpid()}").touch()
    end = time.monotonic() + 200
    while len(list(job.cache.glob("drawn-by-*"))) < 2 and time.monotonic() < end:
        time.sleep(0.1)
"""


def test_two_workers_draw_one_jobs_shards_and_get_the_same_samples(small, tmp_path, monkeypatch):
    folder = shutil.copytree(small, tmp_path / "out")
    entleak("init", folder)
    path, line = (
        folder / "notebooks/04_generate.ipynb",
        "def draw_shard(start: int) -> pd.DataFrame:\n",
    )
    path.write_text(path.read_text().replace(json.dumps(line), json.dumps(WAITING)))
    [alone] = folder.glob("runs/generate/*-base-*/samples.parquet")
    monkeypatch.setattr(runner, "_WORTH_HELPING", 0)
    monkeypatch.setattr(
        runner, "_local_workers", lambda *_: [Worker(KernelSettings(1)), lasting_worker()]
    )
    monkeypatch.chdir(folder)
    assert main(["run", "small.yaml", "--set=setups=[base]", "--until=generate", "--jobs=2"]) == 0
    [together] = set(folder.glob("runs/generate/*-base-*/samples.parquet")) - {alone}
    assert len(list(folder.glob("runs/cache/drawn-by-*"))) == 2
    pd.testing.assert_frame_equal(pd.read_parquet(together), pd.read_parquet(alone))
