"""The study behind `entleak audit` and `entleak repair`, built from the user's files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from entleak.auditing.models import stated
from entleak.planning import suitability, work
from entleak.readers import columns
from entleak.readers.corpora import open_corpus
from helpers.errors import InputError
from helpers.models import foreign, hub
from helpers.settings import layout, recipes, studies
from helpers.settings.config import AUDITED, CLASSIFYING, DATA, LISTED, Study
from helpers.sources import catalog

Location = str | os.PathLike
_HIGHEST_RATE = 3e-3


def location(given: Location, flag: str) -> str:
    found = catalog.as_location(given) if isinstance(given, str) else os.fspath(given)
    if not catalog.is_local(found):
        return str(studies.anchored(found, Path.cwd()))
    if not found or not (path := Path(found).expanduser()).exists():
        raise InputError(f"{flag}: {found} does not exist.")
    return str(path.resolve())


def _trained_elsewhere(values: dict[str, Any], keeps_setups: bool) -> None:
    [train] = values["sources"][DATA]
    # With nothing to compare with, a positive control would have no use.
    compared = "control" in values["sources"] or not Path(train).is_file()
    positive = ["overfit" if "overfit" in values["setups"] else "mlm"]
    others = [setup for setup in values["setups"] if setup not in ("base", "full")]
    values["setups"] = ["base", AUDITED, *(others if keeps_setups else positive * compared)]
    values["datasets"][DATA]["max_rows"] = None
    values["audit"]["canaries"] = {}
    if not compared:
        values["generation"]["prompts"], values["audit"]["references"] = [], 0


def _for_checkpoint(values: dict[str, Any], model: Location, base: str | None) -> None:
    folder = stated.fetch(os.fspath(model)).resolve()
    if (folder / "config.json").is_file():
        suitability.refuse_decoder(folder)
    if not (base := base or stated.named_base(folder)):
        raise InputError(
            "The checkpoint does not say which model it was fine-tuned from. Name that model "
            "with --base, such as --base google-bert/bert-base-cased."
        )
    if Path(base).resolve() in (folder, Path(model).resolve()) or base == os.fspath(model):
        raise InputError(
            "--base is the checkpoint itself. It must be the model before fine-tuning."
        )
    suitability.refuse_decoder(hub.model_folder(base))
    positions = hub.shape(hub.model_folder(base)).positions
    values |= {
        "model": base,
        "checkpoint": str(folder),
        "max_length": min(stated.length(folder) or positions, positions),
        "task": stated.task(folder),
        **stated.cut(folder),
    }


def _has_two_text_columns(values: dict[str, Any]) -> bool:
    settings = Study.model_validate(values).datasets[DATA]
    if len(columns.parts(settings.text or "")) != 2:
        return False
    try:
        open_corpus(values["sources"][DATA], name=DATA, task="pairs", **settings.reading)
    except InputError:  # No table, or one column with a plus in its name.
        return False
    return True


def _fit_to_model(values: dict[str, Any]) -> None:
    """A narrow model needs larger steps, and takes longer to learn texts by heart."""
    suitability.refuse_decoder(folder := hub.model_folder(values["model"]))
    shape = hub.shape(folder)
    values["max_length"] = min(values["max_length"], shape.positions)
    values["generation"]["length"] = min(values["generation"]["length"], shape.positions - 3)
    if not shape.is_bert_shaped or values.get("task") in ("pairs", "tagging"):
        values["generation"]["window"] = None
    if not suitability.may_have_language_head(folder):
        values["generation"]["prompts"] = []
    narrowness = max(1, work.BERT_BASE.width / shape.width)
    plain = Study.model_validate(values)
    for setup in ("full", "partial", "dp", "lora", "mlm", "overfit"):
        recipe = recipes.recipe(plain, DATA, setup)
        rate = min(recipe.learning_rate * narrowness**1.3, max(_HIGHEST_RATE, recipe.learning_rate))
        changes = values["tuning"].setdefault(setup, {})
        changes["learning_rate"] = float(f"{rate:.1g}" if narrowness > 1 else rate)
        if recipe.memorize_rows:
            changes["epochs"] = round(recipe.epochs * narrowness**0.5)


def build_study(
    train: Location,
    control: Location | None = None,
    model: Location | None = None,
    base: Location | None = None,
    text: str | None = None,
    label: str | None = None,
    names: Location | None = None,
    quick: bool = False,
    changes: Sequence[str] = (),
    canaries: Location | None = None,
    task: str | None = None,
    predictions: Path | None = None,
    name: str = "audit",
    trust_inputs: bool = False,
    **dataset: Any,
) -> Study:
    """`name` is `audit` or `repair`. `dataset` has more of its settings, such as `encoding`."""
    layout.refuse_old_copies()
    folder = Path.cwd()
    values = studies.read_study(name + "_quick" * quick, folder, from_params=True)
    values["name"] = name
    if trust_inputs:
        values["audit"]["trust_inputs"] = True
    values["datasets"][DATA] |= {"text": text, "label": label, **dataset}
    sources = values["sources"]
    sources[DATA] = [location(train, "--train")]
    if control is not None:
        sources["control"] = [location(control, "--control")]
        values["datasets"][DATA]["control"] = "control"
        if sources["control"] == sources[DATA]:
            raise InputError(
                "--control is the same as --train. It must hold texts that were not trained on."
            )
    if names is not None:
        sources["names"], values["entities"]["names"] = [location(names, "--names")], "names"
    if canaries is not None:
        sources["canaries"] = [location(canaries, "--canaries")]
        values["audit"] |= {"planted": "canaries", "canaries": {}}
    base = None if base is None else os.fspath(base)
    values["model"] = base or values.get("model") or Study.model_fields["model"].default
    if model is not None or predictions:
        _trained_elsewhere(values, keeps_setups=name == "repair")
    if predictions:  # Where the function stops reading is not known.
        values |= {"predictions": str(predictions), "max_length": 512}
        values["generation"]["prompts"], values["audit"]["references"] = [], 0
    if model is not None:
        _for_checkpoint(values, model, base)
        may_be_pairs = values["task"] == "classification" and values.get("cut") in ("head", "tail")
        if may_be_pairs and not task:
            task = "pairs" if _has_two_text_columns(values) else None  # Notebook 1b checks that.
    values["task"] = task or values.get("task", "classification")
    if values["task"] not in CLASSIFYING and (model is None or name == "repair"):
        can = "audited, and not repaired" if model else "audited as a checkpoint: give --model"
        raise InputError(f"A model for the task `{values['task']}` can be {can}.")
    if values["task"] == "tagging":
        values["entities"]["types"] = [*values["entities"]["types"], LISTED]
    _fit_to_model(values)
    if model is not None:  # The reference models imitate it, and so does retraining.
        values["tuning"]["full"] |= stated.recipe(Path(values["checkpoint"]))
    return studies.study_from(values, f"The {name}", changes, [], folder)


def _checkpoint_line(folder: Path) -> str:
    is_best = foreign.best_name(folder) == folder.name
    return f"Checkpoint: {hub.revision(folder) or folder}" + ", the Trainer's best" * is_best


def describe(study: Study) -> str:
    """What was read and guessed, before any time is spent on it."""
    settings, lines = study.datasets[DATA], []
    for heading, source in [("Training texts", DATA), ("Control texts", settings.control)]:
        if source and not catalog.is_address(study.sources[source][0]):
            flags = settings.reading | {"person": settings.person if source == DATA else None}
            corpus = open_corpus(
                study.sources[source],
                name=source,
                task=study.task,
                is_second=source != DATA,
                **flags,
            )
            lines.append(f"{heading}: {'; '.join([corpus.form, *corpus.notes])}")
    cuts = {"head": "cut to", "tail": "cut to their last", "windows": "in windows of"}
    role = "Yardstick" if study.predictions else "Base model"
    lines.append(f"{role}: {study.model}, with texts {cuts[study.cut]} {study.max_length} tokens")
    if study.checkpoint:
        lines += [_checkpoint_line(Path(study.checkpoint)), f"Task: {study.task}"]
    if study.checkpoint and study.audit.references:
        like = recipes.recipe(study, DATA, "full")
        epochs = f"{like.epochs} epoch" + "s" * (like.epochs != 1)
        lines.append(
            f"Reference models: {epochs} in batches of {like.batch_size}, at a rate of "
            f"{like.learning_rate:g}. If yours differ, change `tuning.full`."
        )
    if study.checkpoint and not settings.control and not recipes.positive_controls(study):
        lines.append(
            "Without --control, we can measure which word pieces the weights show, and the "
            "accuracy on the training texts. We cannot tell memory of names or texts from chance, "
            "so the verdict will be `inconclusive` unless canaries show a leak."
        )
    return "\n".join(lines)
