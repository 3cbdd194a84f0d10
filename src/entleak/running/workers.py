"""Run one job on a kernel, and say in a line what went wrong."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from joblib import cpu_count

from entleak.planning import code
from entleak.planning.plan import Plan
from helpers.jobs.coordinates import Job
from helpers.jobs.saving import Handover
from helpers.settings import layout
from helpers.settings.config import Hardware
from helpers.storage import writing

if TYPE_CHECKING:
    from entleak.running.kernels import Kernel

# glibc hands each large tensor back to the system, and faults its pages in again for the next.
KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**33),
    "MALLOC_TOP_PAD_": str(2**27),
}


def restart_keeping_memory() -> None:
    """For a script that should be as fast as a job's kernel. The allocator is set at the start."""
    if KEEP_MEMORY.keys() - os.environ.keys():
        os.execve(sys.executable, sys.orig_argv, KEEP_MEMORY | dict(os.environ))


_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_DISK_FULL = re.compile(
    "No space left|Disk quota|File too large|PytorchStreamWriter|unexpected pos"
)
_OUT_OF_MEMORY = re.compile("MemoryError|can't allocate memory|out of memory|bad_alloc")
_LESS_MEMORY = "Lower `generation.shard_size`, `hardware.tokens_per_pass` or --jobs."


@dataclass(frozen=True)
class Task:
    job: Job
    parameters: dict[str, Any]
    notebook: Path
    executed: Path
    handover: Handover
    copies: str

    @classmethod
    def of(cls, plan: Plan, job: Job, study_file: Path, again: bool = False) -> "Task":
        """With `again`, it runs even if it is done, and with its illustrations."""
        notebook = layout.notebook_path(job.notebook)
        # The study file has the settings, whatever a reader has left in the parameters cell.
        parameters: dict[str, Any] = dict.fromkeys(code.parameter_names(notebook))
        parameters |= {"study": str(study_file), "out": str(plan.store.out), **job.coordinates}
        executed = study_file.with_name(f"{job.slug}.ipynb")
        copies = str(layout.copies() or "")
        return cls(job, parameters, notebook, executed, plan.handover(job, again), copies)


@dataclass(frozen=True)
class Failure:
    job: Job
    message: str
    bad_input: bool = False


def cores() -> int:
    return int(cpu_count(only_physical_cores=True))


def threads_asked(hardware: Hardware) -> int | None:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return hardware.threads or (int(asked) if asked.isdecimal() else None)


@dataclass(frozen=True)
class KernelSettings:
    """A sum's rounding depends on the number of threads, so that never follows the worker count."""

    threads: int | None = None
    shares_cores: bool = False
    gpu: str | None = None

    def environment(self) -> dict[str, str]:
        variables = KEEP_MEMORY | dict.fromkeys(_THREAD_COUNTS, str(self.threads or cores()))
        # A waiting thread must not spin for long on a core that other work needs.
        variables |= {"KMP_BLOCKTIME": "1", "GOMP_SPINCOUNT": "0" if self.shares_cores else "2000"}
        if self.shares_cores:
            variables |= {"OMP_WAIT_POLICY": "PASSIVE", "KMP_BLOCKTIME": "0"}
        return variables | ({"CUDA_VISIBLE_DEVICES": self.gpu} if self.gpu else {})


def gpus() -> int:
    """Asked in another process, since this one never imports torch."""
    if not shutil.which("nvidia-smi"):
        return 0
    command = [sys.executable, "-Pc", "import torch; print(torch.cuda.device_count())"]
    return int(subprocess.run(command, capture_output=True, text=True).stdout or 0)


def gpu_for(slot: int, gpus: int) -> str | None:
    """With several GPUs, the slots take them in turn."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else list(map(str, range(gpus)))
    return names[slot % gpus] if gpus > 1 else None


def _failure(task: Task, error: Exception) -> Failure:
    from nbclient.exceptions import DeadKernelError
    from papermill import PapermillExecutionError

    job = task.job
    if getattr(error, "ename", None) == "InputError":
        return Failure(job, f"{job}: {error.evalue}", bad_input=True)  # type: ignore[attr-defined]
    if getattr(error, "ename", None) == "JobError":
        return Failure(job, f"{job}: {error.evalue}")  # type: ignore[attr-defined]
    if isinstance(error, DeadKernelError):
        return Failure(
            job, f"{job}: the kernel died, most likely for lack of memory. {_LESS_MEMORY}"
        )
    if _DISK_FULL.search(str(error)):
        advice = "Make room, as with `entleak clean`; the same command goes on from here."
        return Failure(job, f"{job}: the disk is full. {advice}")
    if _OUT_OF_MEMORY.search(str(error)):
        return Failure(job, f"{job}: memory ran out. {_LESS_MEMORY}")
    if not isinstance(error, PapermillExecutionError):
        return Failure(
            job,
            f"{job} could not run: {type(error).__name__}. Is {task.notebook} a whole notebook?",
        )
    # The exception's own message may quote the data, so it stays in the executed notebook.
    first_line = next(iter(error.source.strip().splitlines()), "")
    return Failure(
        job,
        f"{job} failed with {error.ename} in cell In [{error.exec_count}], which starts "
        f"`{first_line}`. The traceback is in {task.executed}",
    )


class Worker:
    """A kernel, started when it is first needed, and the one thread that talks to it.

    A kernel's sockets belong to the event loop of the thread that opened them.
    """

    def __init__(self, settings: KernelSettings) -> None:
        self._environment = settings.environment()
        self._thread = ThreadPoolExecutor(1)
        self._kernel: Kernel | None = None
        self._closing = False

    def submit(self, task: Task) -> Future[Failure | None]:
        return self._thread.submit(self._run, task)

    def _run(self, task: Task) -> Failure | None:
        # It is slow to import, and a finished study needs none.
        from entleak.running.kernels import Kernel

        # Two runs on one folder may start the same job, and must not write to the same notebook.
        executing = writing.temporary_for(task.executed)
        try:
            self._kernel = self._kernel or Kernel(self._environment)
            if not self._closing:
                self._kernel.execute(
                    task.notebook, executing, task.parameters, task.handover, task.copies
                )
        except Exception as error:
            if getattr(error, "ename", None) == "AlreadyDone":
                executing.unlink()
                return None
            failure = _failure(task, error)
            if failure.bad_input and self._kernel:
                self._kernel.reset({})
            else:
                self._stop_kernel()  # A failed job may have left anything behind.
            return failure
        finally:
            if executing.exists():
                executing.replace(task.executed)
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
        kernel = self._kernel
        if kernel:
            kernel.kill()
        self._thread.submit(self._stop_kernel)
        self._thread.shutdown()
