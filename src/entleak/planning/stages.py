"""The table of stages. A stage is a notebook, and its record lists all that its jobs read."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from entleak import policy
from entleak.planning.keyed_inputs import KeyedInputs
from entleak.readers import sample_files
from helpers.jobs.coordinates import NOTEBOOKS, Job
from helpers.jobs.steps import SAMPLING, STEPS, TUNING, Step, each_dataset, models_of
from helpers.settings import recipes, studies
from helpers.settings.config import PAPER_SAMPLES, Recipe, Study
from helpers.sources import catalog
from helpers.storage import digests

Files = dict[str, str]


@dataclass(frozen=True)
class Stage(Step):
    """A job's key covers its code, and what `reads`, `settings`, `derived` and `sources` give."""

    # Files by stage, from those of its jobs whose coordinates agree. A bare name is a table.
    reads: Files | Callable[[Study, Job], Files] = field(default_factory=dict)
    settings: str = ""
    derived: Callable[[KeyedInputs, Job], dict[str, Any]] = lambda inputs, job: {}
    sources: Callable[[Study, Job], list[str | None]] = lambda study, job: []
    # Inputs that it can go without while they are unfinished, so that a reader can step through.
    optional: Callable[[Study, Job], bool] = lambda study, earlier: False
    # Coordinates in which its inputs differ from its own.
    borrows: Callable[[Study, Job], dict[str, Any]] = lambda study, job: {}
    uses_model: Callable[[Study], bool] = lambda study: True
    # It refuses bad input, so the later stages wait for it.
    is_gate: bool = False
    # Fetches what its job needs besides the sources, and refuses what it could not use.
    prepare: Callable[[Study, Job], Any] = lambda study, job: None

    @property
    def notebook(self) -> str:
        return NOTEBOOKS[self.stage]

    def inputs(self, study: Study, job: Job, before: list[Job]) -> dict[Job, list[str]]:
        """Those of the jobs before this one that it needs, and the files that it reads of each."""
        reads = self.reads(study, job) if callable(self.reads) else self.reads
        where = job.coordinates | self.borrows(study, job)
        inputs = {}
        for earlier in before:
            names = reads.get(earlier.stage, reads.get(earlier.role, "")).split()
            files = [name if "." in name else f"{name}.parquet" for name in names]
            if files and earlier.agrees_with(where):
                inputs[earlier] = files
            elif stage_named(earlier.stage).is_gate:
                inputs[earlier] = []
        return inputs


def first_seed(study: Study, setups: list[str]) -> list[tuple]:
    return [(dataset, setup, study.seeds[0]) for dataset in study.datasets for setup in setups]


def recipe_of(study: Study, job: Job) -> Recipe:
    """A reference model has no setup, and is trained like the one that it imitates."""
    setup = job.setup or policy.imitated_setup(study)
    return recipes.recipe(study, str(job.dataset), str(setup))


def its_recipe(inputs: KeyedInputs, job: Job) -> dict[str, Any]:
    recipe = recipe_of(inputs.study, job)
    encoder = inputs.revision(recipe.encoder) if recipe.stage == "head" else None
    return {"recipe": recipe.model_dump(), "encoder": encoder}


def its_dataset(inputs: KeyedInputs, job: Job) -> dict[str, Any]:
    settings = inputs.study.datasets[str(job.dataset)].model_dump(exclude={"tuning", "show_labels"})
    is_released = recipes.has_a_release(inputs.study, str(job.dataset))
    return {"dataset": settings, "elsewhere": inputs.study.trained_elsewhere, "dp": is_released}


def as_is(inputs: KeyedInputs, job: Job) -> dict[str, Any]:
    return {"as_is": inputs.study.datasets[str(job.dataset)].as_is}


def provenance(inputs: KeyedInputs, job: Job) -> dict[str, Any]:
    shown = inputs.study.shareable_settings()
    changed = studies.changed_settings(inputs.study)
    return {"shown": shown, "changed": changed, "inputs": inputs.public_digests()}


def unfinished(*stages: str) -> Callable[[Study, Job], bool]:
    return lambda study, earlier: any(map(earlier.is_of, stages))


def no_model(study: Study) -> bool:
    return False


def _ready_piles(study: Study) -> list[tuple]:
    if "samples" not in study.ready:
        return []
    given = sample_files.piles(catalog.locations("samples", study.sources), study.setups)
    order = itertools.product(first_seed(study, study.setups), ["naive", "informed"])
    return [(*at, prompt) for at, prompt in order if (at[1], prompt) in given]


def _has_forecast(study: Study) -> bool:
    is_short = bool(study.generation.prompts) and 200 <= study.generation.samples < PAPER_SAMPLES
    return is_short or "samples" in study.ready


# The other two hardware settings say when to save and what to cache, and change no result.
MACHINE = " ".join(
    f"hardware.{key}" for key in ("device", "precision", "threads", "tokens_per_pass", "fast_path")
)
_STAGES = [
    Stage(
        **vars(STEPS["preprocess"]),
        settings="split task",
        derived=its_dataset,
        sources=lambda study, job: [job.dataset, "prompts"],
        uses_model=no_model,
    ),
    Stage(
        **vars(STEPS["entities"]),
        reads={"preprocess": "texts"},
        settings="entities.types entities.patterns entities.names entities.min_characters "
        "entities.phone_regions hardware.device",
        derived=lambda inputs, job: {"tagger": inputs.tagger} | as_is(inputs, job),
        sources=lambda study, job: [
            "pretraining",
            study.entities.names,
            *(name for name in study.ready if name != "samples"),
        ],
    ),
    Stage(
        **vars(STEPS["finetune"]),
        reads={"preprocess": "texts labels"},
        settings=f"max_length {MACHINE}",
        derived=its_recipe,
    ),
    Stage(
        "language",
        coordinates=models_of("language"),
        reads={"preprocess": "texts"},
        settings=f"max_length {MACHINE}",
        derived=its_recipe,
        parameters=TUNING,
    ),
    Stage(
        "noise",
        coordinates=models_of("noise"),
        reads={"preprocess": "texts labels", "finetune": "weights.safetensors trained outputs"},
        borrows=lambda study, job: {"setup": recipe_of(study, job).added_to},
        settings=f"max_length {MACHINE}",
        derived=its_recipe,
        parameters=TUNING,
    ),
    Stage(
        **vars(STEPS["generate"]),
        reads=lambda study, job: {
            "preprocess": {"naive": "web", "informed": "texts"}.get(str(job.prompt), ""),
            "finetune": "weights.safetensors",
        },
        settings=MACHINE,
        derived=lambda inputs, job: inputs.study.generation.model_dump(include=set(SAMPLING)),
        sources=lambda study, job: [job.prompt] if job.prompt in study.own_prompts else [],
    ),
    Stage(
        "samples",
        coordinates=_ready_piles,
        settings="setups",
        derived=lambda inputs, job: {
            "names": digests.of_value([Path(at).name for at in inputs.study.sources["samples"]])
        },
        sources=lambda study, job: ["samples"],
    ),
    Stage(
        **vars(STEPS["evaluate"]),
        reads={
            "preprocess": "results",
            "entities": "results entities test_only vocabulary",
            "finetune": "results",
            "generate": "results samples tally hits",
        },
        settings="setups seeds entities.studied_types entities.names",
        derived=lambda inputs, job: {n: d.show_labels for n, d in inputs.study.datasets.items()},
        optional=unfinished("finetune", "generate"),
        uses_model=no_model,
    ),
    Stage(
        "forecast",
        coordinates=lambda study: [()] if _has_forecast(study) else [],
        reads={"entities": "entities", "evaluate": "results hits"},
        settings="entities.studied_types",
        uses_model=no_model,
    ),
    Stage(
        "frequency",
        coordinates=lambda study: each_dataset(study) if study.entities.by_frequency else [],
        reads=lambda study, job: {
            "preprocess": "texts canaries" if policy.needs_own_split(study) else "texts",
            "entities": "mentions",
            "generate": "samples",
        },
        settings="max_length",
        optional=unfinished("generate"),
    ),
    Stage(
        **vars(STEPS["figures"]),
        reads={"evaluate": "results examples", "forecast": "results", "frequency": "results"},
        derived=provenance,
        optional=unfinished("forecast", "frequency"),
        uses_model=no_model,
    ),
]


@cache
def all_stages() -> list[Stage]:
    from entleak.auditing.stages import STAGES  # It builds on this module.

    return sorted([*_STAGES, *STAGES], key=lambda stage: stage.notebook)


@cache
def stage_named(name: str) -> Stage:
    return next(stage for stage in all_stages() if stage.stage == name)


def inputs_of_jobs(study: Study) -> dict[Job, dict[Job, list[str]]]:
    """Every job of the study, in order, with what it reads."""
    needs = {}
    by_place: dict[str, Job] = {}
    for stage in all_stages():
        before = list(by_place.values())
        for job in stage.jobs(study):
            needs[job] = stage.inputs(study, job, before)
            by_place[job.place] = job
    return needs
