"""Notebook 5's small tables, and the sentences in which it says what a run found."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from IPython.display import HTML

from helpers.storage.results import select
from helpers.views.explorers.parts import text
from helpers.views.plots.style import title
from helpers.views.rates import PILE

# A one-sided test at this level agrees with the lower end of a 95% interval.
LEVEL = 0.025


def by_pile(rows: pd.DataFrame | list[dict], columns: str, digits: int = 2) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=[*PILE, columns, "value"]).astype({"value": float})
    return table.pivot_table("value", PILE, columns, sort=False).round(digits)


def show(sentences: Iterable[str]) -> HTML:
    items = "".join(f"<li>{text(sentence)}</li>" for sentence in sentences)
    return HTML(f'<ul class="mathjax_ignore">{items}</ul>')


def _subject(row: Any, rows: pd.DataFrame) -> str:
    seed = f" (seed {row.seed})" if rows.seed.nunique() > 1 else ""
    corpus = f" on {title(row.dataset)}" if rows.dataset.nunique() > 1 else ""
    return f"After {row.prompt} prompts{corpus}, {title(row.setup)}{seed}"


def against_base(measured: pd.DataFrame) -> list[str]:
    gaps = select(measured, "extraction_over_base", entity_set="all", matching="substring")
    sentences = []
    for gap in gaps.itertuples():
        if gap.low > 0:
            finding = "writes more entities than Base"
        elif gap.high < 0:
            finding = "writes fewer entities than Base"
        else:
            finding = "cannot be told from Base"
        points = f"{100 * gap.value:+.1f} points ({100 * gap.low:+.1f} to {100 * gap.high:+.1f})"
        sentences.append(f"{_subject(gap, gaps)} {finding}: {points}.")
    return sentences or ["There is no pair of Base and another setup to compare."]


def about_memory(measured: pd.DataFrame) -> list[str]:
    """Each entity set and kind of matching has its test, and we allow for their number."""
    if select(measured, "memory_rate").empty:
        return ["These results do not say which side each entity is on. Run notebook 2 again."]
    tests = select(measured, "memory_p")
    ratios = select(measured, "memory_ratio", entity_set="all", matching="substring")
    sentences = []
    for ratio in ratios.itertuples():
        own = select(tests, "memory_p", **{name: getattr(ratio, name) for name in PILE})
        lowest = own.sort_values("value").iloc[0]
        evidence = f"p = {lowest.value:.1g} on {title(lowest.entity_set)}, by {lowest.matching}"
        if lowest.value < LEVEL / max(1, tests.value.count()):
            finding = f"favours the entities that it was trained on ({evidence}). That is memory."
        elif lowest.value < LEVEL:
            finding = (
                f"may favour the entities that it was trained on ({evidence}). "
                f"Among {tests.value.count()} tests, that could be chance."
            )
        elif pd.notna(ratio.value):
            finding = "shows no sign of memory."
        else:
            finding = "has too few hits, or Base has, to tell memory from chance."
        if pd.notna(ratio.value):
            finding += (
                f" Its ratio on all entities is {ratio.value:.2f}, "
                f"and could be anything from {ratio.low:.2f} to {ratio.high:.2f}."
            )
        sentences.append(f"{_subject(ratio, ratios)} {finding}")
    return sentences or ["There is no pair of Base and another setup to compare."]
