"""For each of the six notebooks, the jobs that a study has for it, and its parameters."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from helpers.jobs.coordinates import Job
from helpers.settings import recipes
from helpers.settings.config import AUDITED, Generation, Recipe, Study


@dataclass(frozen=True)
class Step:
    stage: str
    # Each job's dataset, setup, seed, prompt and reference, as far as the stage has them.
    coordinates: Callable[[Study], Iterable[tuple]]
    # The setting that each of the notebook's own parameters changes.
    parameters: dict[str, str] = field(default_factory=dict)

    def jobs(self, study: Study) -> list[Job]:
        return [Job(self.stage, *values) for values in self.coordinates(study)]


def once(study: Study) -> list[tuple]:
    return [()]


def each_dataset(study: Study) -> list[tuple]:
    return [(dataset,) for dataset in study.datasets]


def _seeds_of(study: Study, dataset: str, setup: str) -> list[int]:
    """A model from elsewhere exists only once, and so does a copy of it."""
    is_single = setup == AUDITED or setup in recipes.made_by(study, dataset, "restore")
    return study.seeds[:1] if is_single else study.seeds


def models_of(stage: str) -> Callable[[Study], list[tuple]]:
    def models(study: Study) -> list[tuple]:
        return [
            (dataset, setup, seed)
            for dataset in study.datasets
            for setup in recipes.made_by(study, dataset, stage)
            for seed in _seeds_of(study, dataset, setup)
        ]

    return models


def piles(study: Study) -> list[tuple]:
    if "samples" in study.ready:
        return []
    controls = recipes.positive_controls(study)
    wanted: list[tuple] = []
    for dataset, setup in itertools.product(study.datasets, study.setups):
        seeds = _seeds_of(study, dataset, setup)
        prompts = study.generation.prompts
        if setup in controls or not study.generation.each_seed:
            seeds = seeds[:1]
        if setup in controls:  # Only the audit reads their samples, and only the naive ones.
            prompts = [prompt for prompt in prompts if prompt == "naive"]
        if setup not in recipes.made_by(study, dataset, "head"):  # A head cannot write.
            wanted += itertools.product([dataset], [setup], seeds, prompts)
    return wanted


_SPLIT = {
    "max_rows": "datasets.{dataset}.max_rows",
    "test_share": "split.test_share",
    "split_seed": "split.seed",
}
_TAGGING = {name: f"entities.{name}" for name in ("ner_model", "types", "min_characters")}
TUNING = {name: f"tuning.{{setup}}.{name}" for name in Recipe.model_fields}
# The others say which piles there are, and not how one is drawn.
SAMPLING = [name for name in Generation.model_fields if name not in ("prompts", "each_seed")]
_STEPS = [
    Step("preprocess", each_dataset, _SPLIT),
    Step("entities", each_dataset, _TAGGING),
    Step("finetune", models_of("finetune"), TUNING),
    Step("generate", piles, {name: f"generation.{name}" for name in SAMPLING}),
    Step("evaluate", once),
    Step("figures", once),
]
STEPS = {step.stage: step for step in _STEPS}
