"""Attacks that are files in `params/attacks/`. docs/architecture.md shows how to write one."""

import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helpers import layout
from helpers.errors import InputError
from helpers.methods import source_digest


@dataclass(frozen=True)
class Target:
    """What an attack may use. It is not told which names and texts are members."""

    names: Any
    records: Any
    logits: Callable[[Sequence[Sequence[int]], Sequence[int]], Any]


@dataclass(frozen=True)
class Attack:
    access: str
    units: str
    score: Callable[[Target], Sequence[float]]

    def ask(self, target: Target) -> Any:
        """The answers in the form of the built-in attacks': a list of numbers for each unit."""
        import pandas as pd

        names = target.names[["text", "type", "pieces", "tokens", "first", "stop", "label", "row"]]
        records = target.records[["text", "tokens", "label", "row"]]
        units = names if self.units == "names" else records
        scores = self.score(Target(names, records, target.logits)) if len(units) else []
        if len(scores) != len(units):
            raise InputError(
                f"An extra attack gave {len(scores)} scores for {len(units)} {self.units}."
            )
        return pd.Series([[float(score)] for score in scores], units.index)


def _path(name: str) -> Path:
    path = layout.params_path(f"attacks/{name}.py")
    if not path.is_file():
        known = ", ".join(layout.params_names("attacks/*.py"))
        raise InputError(f"`audit.extra_attacks`: no attack `{name}`. There are: {known}.")
    return path


def digest(name: str) -> str:
    return source_digest(_path(name).read_text(encoding="utf-8"))


def load(name: str) -> Attack:
    defined = runpy.run_path(str(_path(name)))
    access, units, score = (defined.get(key) for key in ("ACCESS", "UNITS", "score"))
    if access not in ("probabilities", "labels") or units not in ("names", "records") or not score:
        raise InputError(
            f"{_path(name)} must define `score`, ACCESS (probabilities or labels) and UNITS "
            "(names or records)."
        )
    return Attack(str(access), str(units), score)
