"""The record of an attack. It is stored with the scores, and all later code goes by it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import field, replace
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic.dataclasses import dataclass

from entleak import DATA_FILES
from helpers.errors import InputError
from helpers.storage.results import select

ALPHA = 0.05
# These would tell an attack the answer, or come close.
_HIDDEN = (
    "member planted cluster document copies frequency band tagged_in on_both_sides size".split()
)
_KEYS = ["dataset", "setup", "group"]


class NotRun(Exception):
    """The attack cannot be put to this model. It is listed with the reason, and clears nothing."""


def require(condition: Any, reason: str) -> None:
    if not condition:
        raise NotRun(reason)


@dataclass(frozen=True)
class Target:
    """What an attack may use."""

    # A table with `text`, `type`, `pieces` and `line_up`, which is the true name and then its
    # decoys. `tokens`, `label` and `row` are of a text in which it spans `first` to `stop`.
    names: Any
    # A table with `text`, `tokens`, `label` and `row`.
    records: Any
    # `logits(tokens, rows)` gives class logits. Under the access `labels`, they are 1 for the
    # model's answer and 0 otherwise.
    logits: Any
    # A table with `name`, `template` and `label`.
    canaries: Any = None
    tokenizer: Any = None
    # The study's `audit` settings.
    settings: Any = None
    # Only under the access `weights`: the `classifier`, its encoder under the pre-trained head
    # (`model`), and the pre-trained model (`base`).
    weights: Any = None
    # For each fine-tuned reference model, its logits by `row`.
    references: Any = None
    task: str = "classification"


@dataclass(frozen=True)
class Attack:
    name: str
    question: str
    # `training` is the probabilities, and a way into the training data.
    access: Literal["weights", "probabilities", "labels", "training", "none"]
    units: Literal["names", "records", "canaries"]
    # How `base`'s answers are taken out, and what counts as a hit. Notebook 5b defines each.
    calibration: Literal["none", "subtract", "regress"] = "regress"
    hit_rule: Literal["yes", "first", "top_tenth", "exposed"] = "top_tenth"
    # One table cannot clear a model, and nor can samples that are noise.
    reads: Literal["model", "embeddings", "samples"] = "model"
    # Its title, if its name will not do.
    label: str = ""
    score: Callable[[Target], Any] | None = field(default=None, compare=False)

    @property
    def title(self) -> str:
        return self.label or self.name.replace("_", " ").capitalize()

    def ask(self, target: Target) -> pd.Series:
        """A list of numbers for each unit. The attack is handed only what its access allows."""

        def labels_only(*asked: Any) -> Any:
            logits = target.logits(*asked)
            return logits.new_zeros(logits.shape).scatter(1, logits.argmax(1, True), 1)

        tables = {k: v for k, v in vars(target).items() if isinstance(v, pd.DataFrame)}
        allowed = replace(
            target,
            **{
                name: table.drop(columns=_HIDDEN, errors="ignore") for name, table in tables.items()
            },
            logits=labels_only if self.access == "labels" else target.logits,
            weights=target.weights if self.access == "weights" else None,
        )
        units = tables[self.units].index
        found = self.score(allowed) if self.score and len(units) else []
        if isinstance(found, Mapping):
            units, found = list(found), found.values()
        answers = [np.asarray(one, float).ravel().tolist() for one in found]
        if len(answers) != len(units) or not all(np.isfinite(one).all() for one in answers):
            wanted = f"a finite score for each of {len(units)} {self.units}"
            raise InputError(f"The attack `{self.name}` must give {wanted}.")
        return pd.Series(answers, units, object)


FIELDS = [name for name in Attack.__annotations__ if name != "score"]


class Attacks(dict[str, Attack]):
    """By name, in the order in which they are tested."""

    def add(self, question: str, **record: Any) -> Callable[[Callable], Callable]:
        """Gives the function below it a record, under that function's name."""

        def register(score: Callable) -> Callable:
            self[score.__name__] = Attack(score.__name__, question, score=score, **record)
            return score

        return register


def as_table(attacks: Iterable[Attack]) -> pd.DataFrame:
    return pd.DataFrame(map(vars, attacks), columns=FIELDS)


def from_table(table: pd.DataFrame) -> Attacks:
    return Attacks({row["name"]: Attack(**row) for row in table.to_dict("records")})


@cache
def of_0_2() -> Attacks:
    """0.1 and 0.2 stored their attacks' names without these records. The list never grows."""
    return from_table(pd.read_csv(DATA_FILES / "attacks-0.2.csv", keep_default_na=False))


def added(name: str, access: Any = "probabilities", units: Any = "records") -> Attack:
    return Attack(name, "An attack added by this study.", access, units)


def record(test: Mapping[str, Any]) -> Attack:
    """The attack behind an entry of `verdict.json`."""
    known = of_0_2().get(test["name"]) or added(test["name"])
    return replace(known, **{key: test[key] for key in FIELDS if key in test})


def outcome(test: Mapping[str, Any]) -> str:
    """The one word that the figures, the tables, the report and the widgets use for a test."""
    if test["leak"]:
        return "leak"
    if test["p"] < ALPHA:
        return "the two sides differ"
    if test.get("applies") == 0:
        return "does not apply"
    if test["blind"] and record(test).access != "none":
        return "blind"
    return "degenerate text" if test.get("degenerate") else "no alarm"


def with_tests(results: pd.DataFrame, tests: list[dict]) -> pd.DataFrame:
    """The results, with the entry of `verdict.json` beside each row that is about one."""
    entries = {(test["dataset"], test["setup"], test["name"]): test for test in tests}
    return results.assign(test=list(map(entries.get, results[_KEYS].itertuples(index=False))))


def tests_in(results: pd.DataFrame) -> pd.DataFrame:
    """The rows of effects, each with its `p`, its attack's record and its `outcome`."""
    tests = select(results, "effect")
    for measure in ("p", "leak", "blind", "applies"):
        tests = tests.join(select(results, measure).set_index(_KEYS).value.rename(measure), _KEYS)
    entries = [{"name": t["group"], **t, **(t.get("test") or {})} for t in tests.to_dict("records")]
    attacks = list(map(record, entries))
    facts = {key: [getattr(one, key) for one in attacks] for key in [*FIELDS, "title"]}
    return tests.assign(**facts, outcome=list(map(outcome, entries)))
