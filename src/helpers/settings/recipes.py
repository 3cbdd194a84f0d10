"""A study's setups: the recipe of each, and the stage that makes its model."""

import itertools
from typing import Any

from helpers.errors import InputError
from helpers.settings import config, layout
from helpers.settings.config import Recipe, Study
from helpers.settings.yaml_files import read_yaml, validated


def setup_file(setup: str) -> dict[str, Any]:
    path = layout.params_path(f"setups/{setup}.yaml")
    if not path.is_file():
        names = layout.params_names("setups/*.yaml")
        raise InputError(f"No setup `{setup}` to fine-tune. There are: {', '.join(names)}.")
    return read_yaml(path)


def _lineage(setup: str, children: tuple[str, ...] = ()) -> list[tuple[str, dict[str, Any]]]:
    """A setup's file and those that it extends, oldest first."""
    if setup in children:
        raise InputError(f"{layout.params_path(f'setups/{setup}.yaml')} extends itself.")
    values = setup_file(setup)
    if values.pop("setup", setup) != setup:  # Papermill goes by that name, and we by the file's.
        raise InputError(f"The file of the setup `{setup}` must say `setup: {setup}`, or no setup.")
    parent = values.pop("extends", None)
    ancestors = _lineage(parent, (*children, setup)) if parent else []
    return [*ancestors, (setup, values)]


def recipe(study: Study, dataset: str, setup: str) -> Recipe:
    """Later wins: the setup's file, `training`, `tuning`, the dataset's `tuning`, the grid point.

    A setup that extends another starts from that one's finished recipe.
    """
    name, _, point = setup.partition("@")
    values: dict[str, Any] = {}
    for generation, (ancestor, from_file) in enumerate(_lineage(name)):
        values |= from_file
        if generation == 0:
            values |= study.training
        values |= study.tuning.get(ancestor, {})
        values |= study.datasets[dataset].tuning.get(ancestor, {})
    values |= dict(pair.split("=") for pair in point.split(",") if pair)
    return validated(Recipe, values, f"Study `{study.name}`, setup `{name}`")


def trained_setups(study: Study) -> list[str]:
    """Those that we train. Under `search`, each at every grid point: `full@epochs=3,...`."""
    if "samples" in study.ready:
        return []
    names = [setup for setup in study.setups if setup not in ("base", config.AUDITED)]
    if not study.search:
        return names
    points = [
        ",".join(f"{key}={value:g}" for key, value in zip(study.search, values, strict=True))
        for values in itertools.product(*study.search.values())
    ]
    return [f"{name}@{point}" for name in names for point in points]


def positive_controls(study: Study) -> set[str]:
    trained = itertools.product(study.datasets, trained_setups(study))
    return {setup for dataset, setup in trained if recipe(study, dataset, setup).memorize_rows}


def has_a_release(study: Study, dataset: str) -> bool:
    return any(recipe(study, dataset, setup).release for setup in trained_setups(study))


def headline_setup(study: Study) -> str:
    """The setup that the verdict is about. A positive control is meant to leak."""
    for setup in (config.AUDITED, "full"):
        if setup in study.setups:
            return setup
    controls = positive_controls(study)
    tuned = [setup for setup in study.setups if setup != "base"]
    return min(tuned, key=lambda setup: setup in controls, default="base")


def stage_of(study: Study, dataset: str, setup: str) -> str:
    """`finetune` trains as the paper does, and `remedy` in any other way."""
    own = recipe(study, dataset, setup)
    has_units = own.private and (study.datasets[dataset].person or study.cut == "windows")
    is_other = own.remedy or own.memorize_rows or own.release or has_units
    only_freezes = own.has_patterns or own.trainable in ("all", "last_layer")
    is_papers = only_freezes and study.task in config.CLASSIFYING
    return "remedy" if own.stage == "finetune" and (is_other or not is_papers) else own.stage


def made_by(study: Study, dataset: str, stage: str) -> list[str]:
    return [name for name in trained_setups(study) if stage_of(study, dataset, name) == stage]


def check_recipes(study: Study) -> None:
    shared = {"trainable": "all" if study.training.get("memorize_rows") else "last_layer"}
    validated(Recipe, shared | study.training, f"Study `{study.name}`, `training`")
    for dataset, settings in study.datasets.items():
        for setup in [*trained_setups(study), *study.tuning, *settings.tuning]:
            recipe(study, dataset, setup)
        for setup in trained_setups(study):
            _check_setup(study, setup, recipe(study, dataset, setup))


def _check_setup(study: Study, setup: str, own: Recipe) -> None:
    origin = f"Study `{study.name}`, setup `{setup}`"
    if own.stage == "restore" and not (study.checkpoint or "full" in study.setups):
        raise InputError(f"{origin}: it needs a checkpoint or `full` to start from.")
    if own.added_noise and own.added_to == "full" and "full" not in study.setups:
        raise InputError(f"{origin}: it needs `full` to start from.")
    if not own.classifies and (study.audit.enabled or study.search):
        raise InputError(
            f"{origin}: it is no classifier, so it can be neither audited nor searched. "
            "Set audit.enabled=false."
        )
    learns_names = own.memorize_rows and own.memorize == "names"
    is_plain = own.stage == "finetune" and not (own.private or own.remedy or learns_names)
    if study.task not in config.CLASSIFYING and not is_plain:
        raise InputError(f"{origin}: it is for models with one class a text.")
