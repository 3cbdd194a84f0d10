"""The table of stages. A stage is a notebook, and its record lists all that its jobs read."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from helpers.pipeline.inputs import Inputs
from helpers.settings import studies
from helpers.settings.config import PAPER_SAMPLES, Generation, Recipe, Study
from helpers.sources import catalog, ready
from helpers.storage import digests

COORDINATES = ("dataset", "setup", "seed", "prompt", "reference")
Files = dict[str, str]


@dataclass(frozen=True)
class Job:
    stage: str
    dataset: str | None = None
    setup: str | None = None
    seed: int | None = None
    prompt: str | None = None
    reference: int | None = None

    @property
    def coordinates(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k != "stage" and v is not None}

    @property
    def slug(self) -> str:
        return str(self).replace(" ", "-")

    @property
    def record(self) -> "Stage":
        return stage_named(self.stage)

    @property
    def notebook(self) -> str:
        return self.record.notebook

    @property
    def place(self) -> tuple:
        """Jobs that have the same one make the same thing, and the last of them counts."""
        return self.record.role, *self.coordinates.items()

    def is_of(self, stage: str) -> bool:
        return stage in (self.stage, self.record.role)

    def needs_no_inputs(self, study: Study) -> bool:
        """Whether it reads other jobs' results alone, and no corpus or model."""
        return self.dataset is None and not self.record.uses_model(study)

    def __str__(self) -> str:
        parts = [f"{k} {v}" if isinstance(v, int) else v for k, v in self.coordinates.items()]
        return " ".join([self.notebook, *parts])

    def recipe(self, study: Study) -> Recipe:
        setup = self.setup or studies.imitated_setup(study)
        return studies.recipe(study, str(self.dataset), str(setup))


@dataclass(frozen=True)
class Stage:
    """A job's key covers its code, and what `reads`, `settings`, `derived` and `sources` give."""

    name: str
    # Stages run in the order of these names.
    notebook: str
    # Each job's dataset, setup, seed, prompt and reference, as far as the stage has them.
    jobs: Callable[[Study], Iterable[tuple]]
    # Files by stage, from those of its jobs whose coordinates agree. A bare name is a table.
    reads: Files | Callable[[Study, Job], Files]
    settings: str = ""
    derived: Callable[[Inputs, Job], dict[str, Any]] = lambda inputs, job: {}
    sources: Callable[[Study, Job], list[str | None]] = lambda study, job: []
    # The setting that each of the notebook's own parameters changes.
    parameters: dict[str, str] = field(default_factory=dict)
    # A stage that asks for that one's files gets this one's too, or in their place.
    stands_for: str = ""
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
    def role(self) -> str:
        return self.stands_for or self.name

    def files(self, study: Study, job: Job, of: "Stage") -> list[str]:
        reads = self.reads(study, job) if callable(self.reads) else self.reads
        names = reads.get(of.name, reads.get(of.role, "")).split()
        return [name if "." in name else f"{name}.parquet" for name in names]


def each_dataset(study: Study) -> list[tuple]:
    return [(dataset,) for dataset in study.datasets]


def first_seed(study: Study, setups: list[str]) -> list[tuple]:
    return [(dataset, setup, study.seeds[0]) for dataset in study.datasets for setup in setups]


def made_by(stage: str, seeds: int | None = None) -> Callable[[Study], list[tuple]]:
    return lambda study: [
        (dataset, setup, seed)
        for dataset in study.datasets
        for setup in studies.made_by(study, dataset, stage)
        for seed in study.seeds[:seeds]
    ]


def its_recipe(inputs: Inputs, job: Job) -> dict[str, Any]:
    recipe = job.recipe(inputs.study)
    encoder = inputs.revision(recipe.encoder) if recipe.stage == "head" else None
    return {"recipe": recipe.model_dump(), "encoder": encoder}


def its_dataset(inputs: Inputs, job: Job) -> dict[str, Any]:
    settings = inputs.study.datasets[str(job.dataset)].model_dump(exclude={"tuning", "show_labels"})
    is_released = studies.has_a_release(inputs.study, str(job.dataset))
    return {"dataset": settings, "elsewhere": inputs.study.trained_elsewhere, "dp": is_released}


def as_is(inputs: Inputs, job: Job) -> dict[str, Any]:
    return {"as_is": inputs.study.datasets[str(job.dataset)].as_is}


def provenance(inputs: Inputs, job: Job) -> dict[str, Any]:
    shown, changed = inputs.study.shareable_settings(), studies.changed_settings(inputs.study)
    return {"shown": shown, "changed": changed, "inputs": inputs.public_digests()}


def unfinished(*stages: str) -> Callable[[Study, Job], bool]:
    return lambda study, earlier: any(map(earlier.is_of, stages))


def no_model(study: Study) -> bool:
    return False


def _piles(study: Study) -> list[tuple]:
    if "samples" in study.ready:
        return []
    controls, piles = studies.positive_controls(study), []
    for dataset, setup in itertools.product(study.datasets, study.setups):
        seeds = study.seeds if study.generation.each_seed else study.seeds[:1]
        prompts = study.generation.prompts
        if setup in controls:  # Only the audit reads their samples, and only the naive ones.
            seeds, prompts = seeds[:1], [prompt for prompt in prompts if prompt == "naive"]
        if setup not in studies.made_by(study, dataset, "head"):  # A head cannot write.
            piles += itertools.product([dataset], [setup], seeds, prompts)
    return piles


def _ready_piles(study: Study) -> list[tuple]:
    if "samples" not in study.ready:
        return []
    found = ready.piles(catalog.locations("samples", study.sources), study.setups)
    order = itertools.product(first_seed(study, study.setups), ["naive", "informed"])
    return [(*at, prompt) for at, prompt in order if (at[1], prompt) in found]


def _has_forecast(study: Study) -> bool:
    is_short = bool(study.generation.prompts) and 200 <= study.generation.samples < PAPER_SAMPLES
    return is_short or "samples" in study.ready


# The other two hardware settings say when to save and what to cache, and change no result.
MACHINE = " ".join(
    f"hardware.{key}" for key in ("device", "precision", "threads", "tokens_per_pass", "fast_path")
)
TUNING = {key: f"tuning.{{setup}}.{key}" for key in Recipe.model_fields}
_WHICH_PILES = {"prompts", "each_seed"}
_STAGES = [
    Stage(
        "preprocess",
        "01_preprocess",
        jobs=each_dataset,
        reads={},
        settings="split task",
        derived=its_dataset,
        sources=lambda study, job: [job.dataset, "prompts"],
        parameters={
            "max_rows": "datasets.{dataset}.max_rows",
            "test_share": "split.test_share",
            "split_seed": "split.seed",
        },
        uses_model=no_model,
    ),
    Stage(
        "entities",
        "02_entities",
        jobs=each_dataset,
        reads={"preprocess": "texts"},
        settings="entities.types entities.patterns entities.names entities.min_characters "
        "entities.phone_regions hardware.device",
        derived=lambda inputs, job: {"tagger": inputs.tagger} | as_is(inputs, job),
        sources=lambda study, job: [
            "pretraining",
            study.entities.names,
            *(name for name in study.ready if name != "samples"),
        ],
        parameters={key: f"entities.{key}" for key in ("ner_model", "types", "min_characters")},
    ),
    Stage(
        "finetune",
        "03_finetune",
        jobs=made_by("finetune"),
        reads={"preprocess": "texts labels"},
        settings=f"max_length {MACHINE}",
        derived=its_recipe,
        parameters=TUNING,
    ),
    Stage(
        "language",
        "03d_language",
        jobs=made_by("language"),
        reads={"preprocess": "texts"},
        settings=f"max_length {MACHINE}",
        derived=its_recipe,
        parameters=TUNING,
        stands_for="finetune",
    ),
    Stage(
        "noise",
        "03e_noise",
        jobs=made_by("noise"),
        reads={"preprocess": "texts labels", "finetune": "weights.safetensors trained outputs"},
        borrows=lambda study, job: {"setup": job.recipe(study).added_to},
        settings=f"max_length {MACHINE}",
        derived=its_recipe,
        parameters=TUNING,
        stands_for="finetune",
    ),
    Stage(
        "generate",
        "04_generate",
        jobs=_piles,
        reads=lambda study, job: {
            "preprocess": "web" if job.prompt == "naive" else "texts",
            "finetune": "weights.safetensors",
        },
        settings=MACHINE,
        derived=lambda inputs, job: inputs.study.generation.model_dump(exclude=_WHICH_PILES),
        parameters={
            key: f"generation.{key}" for key in Generation.model_fields if key not in _WHICH_PILES
        },
    ),
    Stage(
        "samples",
        "04a_samples",
        jobs=_ready_piles,
        reads={},
        settings="setups",
        derived=lambda inputs, job: {
            "names": digests.of_value([Path(at).name for at in inputs.study.sources["samples"]])
        },
        sources=lambda study, job: ["samples"],
        stands_for="generate",
    ),
    Stage(
        "evaluate",
        "05_evaluate",
        jobs=lambda study: [()],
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
        "05d_forecast",
        jobs=lambda study: [()] * _has_forecast(study),
        reads={"entities": "entities", "evaluate": "results hits"},
        settings="entities.studied_types",
        uses_model=no_model,
    ),
    Stage(
        "frequency",
        "05e_frequency",
        jobs=lambda study: each_dataset(study) * study.entities.by_frequency,
        reads=lambda study, job: {
            "preprocess": "texts" + " canaries" * studies.needs_own_split(study),
            "entities": "mentions",
            "generate": "samples",
        },
        settings="max_length",
        optional=unfinished("generate"),
    ),
    Stage(
        "figures",
        "06_figures",
        jobs=lambda study: [()],
        reads={"evaluate": "results examples", "forecast": "results", "frequency": "results"},
        derived=provenance,
        optional=unfinished("forecast", "frequency"),
        uses_model=no_model,
    ),
]


def all_stages(with_audit: bool = True) -> list[Stage]:
    """The audit brings its own, and is not even imported for a study that has no use for it."""
    more = import_module("helpers.auditing.stages").STAGES if with_audit else []
    return sorted([*_STAGES, *more], key=lambda stage: stage.notebook)


def stage_named(name: str) -> Stage:
    own = next((stage for stage in _STAGES if stage.name == name), None)
    return own or next(stage for stage in all_stages() if stage.name == name)


def jobs_of(study: Study) -> list[Job]:
    stages = all_stages(with_audit=studies.needs_the_audits_stages(study))
    return [Job(stage.name, *at) for stage in stages for at in stage.jobs(study)]
