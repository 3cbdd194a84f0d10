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
_CORE, _GPU = 5e10, 2e13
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
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.{int(count < 1e7)}f} MB"


def machine(plan: Plan) -> tuple[str, float]:
    hardware = plan.study.hardware
    if hardware.device == "cuda" or (hardware.device == "auto" and shutil.which("nvidia-smi")):
        return "a GPU", _GPU
    cores = hardware.threads or cpu_count(only_physical_cores=True)
    return f"{cores} CPU core" + "s" * (cores > 1), cores * _CORE


def _bytes(plan: Plan, source: str) -> float:
    locations = [at for at in plan.inputs.locations(source) if at != catalog.EMBEDDED]
    if not all(map(catalog.is_local, locations)):
        return _REMOTE_BYTES.get(source, 100e6)
    return sum(file.stat().st_size for at in locations for file in catalog.files_in(Path(at)))


def downloads(plan: Plan, jobs: list[Job]) -> str:
    """What the jobs would fetch. The sizes are those that we know without asking a server."""
    study, sizes = plan.study, dict[str, float | None]()
    if hub.cached_folder(study.model) is None:
        sizes[study.model] = _MODEL_BYTES.get(study.model.partition("@")[0].split("/")[-1])
    for name in dict.fromkeys(name for job in jobs for name in plan.sources(job)):
        remote = [at for at in plan.inputs.locations(name) if not catalog.is_local(at)]
        places = {at: download.local_path(at, plan.store.downloads) for at in remote}
        if new := [at for at in remote if at != catalog.EMBEDDED and not places[at].is_file()]:
            sizes[f"`{name}`"] = _REMOTE_BYTES.get(name) if catalog.is_public(new[0]) else None
    listed = [f"{name} ({size(n) if n else 'size unknown'})" for name, n in sizes.items()]
    total = sum(filter(None, sizes.values()))
    in_all = f"; {'about' if all(sizes.values()) else 'at least'} {size(total)} in all"
    return ", ".join(listed) + in_all * (len(listed) > 1 and total > 0) or "no model or corpus"


def costs(plan: Plan, jobs: list[Job]) -> dict[Job, Cost]:
    study, folder = plan.study, hub.cached_folder(plan.study.model)
    shape, sampler = hub.shape(folder) if folder else BERT_BASE, study.generation
    layer, read = 12 * shape.width**2, {name: _bytes(plan, name) for name in study.source_names}
    a_token = 2 * layer * shape.layers / machine(plan)[1]
    hardware, cached = study.hardware, set[str]()

    def cost(job: Job) -> Cost:
        if not job.dataset:
            return Cost(10, 2e6)
        most, characters = _CORPORA.get(job.dataset, (float("inf"), 500))
        rows = min(most, read[job.dataset] / characters)
        rows, characters = (rows, characters) if rows else (synthetic.ROWS, 90)
        rows = min(rows, study.datasets[job.dataset].max_rows or rows)
        length = min(study.max_length, characters / 4)
        sources = sum(read[name] for name in plan.sources(job))
        if job.stage in ("finetune", "language", "remedy", "references"):
            recipe = recipe_of(study, job)
            passes = (recipe.memorize_rows or rows) * recipe.epochs
            if recipe.trainable != "last_layer":
                return Cost(5 + 3 * passes * length * a_token, 6 * layer * shape.layers)
            cache = rows * length * shape.width * (4 if hardware.precision == "float32" else 2)
            if not recipe.cache_frozen or cache > hardware.cache_gigabytes * 1e9:
                return Cost(5 + passes * length * a_token, 4 * layer)
            fills = job.dataset not in cached  # A corpus's jobs share the frozen layers' output.
            cached.add(job.dataset)
            # Of the last layer, only the keys and values are needed for every token.
            read_whole = rows * fills + passes / (3 * shape.layers)
            return Cost(5 + read_whole * length * a_token, 4 * layer + cache * fills)
        if job.stage == "noise":
            return Cost(5 + rows * length * a_token * recipe_of(study, job).classifies, 4 * layer)
        if job.stage == "generate":
            read_again = sampler.window + 2 if sampler.window else sampler.length / 2
            a_sample = sampler.length * (2 if folder and hub.is_decoder(folder) else read_again)
            seconds = sampler.samples * sampler.beams * a_sample * a_token
            return Cost(5 + seconds, 12 * sampler.samples * sampler.length)
        if job.setup:  # It puts a few questions about each text to a model.
            return Cost(5 + 3 * min(rows, 2 * study.audit.records) * length * a_token, 1e6)
        tagging = rows * characters / 5e4 * (job.stage == "entities")
        return Cost(5 + sources / 1e7 + tagging, rows * characters)

    return {job: cost(job) for job in jobs}
