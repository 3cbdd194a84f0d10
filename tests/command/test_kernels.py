"""Kernels on machines that are not ours alone."""

import tempfile

from entleak.running.kernels import Kernel
from entleak.running.workers import KernelSettings


def test_a_kernel_starts_under_a_long_temporary_folder(tmp_path, monkeypatch):
    (long := tmp_path / ("x" * 95)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    kernel = Kernel({"TMPDIR": str(long), "PYTHONSTARTUP": ""})
    try:
        kernel.reset({})
        assert kernel.progress() == ""
    finally:
        kernel.close()


def test_threads_spin_only_briefly_and_not_at_all_beside_another_job():
    alone, beside = (KernelSettings(shares_cores=one).environment() for one in (False, True))
    for variable, most in {"KMP_BLOCKTIME": 1, "GOMP_SPINCOUNT": 2000}.items():
        assert int(beside[variable]) == 0 < int(alone[variable]) <= most
