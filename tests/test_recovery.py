"""However a study is broken off or shared out, it ends with the same numbers."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from conftest import command, entleak, free_port, wait_for
from hypothesis import given
from hypothesis import strategies as st

from helpers import store, studies
from helpers.plan import Job, Plan

STUDY = {
    "extends": "smoke",
    "datasets": {"synthetic": {"max_rows": 200}},
    "setups": ["base", "full", "dp"],
    "tuning": {"full": {"epochs": 4}, "dp": {"epochs": 20}},
    "generation": {"prompts": ["naive"], "samples": 48, "shard_size": 4, "length": 32},
    "audit": {"canaries": {}, "swapped_names": 10, "people": False},
    "hardware": {"checkpoint_seconds": 0},
}


def prepared(folder):
    (folder / "small.yaml").write_text(json.dumps(STUDY))
    return folder


def start(folder, *options):
    return subprocess.Popen(
        command("run", "small.yaml", *options),
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process):
    output = process.communicate()[0]
    assert process.returncode == 0, output
    return output


def contents(folder):
    """The digest of every file of every job before the figures."""
    manifests = [
        path for path in folder.glob("runs/*/*/manifest.json") if "figures" not in path.parts
    ]
    return {
        f"{path.parent.name}/{name}": file["sha256"]
        for path in manifests
        for name, file in store.whole_manifest(path.parent)["files"].items()
    }


def gone(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert processes
    return wait_for(lambda: all(map(ended, processes)), seconds=60)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = prepared(tmp_path_factory.mktemp("unbroken"))
    finish(start(folder))
    return folder


def test_a_kill_a_full_disk_and_ctrl_c_lose_nothing(unbroken, tmp_path):
    def interrupt(pattern, how):
        process = start(tmp_path)
        [path, *_] = wait_for(lambda: list(tmp_path.glob(pattern)), process)
        kernels = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(how)
        output = process.communicate()[0]
        assert gone(kernels)
        return path, process.returncode, output

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7))

    full = entleak(
        "run",
        "small.yaml",
        "--until=finetune",
        "--set=setups=[base,full]",
        cwd=prepared(tmp_path),
        preexec_fn=small_disk,
    )
    assert full.returncode == 1 and "03_finetune synthetic full" in full.stderr
    assert all("the disk is full" in line for line in full.stderr.splitlines())

    checkpoint, status, _ = interrupt("runs/finetune/*-dp-*/scratch/checkpoint.pt", signal.SIGKILL)
    assert status == -signal.SIGKILL and store.is_intact(checkpoint)
    assert "stopped  03_finetune synthetic dp" in entleak("status", cwd=tmp_path).stdout

    shard, status, output = interrupt("runs/generate/*/scratch/8.parquet", signal.SIGINT)
    assert status == 130 and "goes on from here" in output
    shutil.copy(shard, shard.with_name("4.parquet"))  # An edit that leaves a readable file.

    finish(start(tmp_path))
    assert contents(tmp_path) == contents(unbroken)
    first, second = (f / "figures/small/results.csv" for f in (tmp_path, unbroken))
    assert first.read_bytes() == second.read_bytes()


def test_two_runs_on_one_folder_with_two_jobs_each(unbroken, tmp_path):
    both = [start(prepared(tmp_path), "--until=verdict", "--jobs=2") for _ in range(2)]
    wait_for(lambda: "running" in entleak("status", cwd=tmp_path).stdout, both[0])
    assert all("FAILED" not in finish(process) for process in both)
    assert contents(tmp_path) == contents(unbroken)


def test_a_cluster_that_loses_a_worker_in_mid_job(unbroken, tmp_path):
    port = free_port()
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    with ExitStack() as stack:

        def dask(*arguments):
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "dask",
                    *arguments,
                    *local,
                    "--dashboard-address",
                    "127.0.0.1:0",
                ],
                cwd=tmp_path,
                env=os.environ | {"OMP_NUM_THREADS": "1"},  # As Dask's own launchers set it.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        dask("scheduler", "--port", str(port))
        workers = [dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        run = start(prepared(tmp_path), "--until=verdict", "--scheduler", address)
        stack.callback(run.kill)
        wait_for(lambda: list(tmp_path.glob("runs/finetune/*-dp-*/scratch/checkpoint.pt")), run)
        [(victim, kernel)] = [
            (worker, kernel)
            for worker in workers
            for kernel in worker.children()
            if any("synthetic-dp-" in file.path for file in kernel.open_files())
        ]
        victim.kill()
        finish(run)
        workers.remove(victim)
        assert gone([kernel]) and not [
            c for c in workers[0].children() if "ipykernel_launcher" in c.cmdline()
        ]
    assert contents(tmp_path) == contents(unbroken)


def test_clean_lists_first_and_frees_results_only_when_told(unbroken, tmp_path):
    out = shutil.copytree(unbroken, tmp_path / "out")
    [cache], [current] = out.glob("runs/cache/*.bin"), out.glob("runs/finetune/*-dp-*/")
    old = shutil.copytree(current, current.with_name("synthetic-dp-0-" + "0" * 16))
    listed = entleak("clean", "--dry-run", cwd=out).stdout
    assert (
        cache.name in listed
        and old.name in listed
        and current.name not in listed
        and cache.exists()
    )
    with store.lock(current):
        assert cache.name not in entleak("clean", "--dry-run", cwd=out).stdout
    assert "--yes" in entleak("clean", cwd=out, stdin=subprocess.DEVNULL).stdout
    assert old.exists() and not cache.exists()
    entleak("clean", "--yes", cwd=out)
    assert not old.exists() and contents(out) == contents(unbroken)


def test_an_edit_that_keeps_the_size_and_date_is_noticed(unbroken, tmp_path):
    [job] = shutil.copytree(unbroken / "runs/preprocess", tmp_path / "jobs").glob("*/")
    path, before = job / "labels.parquet", (job / "labels.parquet").stat()
    assert store.whole_manifest(job)
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert store.whole_manifest(job) is None


@given(
    first=st.tuples(st.integers(0, 2), st.sampled_from(["a,b", "a,c"])),
    second=st.tuples(st.integers(0, 2), st.sampled_from(["a,b", "a,c"])),
)
def test_a_key_follows_settings_and_content_but_not_paths(first, second, tmp_path):
    def key(seed, content, name):
        (tmp_path / name).write_text(content)
        changes = [f"split.seed={seed}", f"name={name}", f"hardware.threads={len(name)}"]
        study = studies.load_study("smoke", changes, [f"synthetic={tmp_path / name}"])
        where = store.Store(tmp_path / f"out-{name}")
        where.create()
        return Plan(study, where).folder(Job("preprocess", "synthetic")).name

    assert (key(*first, "one.csv") == key(*second, "another.csv")) == (first == second)
