"""Send jobs to a Dask cluster whose workers see the same files under the same paths."""

import uuid
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from entleak.running.workers import Failure, KernelSettings, Task, Worker
from helpers.errors import InputError
from helpers.jobs.coordinates import Job

# On a Dask worker: the kernels at work, each with its run.
_busy: dict[Worker, str] = {}


def _work(run: str, settings: KernelSettings, task: Task) -> Failure | None:
    if not Path(task.parameters["study"]).is_file() or not task.notebook.is_file():
        cause = (
            "a Dask worker cannot see the notebook or --out. They must be on a shared file system."
        )
        return Failure(task.job, f"{task.job}: {cause}", bad_input=True)
    worker = Worker(settings)
    _busy[worker] = run
    try:
        return worker.submit(task).result()
    finally:
        if _busy.pop(worker, None):
            worker.close()


def _end(run: str) -> None:
    workers = [worker for worker, owner in list(_busy.items()) if owner == run]
    for worker in workers:
        if _busy.pop(worker, None):
            worker.close()


class Cluster:
    """Takes any number of jobs at once. Dask runs the job of a lost worker again on another."""

    def __init__(self, address: str, settings: KernelSettings) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--scheduler needs Dask. Get it with: pip install distributed"
            ) from None

        self._run = uuid.uuid4().hex
        self._settings = settings
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"No Dask scheduler answers at {address}.") from None
        self._executor = self._client.get_executor(pure=False)
        if not self._client.nthreads():
            print("The cluster has no workers yet. The jobs wait for them.")

    def submit(self, task: Task) -> Future[Failure | None]:
        answer: Future[Failure | None] = Future()
        sent = self._executor.submit(_work, self._run, self._settings, task)
        sent.add_done_callback(lambda done: answer.set_result(_outcome(task.job, done)))
        return answer

    def progress(self) -> str:
        return ""

    def close(self) -> None:
        with suppress(Exception):  # The scheduler may be gone. Each kernel then ends with its job.
            self._executor.shutdown(wait=False)
            self._client.run(_end, self._run, on_error="ignore")
        self._client.close()


def _outcome(job: Job, done: Any) -> Failure | None:
    if not done.cancelled() and done.exception() is None:
        return done.result()
    cause = "cancelled" if done.cancelled() else type(done.exception()).__name__
    advice = (
        "Check that the scheduler is up, and that its workers have this entleak and enough memory."
    )
    return Failure(job, f"{job}: the cluster lost it ({cause}). {advice}")
