"""`entleak audit`: build a study from the user's files, and run it like any other."""

import os
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from helpers.cli.run import run
from helpers.errors import InputError
from helpers.evidence import people, verdicts
from helpers.models import foreign, hub
from helpers.pipeline.plan import Plan
from helpers.pipeline.running import runner
from helpers.pipeline.stages import Job
from helpers.settings import layout, studies
from helpers.settings.config import AUDITED, Study
from helpers.sources import catalog
from helpers.sources.corpora import open_corpus
from helpers.sources.records import FLAGS, Quotes
from helpers.storage.store import Store

Location = str | os.PathLike
LEAK = 3
_DATA = "data"
_HIGHEST_RATE = 3e-3


@dataclass(frozen=True)
class AuditResult:
    """`verdict` is `leak`, `none_found` or `inconclusive`. `details` is all of `verdict.json`."""

    verdict: str
    details: dict[str, Any]
    report: Path
    _people: Path | None

    def people(self, name: str | None = None) -> pd.DataFrame:
        """The private ranking of people and entities, or its rows for one name."""
        if self._people is None:
            raise InputError("There is no table of people, as `audit.people` is off.")
        return people.read(self._people, name)


def _location(given: Location, flag: str) -> str:
    location = catalog.as_location(given) if isinstance(given, str) else os.fspath(given)
    if not catalog.is_local(location):
        return location
    if not location or not (path := Path(location).expanduser()).exists():
        raise InputError(f"{flag}: {location} does not exist.")
    return str(path.resolve())


def _for_checkpoint(values: dict[str, Any], model: Location, base: str | None) -> None:
    folder = foreign.locate(os.fspath(model)).resolve()
    if not (base := base or foreign.named_base(folder)):
        raise InputError(
            "The checkpoint does not say which model it was fine-tuned from. Name that model "
            "with --base, such as --base google-bert/bert-base-cased."
        )
    if Path(base).resolve() in (folder, Path(model).resolve()):
        raise InputError(
            "--base is the checkpoint itself. It must be the model before fine-tuning."
        )
    positions = hub.shape(hub.model_folder(base)).positions
    [train] = values["sources"][_DATA]
    # With nothing to compare with, a positive control would have no use.
    compared = "control" in values["sources"] or not Path(train).is_file()
    positive = ["overfit" if "overfit" in values["setups"] else "mlm"]
    values |= {
        "model": base,
        "checkpoint": str(folder),
        "max_length": min(foreign.stated_length(folder) or positions, positions),
        "setups": ["base", AUDITED, *positive * compared],
    }
    values["datasets"][_DATA]["max_rows"] = None
    values["audit"]["canaries"] = {}
    if not compared:
        values["generation"]["prompts"], values["audit"]["references"] = [], 0


def _fit_to_model(values: dict[str, Any]) -> None:
    """A narrow model needs larger steps, and takes longer to learn texts by heart."""
    shape = hub.shape(hub.model_folder(values["model"]))
    values["max_length"] = min(values["max_length"], shape.positions)
    values["generation"]["length"] = min(values["generation"]["length"], shape.positions - 3)
    if not shape.is_bert_shaped:
        values["generation"]["window"] = None
    narrowness = max(1, hub.BERT_BASE.width / shape.width)
    plain = Study.model_validate(values)
    for setup in ("full", "partial", "dp", "lora", "mlm", "overfit"):
        recipe = studies.recipe(plain, _DATA, setup)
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
    **dataset: Any,
) -> Study:
    """`dataset` has more of the dataset's settings, such as `encoding`."""
    folder = Path.cwd()
    values = studies.read_study("audit_quick" if quick else "audit", folder, from_params=True)
    values["name"] = "audit"
    values["datasets"][_DATA] |= {"text": text, "label": label, **dataset}
    sources = values["sources"]
    sources[_DATA] = [_location(train, "--train")]
    if control is not None:
        sources["control"] = [_location(control, "--control")]
        values["datasets"][_DATA]["control"] = "control"
        if sources["control"] == sources[_DATA]:
            raise InputError(
                "--control is the same as --train. It must hold texts that were not trained on."
            )
    if names is not None:
        sources["names"], values["entities"]["names"] = [_location(names, "--names")], "names"
    if canaries is not None:
        sources["canaries"] = [_location(canaries, "--canaries")]
        values["audit"] |= {"planted": "canaries", "canaries": {}}
    base = None if base is None else os.fspath(base)
    if model is not None:
        _for_checkpoint(values, model, base)
    else:
        values["model"] = base or values.get("model") or Study.model_fields["model"].default
    _fit_to_model(values)
    if model is not None:  # The reference models imitate it.
        values["tuning"]["full"] |= foreign.stated_recipe(Path(values["checkpoint"]))
    return studies.study_from(values, "The audit", changes, [], folder)


def describe(study: Study) -> str:
    """What was read and guessed, before any time is spent on it."""
    settings, lines = study.datasets[_DATA], []
    for heading, source in [("Training texts", _DATA), ("Control texts", settings.control)]:
        if source and not catalog.is_address(study.sources[source][0]):
            flags = settings.reading | {"person": settings.person if source == _DATA else None}
            corpus = open_corpus(study.sources[source], name=source, **flags)
            lines.append(f"{heading}: {'; '.join([corpus.form, *corpus.notes])}")
    lines.append(f"Base model: {study.model}, with texts cut to {study.max_length} tokens")
    if study.checkpoint:
        lines.append(f"Checkpoint: {study.checkpoint}")
    if study.checkpoint and study.audit.references:
        like = studies.recipe(study, _DATA, "full")
        lines.append(
            f"Reference models: {like.epochs} epochs in batches of {like.batch_size}, at a rate of "
            f"{like.learning_rate:g}. If yours differ, change `tuning.full`."
        )
    if study.checkpoint and not settings.control and not studies.positive_controls(study):
        lines.append(
            "Without --control, we can measure which word pieces the weights show, and the "
            "accuracy on the training texts. We cannot tell memory of names or texts from chance, "
            "so the verdict will be `inconclusive` unless canaries show a leak."
        )
    return "\n".join(lines)


def audit(
    train: Location,
    *,
    control: Location | None = None,
    model: Location | None = None,
    base: Location | None = None,
    text: str | None = None,
    label: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    quotes: Quotes | None = None,
    show_labels: bool = False,
    names: Location | None = None,
    person: str | None = None,
    canaries: Location | None = None,
    out: Location = ".",
    quick: bool = False,
    settings: Mapping[str, Any] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> AuditResult:
    """Do what `entleak audit` does. `settings` maps keys, as `--set` takes them, to values.

    Raises `InputError` for bad files or settings, and `JobError` if a job fails.
    """
    changes = [f"{key}={studies.as_value(value)}" for key, value in (settings or {}).items()]
    with layout.using_copies(layout.working_folder(), Path(out)):
        flags: Any = {
            "encoding": encoding,
            "separator": separator,
            "header": header,
            "quotes": quotes,
        }
        given = train, control, model, base, text, label, names, quick, changes, canaries
        study = build_study(*given, person=person, show_labels=show_labels, **flags)
        print(describe(study))
        plan = Plan(study, Store(Path(out)))
        runner.run_study(plan, plan.jobs, jobs, scheduler)
        ranked = plan.finished(Job("people")) if Job("people") in plan.needs else None
    folder = plan.store.figures(study.name)
    details = verdicts.read(folder / "verdict.json")
    return AuditResult(details["verdict"], details, folder / "report.html", ranked and ranked[0])


def main(arguments: Namespace) -> int:
    keys = [*"train control model base names person canaries quick show_labels".split(), *FLAGS]
    study = build_study(**{key: getattr(arguments, key) for key in keys}, changes=arguments.set)
    print(describe(study))
    verdict = run(study, arguments)
    if arguments.fail_on_leak and verdict == "inconclusive":
        print("Warning: --fail-on-leak lets `inconclusive` pass, but the model is not cleared.")
    return LEAK if arguments.fail_on_leak and verdict == "leak" else 0
