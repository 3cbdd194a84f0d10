"""However a study is broken off or shared out, it ends with the same numbers."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest
from conftest import command, entleak, free_port, in_a_process, succeeds, wait_for, with_small_study

from helpers.storage import writing
from helpers.storage.manifests import whole_manifest

pytestmark = pytest.mark.slow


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
        path
        for path in folder.glob("runs/*/*/manifest.json")
        if {"figures", "report"}.isdisjoint(path.parts)
    ]
    return {
        f"{path.parent.name}/{name}": file["sha256"]
        for path in manifests
        for name, file in whole_manifest(path.parent)["files"].items()
    }


def gone(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert processes
    return wait_for(lambda: all(map(ended, processes)), seconds=60)


def tagged(small, folder):
    """With the names found already, so that no kernel need load spaCy."""
    for stage in ("preprocess", "texts", "entities", "tagger"):
        shutil.copytree(small / "runs" / stage, folder / "runs" / stage)
    return with_small_study(folder)


def test_a_kill_a_full_disk_and_ctrl_c_lose_nothing(small, tmp_path):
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

    full = in_a_process(
        "run",
        "small.yaml",
        "--until=finetune",
        "--set=setups=[base,full]",
        cwd=tagged(small, tmp_path),
        preexec_fn=small_disk,
    )
    assert full.returncode == 1 and "03_finetune synthetic full" in full.stderr
    assert all("the disk is full" in line for line in full.stderr.splitlines())

    checkpoint, status, _ = interrupt("runs/finetune/*-dp-*/scratch/checkpoint.pt", signal.SIGKILL)
    assert status == -signal.SIGKILL and writing.is_intact(checkpoint)
    assert "stopped  03_finetune synthetic dp" in entleak("status", cwd=tmp_path).stdout

    shard, status, output = interrupt("runs/shards/*/8.parquet", signal.SIGINT)
    assert status == 130 and "goes on from here" in output
    shutil.copy(shard, shard.with_name("4.parquet"))  # An edit that leaves a readable file.

    succeeds("run", "small.yaml", cwd=tmp_path)
    assert contents(tmp_path) == contents(small)
    first, second = (f / "figures/small/results.csv" for f in (tmp_path, small))
    assert first.read_bytes() == second.read_bytes()


def test_two_runs_on_one_folder_with_two_jobs_each(small, tmp_path):
    both = [start(with_small_study(tmp_path), "--until=verdict", "--jobs=2") for _ in range(2)]
    wait_for(
        lambda: time.sleep(0.5) or "running" in entleak("status", cwd=tmp_path).stdout, both[0]
    )
    assert all("FAILED" not in finish(process) for process in both)
    assert contents(tmp_path) == contents(small)


def test_a_cluster_that_loses_a_worker_in_mid_job(small, tmp_path):
    # Each job on a cluster starts a kernel, so it gets only both trainings and three later jobs.
    shutil.copytree(small / "runs", tmp_path / "runs")
    for pattern in "finetune/*/ cache/ shards/ generate/*-dp-*/ weights/*-dp-*/ verdict/".split():
        for folder in list(tmp_path.glob(f"runs/{pattern}")):
            shutil.rmtree(folder)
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
                env=os.environ
                | {"OMP_NUM_THREADS": "2"},  # Not ours, and no kernel may inherit it.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        dask("scheduler", "--port", str(port))
        workers = [dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        run = start(with_small_study(tmp_path), "--until=verdict", "--scheduler", address)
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
    assert contents(tmp_path) == contents(small)


def test_clean_lists_first_and_frees_results_only_when_told(small, tmp_path):
    out = shutil.copytree(small, tmp_path / "out")
    [cache], [current] = out.glob("runs/cache/*.bin"), out.glob("runs/finetune/*-dp-*/")
    old = shutil.copytree(current, current.with_name("synthetic-dp-0-" + "0" * 16))
    listed = entleak("clean", "--dry-run", cwd=out).stdout
    assert (
        cache.name in listed
        and old.name in listed
        and current.name not in listed
        and cache.exists()
    )
    with writing.lock(current):
        assert cache.name not in entleak("clean", "--dry-run", cwd=out).stdout
    assert "--yes" in entleak("clean", cwd=out).stdout
    assert old.exists() and not cache.exists()
    entleak("clean", "--yes", cwd=out)
    assert not old.exists() and contents(out) == contents(small)
