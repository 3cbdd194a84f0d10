"""More samples add to the finished ones."""

import shutil

import pandas as pd
from conftest import succeeds

import helpers


def test_more_samples_in_other_shards_keep_the_earlier_ones_and_draw_only_the_rest(paper, tmp_path):
    folder = shutil.copytree(paper, tmp_path / "out")
    before = {path: path.stat().st_mtime_ns for path in folder.glob("runs/shards/*/*.parquet")}
    more = ["--set=generation.samples=60", "--set=generation.shard_size=50"]
    succeeds("run", "paper.yaml", *more, cwd=folder)
    after = {path: path.stat().st_mtime_ns for path in folder.glob("runs/shards/*/*.parquet")}
    assert after.items() > before.items()
    assert {path.stem for path in after.keys() - before.keys()} == {"48", "50"}
    first, second = (helpers.load("paper", at).samples for at in (paper, folder))
    assert second.groupby("setup").size().eq(60).all()
    pd.testing.assert_frame_equal(first, second.groupby("setup").head(48).reset_index(drop=True))
