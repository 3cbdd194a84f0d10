"""One kernel for all the runs of a test process, which spares each ten seconds of imports."""

import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

from entleak.planning.stages import inputs_of_jobs
from entleak.running import runner
from entleak.running.workers import KernelSettings, Worker
from helpers.settings import studies

_FOLDER = tempfile.TemporaryDirectory()
# The kernel builds every figure, but renders them only while this file exists: see tracer.py.
_PICTURES = Path(_FOLDER.name) / "pictures"
_IN_THE_BOOK = {job.stage for job in inputs_of_jobs(studies.load_study("smoke"))}


class _Settings(KernelSettings):
    def environment(self):
        return super().environment() | {"MPLBACKEND": "agg", "PICTURES_SWITCH": str(_PICTURES)}


class _Worker(Worker):
    def submit(self, task):
        """The book's test executes the illustrations of `smoke`'s notebooks, and we the others."""
        if task.job.stage not in _IN_THE_BOOK:
            task = replace(task, handover=replace(task.handover, again=True))
        return super().submit(task)


@cache
def warm_worker():
    return _Worker(_Settings(threads=1))


@contextmanager
def warm_kernel(pictures=False):
    """Rendering takes a fifth of a run, so PNG and PDF files are written only if asked for."""
    lasting = mock.Mock(wraps=warm_worker(), close=lambda: None)
    if pictures:
        _PICTURES.touch()
    try:
        with mock.patch.object(runner, "_local_workers", lambda *_: [lasting]):
            yield
    finally:
        _PICTURES.unlink(missing_ok=True)
