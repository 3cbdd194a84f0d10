"""What a study's settings ask of the audit: its split, its kind of model, its references."""

import itertools

from helpers.settings import config
from helpers.settings.config import Study
from helpers.settings.recipes import (
    has_a_release,
    headline_setup,
    positive_controls,
    recipe,
    stage_of,
    trained_setups,
)


def needs_own_split(study: Study) -> bool:
    """Whether the paper's split of the texts will not do."""
    has_controls = any(dataset.control for dataset in study.datasets.values())
    is_given = study.trained_elsewhere or has_controls
    is_special = study.cut == "windows" or any(has_a_release(study, at) for at in study.datasets)
    has_canaries = study.audit.planted or study.plants_canaries
    return bool(study.audit.enabled or has_canaries or is_given or is_special)


def _has_other_training(study: Study) -> bool:
    trained = itertools.product(study.datasets, trained_setups(study))
    return not {stage_of(study, *at) for at in trained} <= {"finetune", "language", "noise"}


def needs_an_encoder(study: Study) -> bool:
    is_audit = study.audit.enabled or study.trained_elsewhere or study.cut == "windows"
    return is_audit or _has_other_training(study)


def imitated_setup(study: Study) -> str | None:
    """The one whose recipe the reference models get. For a checkpoint, `full` stands in."""
    setup = "full" if config.AUDITED in study.setups else headline_setup(study)
    if study.predictions or setup in ("base", *positive_controls(study)):
        return None
    return setup if recipe(study, next(iter(study.datasets)), setup).stage == "finetune" else None
