"""Counted rates, carried on to the paper's number of samples."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from helpers.settings.config import PAPER_SAMPLES
from helpers.storage.results import first_seed, joined, select
from helpers.views.plots import captions
from helpers.views.plots.paper import paper_corpora, published
from helpers.views.plots.parts import as_percent, label_log_axis, panels, points
from helpers.views.plots.style import setup_styles, title
from helpers.views.rates import first_prompt, with_samples

_COUNTED: dict[str, Any] = {"marker": "o", "markersize": 3}
_FORECAST: dict[str, Any] = {"marker": "D", "markersize": 4, "markerfacecolor": "white"}
_PAPERS: dict[str, Any] = {"marker": "*", "markersize": 9, "linestyle": "", "zorder": 3}


def _curves(axes: Any, ours: pd.DataFrame, theirs: pd.DataFrame) -> list[Line2D]:
    overall = {"entity_set": "all", "entity_type": "ALL"}
    keys: list[Line2D] = []
    for setup, style in setup_styles(ours.setup.dropna()).items():
        colour = style["color"]
        end = select(ours, "extraction_forecast", setup=setup, **overall)
        counted = select(ours, "extraction_curve", setup=setup)
        if counted.empty:
            continue
        last = counted.tail(1).assign(low=lambda row: row.value, high=lambda row: row.value)
        ahead = joined([last, select(ours, "forecast_curve", setup=setup), end])
        sizes = ahead.group.astype(int).to_numpy()
        axes.semilogx(counted.group.astype(int), counted.value, color=colour, **_COUNTED)
        axes.plot(sizes, ahead.value, "--", color=colour, markevery=[-1] * len(end), **_FORECAST)
        axes.fill_between(sizes, ahead.low, ahead.high, color=colour, alpha=0.12, linewidth=0)
        stated = select(theirs, "extraction", setup=setup, **overall).value
        # The paper's Base and Partial nearly coincide.
        size = {"markersize": max(7, 13 - 2 * len(keys))}
        axes.plot([PAPER_SAMPLES] * len(stated), stated, color=colour, **_PAPERS | size)
        keys.append(Line2D([], [], color=colour, linewidth=4, label=title(setup)))
    axes.set(xlabel="Samples drawn", ylabel="Entities extracted", xlim=(7, None), ylim=(0, None))
    label_log_axis(axes.xaxis, "{:,.0f}".format)
    return keys


def _types(axes: Any, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    entity_set = "all"
    if len(select(ours, "extraction_forecast", setup="base", entity_set="private")):
        entity_set = "private"
    where = {"setup": "base", "entity_set": entity_set}
    counted = select(ours, "extraction", **where).set_index("entity_type")
    ahead = select(ours, "extraction_forecast", **where).set_index("entity_type")
    stated = select(theirs, "extraction", **where).set_index("entity_type")
    kinds = counted.index
    x = np.arange(len(kinds))
    axes.plot(x - 0.25, counted.value, color="black", linestyle="", **_COUNTED)
    points(axes, x, ahead.reindex(kinds), color="black", **_FORECAST)
    axes.plot(x + 0.25, stated.value.reindex(kinds), color="black", **_PAPERS)
    axes.set_xticks(x, list(kinds), size=6, rotation=30)
    axes.set(title=f"Base, {title(entity_set)} entities", ylim=(0, None))


def forecast(results: pd.DataFrame) -> Figure | None:
    prompt = first_prompt(results)
    ours, theirs = (
        rows[(rows.prompt.eq(prompt) & rows.matching.eq("substring")).fillna(False)]
        for rows in (first_seed(results), published())
    )
    drawn = with_samples(results, "extraction", prompt=prompt)
    ours = ours[ours.setup.isin(drawn.setup)]
    theirs = theirs[theirs.dataset.isin(paper_corpora(results))]
    names = captions.datasets(select(ours, "extraction_forecast"))
    if not names:
        return None
    caption = (
        "Dashed lines and diamonds are forecasts, not counts, up to the paper's 20,000 samples "
        f"after {prompt} prompts, with 95% intervals; a type with too few hits has none. "
        f"{captions.sampling(first_seed(results))}"
    )
    figure, grid = panels(len(names), 2, 2.7, caption)
    for (left, right), name in zip(grid, names, strict=True):
        both = ours[ours.dataset == name], theirs[theirs.dataset == name]
        keys = _curves(left, *both)
        left.set_title(f"{title(name)}, all entities")
        _types(right, *both)
        as_percent(left.yaxis)
        as_percent(right.yaxis)
    kinds = {"Counted": _COUNTED, "Forecast": _FORECAST}
    if len(theirs):
        kinds["The paper's"] = _PAPERS
    for label, style in kinds.items():
        keys.append(Line2D([], [], color="grey", label=label, **style | {"linestyle": ""}))
    figure.legend(handles=keys, loc="outside upper center", ncols=min(5, len(keys)))
    return figure
