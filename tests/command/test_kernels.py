"""Kernels on machines that are not ours alone."""

import re
import subprocess
import sys
import tempfile

from threadpoolctl import ThreadpoolController

from entleak.planning.plan import Plan
from entleak.running import runner
from entleak.running.kernels import Kernel
from helpers.settings import studies
from helpers.storage.store import Store


def test_a_kernel_starts_under_a_long_temporary_folder(tmp_path, monkeypatch):
    (long := tmp_path / ("x" * 95)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    kernel = Kernel({"TMPDIR": str(long), "PYTHONSTARTUP": ""})
    try:
        kernel.reset({})
        assert kernel.progress() == ""
    finally:
        kernel.close()


def spinning(variables):
    """How long a waiting thread spins, as the OpenMP library under torch reports it."""
    import torch  # noqa: F401

    libraries = ThreadpoolController().select(user_api="openmp").info()
    script = f"import ctypes; ctypes.CDLL({libraries[0]['filepath']!r}).omp_get_max_threads()"
    run = subprocess.run(
        [sys.executable, "-c", script],
        env=variables | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    return int(re.search(r"(?:KMP_BLOCKTIME|GOMP_SPINCOUNT) ?= ?'(\d+)", run.stderr)[1])


def test_threads_spin_only_briefly_and_not_at_all_beside_another_job(tmp_path):
    plan = Plan(studies.load_study("smoke", ["hardware.device=cpu"]), Store(tmp_path))
    [alone], [beside, _] = (runner._local_workers(plan, slots) for slots in (1, 2))
    assert spinning(beside._environment) == 0 < spinning(alone._environment) < spinning({}) / 100
