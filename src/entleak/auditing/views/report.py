"""`report.html`, from `results.csv` and `verdict.json` alone. So it can hold no name."""

import json
import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from entleak import DATA_FILES
from entleak.auditing.evidence import choice
from entleak.auditing.evidence.attacks import outcome, record
from entleak.auditing.views import outcome as outcomes
from entleak.auditing.views.cost import gap_in_words
from helpers.settings.config import AUDITED
from helpers.storage.results import select
from helpers.views.plots.style import title
from helpers.views.plots.tables import p_value, signed


class _Numbers:
    """The template's view of one dataset's results."""

    def __init__(self, results: pd.DataFrame, dataset: str) -> None:
        self._results = results[results.dataset == dataset]

    def rows(self, measure: str, **equal: Any) -> list[dict]:
        return select(self._results, measure, **equal).to_dict("records")

    def row(self, measure: str, **equal: Any) -> dict | None:
        return next((row for row in self.rows(measure, **equal) if pd.notna(row["value"])), None)

    def count(self, measure: str, **equal: Any) -> int:
        return int(select(self._results, measure, **equal).value.sum())

    def largest_class(self) -> float:
        return choice.floor(self._results)


def _with_code(sentence: str) -> Markup:
    """Messages are written for a terminal, with settings between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def render(results: pd.DataFrame, verdict: dict[str, Any]) -> str:
    # No `trim_blocks`: a line's end is often the only space between two sentences.
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(DATA_FILES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "name": title,
        "p": p_value,
        "signed": signed,
        "gap": lambda row: gap_in_words(pd.Series(row)),
        "outcome": outcome,
        "with_code": _with_code,
        "number": "{:,.0f}".format,
        "percent": "{:.1%}".format,
    }
    dataset, setup = verdict["dataset"], verdict["setup"]
    tests = [t | {"attack": record(t)} for t in verdict["attacks"] if t["dataset"] == dataset]
    settings = verdict["provenance"]["settings"]
    return environment.get_template("report.html").render(
        outcome=outcomes,
        measured=results[results.dataset == dataset],
        verdict=verdict,
        setup=setup,
        own_model=setup == AUDITED,
        numbers=_Numbers(results, dataset),
        all_tests=tests,
        tests={test["name"]: test for test in tests if test["setup"] == setup},
        base_tests={test["name"]: test for test in tests if test["setup"] == "base"},
        setups=[one for one in verdict["setups"] if one["dataset"] == dataset],
        provenance=verdict["provenance"],
        settings=settings,
        settings_text={key: json.dumps(value) for key, value in settings.items()},
    )


def write(results: pd.DataFrame, verdict: dict[str, Any], folder: Path) -> None:
    """Nothing is written if the audit did not run, or the verdict does not record its inputs."""
    if verdict["access"] and verdict["provenance"]:
        (folder / "report.html").write_text(render(results, verdict), encoding="utf-8")
