"""Run one job on a kernel, and say in a line what went wrong."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from helpers import layout
from helpers.plan import Job

if TYPE_CHECKING:
    from helpers.kernels import Kernel

# glibc hands each large tensor back to the system, and faults its pages in again for the next.
_KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_TOP_PAD_": str(2**27),
}


@dataclass(frozen=True)
class Failure:
    job: Job
    message: str
    bad_input: bool = False


def _environment(slot: int, slots: int, gpus: int) -> dict[str, str]:
    variables = {key: os.environ.get(key, value) for key, value in _KEEP_MEMORY.items()}
    if slots > 1:
        variables["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 1) // slots))
        if gpus > 1:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            names = visible.split(",") if visible else [str(gpu) for gpu in range(gpus)]
            variables["CUDA_VISIBLE_DEVICES"] = names[slot % gpus]
    return variables


def _failure(job: Job, error: Exception, executed: Path) -> Failure:
    from nbclient.exceptions import DeadKernelError
    from papermill import PapermillExecutionError

    if isinstance(error, DeadKernelError):
        hint = "If memory ran out, lower `generation.shard_size` or `hardware.tokens_per_pass`."
        return Failure(job, f"{job}: the kernel died. {hint}")
    if not isinstance(error, PapermillExecutionError):
        raise error
    if error.ename == "InputError":
        return Failure(job, f"{job}: {error.evalue}", bad_input=True)
    # The exception's own message may quote the data, so it stays in the executed notebook.
    first_line = next(iter(error.source.strip().splitlines()), "")
    return Failure(
        job,
        f"{job} failed with {error.ename} in cell In [{error.exec_count}], which starts "
        f"`{first_line}`. The traceback is in {executed}",
    )


class Worker:
    """A kernel, started when it is first needed, and the one thread that talks to it.

    A kernel's sockets belong to the event loop of the thread that opened them.
    """

    def __init__(self, slot: int, slots: int, gpus: int) -> None:
        self._environment = _environment(slot, slots, gpus)
        self._thread = ThreadPoolExecutor(1)
        self._kernel: Kernel | None = None
        self._closing = False

    def submit(
        self, job: Job, parameters: dict[str, Any], executed: Path
    ) -> Future[Failure | None]:
        return self._thread.submit(self._run, job, parameters, executed)

    def _run(self, job: Job, parameters: dict[str, Any], executed: Path) -> Failure | None:
        from helpers.kernels import Kernel  # Slow to import, and a finished study needs none.

        try:
            self._kernel = self._kernel or Kernel(self._environment)
            if not self._closing:
                self._kernel.execute(layout.notebook_path(job.notebook), executed, parameters)
        except Exception as error:
            self._stop_kernel()  # A failed job may have left anything behind.
            return _failure(job, error, executed)
        return None

    def _stop_kernel(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel:
            kernel.close()

    def progress(self) -> str:
        kernel = self._kernel
        return kernel.progress() if kernel else ""

    def close(self) -> None:
        """End the kernel now, even in mid-job."""
        self._closing = True
        if kernel := self._kernel:
            kernel.kill()
        self._thread.submit(self._stop_kernel)
        self._thread.shutdown()
