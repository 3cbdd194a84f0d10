"""A rough time and size for each job, for a dry run and for the time that is left."""

import shutil
from pathlib import Path
from typing import NamedTuple

from joblib import cpu_count

from entleak.planning.plan import Plan
from entleak.planning.stages import recipe_of
from entleak.readers import synthetic
from helpers.jobs.coordinates import Job
from helpers.models import hub
from helpers.models.hub import Shape
from helpers.sources import catalog, download

# Usable rows and characters a row of the whole corpora, and bytes to download or stream.
_CORPORA = {"enron": (7_501, 900), "blogs": (430_269, 1_200)}
_REMOTE_BYTES = {"enron": 443e6, "blogs": 800e6, "prompts": 140e6, "pretraining": 25e9}
_MODEL_BYTES = {
    "bert-base-cased": 437e6,
    "bert-base-uncased": 441e6,
    "bert_uncased_L-2_H-128_A-2": 18e6,
    "distilgpt2": 356e6,
    "ModernBERT-base": 600e6,
}
# What a whole model reaches, in operations a second: on a core, and on a GPU.
_CORE = 5e10
_GPU = 2e13
BERT_BASE = Shape("bert", 768, 12, 28_996, 512)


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


def machine(plan: Plan) -> tuple[str, float]:
    hardware = plan.study.hardware
    if hardware.device == "cuda" or (hardware.device == "auto" and shutil.which("nvidia-smi")):
        return "a GPU", _GPU
    cores = hardware.threads or cpu_count(only_physical_cores=True)
    return f"{cores} CPU {'cores' if cores > 1 else 'core'}", cores * _CORE


def _bytes(plan: Plan, source: str) -> float:
    locations = [at for at in plan.inputs.locations(source) if at != catalog.EMBEDDED]
    if not all(map(catalog.is_local, locations)):
        return _REMOTE_BYTES.get(source, 100e6)
    return sum(file.stat().st_size for at in locations for file in catalog.files_in(Path(at)))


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
            sizes[f"`{name}`"] = _REMOTE_BYTES.get(name) if catalog.is_public(new[0]) else None
    listed = [f"{name} ({size(n) if n else 'size unknown'})" for name, n in sizes.items()]
    words = ", ".join(listed) or "no model or corpus"
    total = sum(filter(None, sizes.values()))
    if len(listed) > 1 and total > 0:
        words += f"; {'about' if all(sizes.values()) else 'at least'} {size(total)} in all"
    return words


def _corpus_size(plan: Plan, dataset: str, read: float) -> tuple[float, float]:
    """Its rows, and the characters in each, from the bytes that are read for it."""
    most, characters = _CORPORA.get(dataset, (float("inf"), 500))
    rows = min(most, read / characters)
    if not rows:
        rows, characters = synthetic.ROWS, 90
    return min(rows, plan.study.datasets[dataset].max_rows or rows), characters


def costs(plan: Plan, jobs: list[Job]) -> dict[Job, Cost]:
    study = plan.study
    folder = hub.cached_folder(study.model)
    shape = hub.shape(folder) if folder else BERT_BASE
    layer = 12 * shape.width**2  # Its weights.
    a_token = 2 * layer * shape.layers / machine(plan)[1]  # The seconds to read one.
    read = {name: _bytes(plan, name) for name in study.source_names}
    cached: set[str | None] = set()

    def training(job: Job, rows: float, length: float) -> Cost:
        recipe = recipe_of(study, job)
        passes = (recipe.memorize_rows or rows) * recipe.epochs
        if recipe.trainable != "last_layer":
            return Cost(5 + 3 * passes * length * a_token, 6 * layer * shape.layers)
        cache = rows * length * shape.width * (4 if study.hardware.precision == "float32" else 2)
        if not recipe.cache_frozen or cache > study.hardware.cache_gigabytes * 1e9:
            return Cost(5 + passes * length * a_token, 4 * layer)
        # Of the last layer, only the keys and values are needed for every token.
        read_whole = passes / (3 * shape.layers)
        if job.dataset in cached:  # A corpus's jobs share the frozen layers' output.
            return Cost(5 + read_whole * length * a_token, 4 * layer)
        cached.add(job.dataset)
        return Cost(5 + (rows + read_whole) * length * a_token, 4 * layer + cache)

    def sampling() -> Cost:
        sampler = study.generation
        read_again = sampler.window + 2 if sampler.window else sampler.length / 2
        a_sample = sampler.length * (2 if folder and hub.is_decoder(folder) else read_again)
        seconds = sampler.samples * sampler.beams * a_sample * a_token
        return Cost(5 + seconds, 12 * sampler.samples * sampler.length)

    def cost(job: Job) -> Cost:
        if not job.dataset:
            return Cost(10, 2e6)
        rows, characters = _corpus_size(plan, job.dataset, read[job.dataset])
        length = min(study.max_length, characters / 4)
        if job.stage in ("finetune", "language", "remedy", "references"):
            return training(job, rows, length)
        if job.stage == "noise":
            testing = rows * length * a_token if recipe_of(study, job).classifies else 0
            return Cost(5 + testing, 4 * layer)
        if job.stage == "generate":
            return sampling()
        if job.setup:  # It puts a few questions about each text to a model.
            return Cost(5 + 3 * min(rows, 2 * study.audit.records) * length * a_token, 1e6)
        sources = sum(read[name] for name in plan.sources(job))
        tagging = rows * characters / 5e4 if job.stage == "entities" else 0
        return Cost(5 + sources / 1e7 + tagging, rows * characters)

    return {job: cost(job) for job in jobs}
