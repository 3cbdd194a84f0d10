"""Run one job on a kernel, and say in a line what went wrong."""

import os
import queue
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from helpers import layout
from helpers.plan import Job

if TYPE_CHECKING:
    from helpers.kernels import Kernel

# glibc hands each large tensor back to the system, and faults its pages in again for the next.
_KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**31),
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


class Workers:
    """So many kernels, each started when it is first needed."""

    def __init__(self, slots: int, gpus: int) -> None:
        self._environments = [_environment(slot, slots, gpus) for slot in range(slots)]
        self._kernels: dict[int, Kernel] = {}
        self._busy: dict[Job, int] = {}
        self._free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(slots):
            self._free.put(slot)

    def run(self, job: Job, parameters: dict[str, Any], executed: Path) -> Failure | None:
        from helpers.kernels import Kernel  # Slow to import, and a finished study needs none.

        slot = self._busy[job] = self._free.get()
        try:
            if slot not in self._kernels:
                self._kernels[slot] = Kernel(self._environments[slot])
            self._kernels[slot].execute(layout.notebook_path(job.notebook), executed, parameters)
        except Exception as error:
            if kernel := self._kernels.pop(
                slot, None
            ):  # A failed job may have left anything behind.
                kernel.close()
            return _failure(job, error, executed)
        finally:
            self._free.put(self._busy.pop(job))
        return None

    def progress(self, job: Job) -> str:
        kernel = self._kernels.get(self._busy.get(job, -1))
        return kernel.progress() if kernel else ""

    def kill(self) -> None:
        """End the kernels from any thread, so that their jobs stop now."""
        for kernel in list(self._kernels.values()):
            kernel.kill()

    def close(self) -> None:
        while self._kernels:
            self._kernels.popitem()[1].close()
