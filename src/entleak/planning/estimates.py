"""A rough time and size for each job, for a dry run and for the time that is left."""

import json
import shutil
import subprocess
import sys
from functools import cache
from typing import NamedTuple

from entleak.planning.plan import Plan
from entleak.planning.work import REMOTE_BYTES, Workload
from entleak.running.workers import cores, threads_asked
from helpers.jobs.coordinates import Job
from helpers.models import hub
from helpers.settings.config import Hardware
from helpers.sources import catalog, download

_MODEL_BYTES = {
    "bert-base-cased": 437e6,
    "bert-base-uncased": 441e6,
    "bert_uncased_L-2_H-128_A-2": 18e6,
    "distilgpt2": 356e6,
    "ModernBERT-base": 600e6,
}
# Operations a second: what a whole model reaches on a GPU, and a usual core's peak.
_GPU, _CORE = 2e13, 8e10
# Work that a usual core does in half a minute is not worth the two seconds of measuring.
_WORTH_MEASURING = 30 * _CORE
# On a core, all that lies between the matrix products takes this long for each operation in them,
# divided by the model's width.
_BETWEEN_PRODUCTS = 1.1e-9
_KERNEL_START = 8


class Cost(NamedTuple):
    seconds: float
    disk: float


def duration(seconds: float) -> str:
    for limit, size, unit in [(90, 1, "s"), (5400, 60, "min"), (172_800, 3600, "h")]:
        if seconds < limit:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86_400:.0f} days"


def size(count: float) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.0f} MB" if count >= 1e7 else f"{count / 1e6:.1f} MB"


def _has_gpu(hardware: Hardware) -> bool:
    if hardware.device == "auto":
        return shutil.which("nvidia-smi") is not None
    return hardware.device == "cuda"


def _cores(hardware: Hardware) -> int:
    return threads_asked(hardware) or cores()


def machine(plan: Plan) -> str:
    if _has_gpu(plan.study.hardware):
        return "a GPU"
    count = _cores(plan.study.hardware)
    return f"{count} CPU {'cores' if count > 1 else 'core'}"


@cache
def measured_peak(precision: str, threads: int) -> float:
    """Processors differ tenfold. It is asked in another process, as this one never loads torch."""
    settings = json.dumps({"device": "cpu", "precision": precision, "threads": threads})
    command = [sys.executable, "-Pm", "entleak.planning.speed", settings]
    answer = subprocess.run(command, capture_output=True, text=True)
    return float(answer.stdout) if answer.returncode == 0 else threads * _CORE


def _seconds_an_operation(hardware: Hardware, width: int, operations: float) -> float:
    if _has_gpu(hardware):
        return 1 / _GPU
    count = _cores(hardware)
    peak = count * _CORE
    if operations > _WORTH_MEASURING:
        peak = measured_peak(hardware.precision, count)
    return 1 / peak + _BETWEEN_PRODUCTS / width / count


def costs(plan: Plan, jobs: list[Job]) -> dict[Job, Cost]:
    """The first job pays for starting the kernel, and for its imports."""
    workload = Workload(plan)
    works = {job: workload.of(job) for job in jobs}
    operations = sum(work.operations for work in works.values())
    pace = _seconds_an_operation(plan.study.hardware, workload.shape.width, operations)
    found: dict[Job, Cost] = {}
    for job, work in works.items():
        start = 0 if found else _KERNEL_START
        found[job] = Cost(start + work.seconds + work.operations * pace, work.disk)
    return found


def downloads(plan: Plan, jobs: list[Job]) -> str:
    """What the jobs would fetch. The sizes are those that we know without asking a server."""
    study = plan.study
    sizes: dict[str, float | None] = {}
    if hub.cached_folder(study.model) is None:
        sizes[study.model] = _MODEL_BYTES.get(study.model.partition("@")[0].split("/")[-1])
    for name in dict.fromkeys(name for job in jobs for name in plan.sources(job)):
        remote = [at for at in plan.inputs.locations(name) if not catalog.is_local(at)]
        places = {at: download.local_path(at, plan.store.downloads) for at in remote}
        new = [at for at in remote if at != catalog.EMBEDDED and not places[at].is_file()]
        if new:
            sizes[f"`{name}`"] = REMOTE_BYTES.get(name) if catalog.is_public(new[0]) else None
    listed = [f"{name} ({size(n) if n else 'size unknown'})" for name, n in sizes.items()]
    words = ", ".join(listed) or "no model or corpus"
    total = sum(filter(None, sizes.values()))
    if len(listed) > 1 and total > 0:
        words += f"; {'about' if all(sizes.values()) else 'at least'} {size(total)} in all"
    return words
