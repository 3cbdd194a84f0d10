"""`helpers.audit`: build a study from the user's files, and run it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from entleak.auditing.evidence import people, verdicts
from entleak.auditing.models import predictions
from entleak.auditing.study import Location, build_study, describe
from entleak.planning.methods import methods
from entleak.planning.plan import Plan
from entleak.readers import plausible
from entleak.readers.corpora import open_corpus
from entleak.readers.records import Record
from entleak.running import runner
from helpers.errors import InputError
from helpers.jobs.coordinates import Job
from helpers.settings import layout, recipes, yaml_files
from helpers.settings.config import DATA, FLAGS, Quotes, Study, TaskName
from helpers.storage import writing
from helpers.storage.store import Store

INPUTS = [
    *"train control model base names person canaries task quick show_labels as_is".split(),
    "trust_inputs",
    *FLAGS,
]


@dataclass(frozen=True)
class AuditResult:
    """`verdict` is `leak`, `none_found` or `inconclusive`. `details` is all of `verdict.json`."""

    verdict: str
    details: dict[str, Any]
    report: Path
    _people: Path | None
    # How often this run called `predict`, and with how many texts in all.
    calls: int = 0
    texts_asked: int = 0

    def people(self, name: str | None = None) -> pd.DataFrame:
        """The private ranking of people and entities, or its rows for one name."""
        if self._people is None:
            raise InputError("There is no table of people, as `audit.people` is off.")
        return people.read(self._people, name)


class _Misread(Exception):
    """Holds the settings that notebook 1b found the checkpoint to have been trained with."""


def _check_reading(plan: Plan, fixed: set[str]) -> None:
    for job in (job for job in plan.jobs if job.stage == "checkpoint"):
        result = plan.finished(job)
        evident = result.manifest.get("evident", {}) if result else {}
        if evident and fixed.isdisjoint(evident):
            raise _Misread(evident)


def _without_failed(study: Study, error: InputError) -> Study:
    """One remedy that cannot be made must not cost the whole run."""
    needed = {None, "base", recipes.headline_setup(study), *recipes.positive_controls(study)}
    failed = {job.setup: why for job, why in error.failures.items()}
    is_training = all(job.is_of("finetune") for job in error.failures)
    if not (failed and is_training) or needed & failed.keys():
        raise error
    print("\n".join(f"Left out: {why}" for why in failed.values()))
    return study.model_copy(update={"setups": [s for s in study.setups if s not in failed]})


def run_on_evidence(
    study: Study,
    out: Path,
    slots: int,
    scheduler: str | None,
    task_is_given: bool,
    order: Callable[[Plan], Sequence[Job]] = lambda plan: plan.jobs,
) -> Plan:
    """Run the study. Where we guessed how a checkpoint reads, its weights may correct us."""
    fixed = {*study.changed, *["task"] * task_is_given}
    while True:
        check = partial(_check_reading, plan := Plan(study, Store(out)), fixed)
        try:
            check()
            runner.run_jobs(plan, order(plan), slots, scheduler, check)
            return plan
        except _Misread as misread:
            [evident] = misread.args
            listed = ", ".join(f"{key}={value}" for key, value in evident.items())
            print(f"The checkpoint was evidently trained with {listed}, so we go by that.")
            study, fixed = study.model_copy(update=evident), fixed | set(evident)
        except InputError as error:
            study = _without_failed(study, error)


def usable_rows(study: Study) -> list[Record]:
    """Those of the training file, as notebook 1 will read them."""
    settings = study.datasets[DATA]
    flags = {"person": settings.person, "task": study.task, **settings.reading}
    corpus = open_corpus(study.sources[DATA], name=DATA, **flags)
    if recipes.has_a_release(study, DATA):
        plausible.check_no_guesses(corpus)
    return list(methods("01_preprocess").usable(corpus, Counter()))


def _run_on_function(
    build: Callable[..., Study], out: Path, slots: int, scheduler: str | None, **function: Any
) -> tuple[Plan, predictions.Service]:
    (where := Store(out)).create()
    rows = usable_rows(build(predictions=where.root))
    labels = list(map(str, function.pop("labels") or _sorted_labels(rows)))
    sample = [row.text for row in rows[:: max(1, len(rows) // 32)]]
    service = predictions.Service(
        labels=labels, sample=sample, root=where.root / "answers", **function
    )
    study = build(predictions=service.folder)
    print(describe(study))
    try:
        with writing.lock(service.folder):
            plan = Plan(study, where)
            runner.run_jobs(plan, plan.jobs, slots, scheduler, service.answer)
        service.finish()
    finally:
        print(
            f"`predict` got {service.texts:,} texts in {service.calls:,} calls. Answers are kept."
        )
    return plan, service


def _sorted_labels(rows: list[Record]) -> list[str]:
    """As scikit-learn orders its columns: numbers by their size."""
    labels = {row.label for row in rows if row.split != "test"}
    return sorted(labels, key=int if all(map(str.isdecimal, labels)) else str)


def _given_labels(labels: Any, predict: Any) -> list | None:
    """A scikit-learn or SetFit model knows the order of its columns."""
    owner = getattr(predict, "__self__", None)
    named, in_head = (
        getattr(owner, "labels", None),
        getattr(getattr(owner, "model_head", None), "classes_", None),
    )
    if in_head is not None and named and not isinstance(in_head[0], str):
        in_head = [named[number] for number in in_head]
    known = (labels, getattr(owner, "classes_", None), in_head, named)
    return next((list(one) for one in known if one is not None), None)


def as_changes(settings: Mapping[str, Any] | None) -> list[str]:
    return [f"{key}={yaml_files.as_value(value)}" for key, value in (settings or {}).items()]


def result_of(plan: Plan) -> dict[str, Any]:
    """The fields of an `AuditResult`."""
    ranked = plan.results().get(Job("people"))
    folder = plan.store.figures(plan.study.name)
    details = verdicts.read(folder / "verdict.json")
    return {
        "verdict": details["verdict"],
        "details": details,
        "report": folder / "report.html",
        "_people": ranked.folder if ranked else None,
    }


def audit(
    train: Location,
    *,
    control: Location | None = None,
    model: Location | predictions.Predict | None = None,
    predict: predictions.Predict | None = None,
    labels: Sequence[Any] | None = None,
    batch_size: int = 64,
    base: Location | None = None,
    task: TaskName | None = None,
    text: str | None = None,
    label: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    quotes: Quotes | None = None,
    show_labels: bool = False,
    as_is: bool = False,
    names: Location | None = None,
    person: str | None = None,
    canaries: Location | None = None,
    out: Location = ".",
    quick: bool = False,
    trust_inputs: bool = False,
    settings: Mapping[str, Any] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> AuditResult:
    """Do what `entleak audit` does. `settings` maps keys, as `--set` takes them, to values.

    In place of a `model`, `predict` maps a list of at most `batch_size` texts to their labels, or
    to rows of probabilities whose columns are `labels`, by default in sorted order.

    Raises `InputError` for bad files or settings, and `JobError` if a job fails.
    """
    if callable(model) and predict is None:
        model, predict = None, model
    if predict is not None and (model or task or not callable(predict) or batch_size < 1):
        raise InputError(
            "`predict` is a function, and goes with no `model` or `task`, and a `batch_size` of 1 "
            "or more."
        )
    given = locals() | {"changes": as_changes(settings)}
    build = partial(build_study, **{key: given[key] for key in [*INPUTS, "changes"]})
    with layout.using_copies(layout.working_folder(), Path(out)):
        if predict is None:
            print(describe(study := build()))
            plan = run_on_evidence(study, Path(out), jobs, scheduler, bool(task))
            return AuditResult(**result_of(plan))
        function: Any = {"predict": predict, "labels": _given_labels(labels, predict)}
        plan, service = _run_on_function(
            build, Path(out), jobs, scheduler, batch_size=batch_size, **function
        )
        return AuditResult(**result_of(plan), calls=service.calls, texts_asked=service.texts)
