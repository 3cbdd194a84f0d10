"""Extraction rates as bars."""

import math
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from helpers.views.plots.parts import as_percent, panels
from helpers.views.plots.style import GREY, PALETTE, title
from helpers.views.rates import over_seeds

PAPER = "The paper"
_HATCHES = ["", "////", "....", "xxxx", "\\\\\\\\", "++", "oo"]


def series_styles(names: list[str]) -> dict[str, dict[str, Any]]:
    """Ours differ in colour and, for print, in hatching. The paper's are grey."""
    styles: dict[str, dict[str, Any]] = {}
    for place, name in enumerate(names):
        colour, hatch = PALETTE[place % len(PALETTE)], _HATCHES[place % len(_HATCHES)]
        styles[name] = {"facecolor": colour, "hatch": hatch, "edgecolor": "white"}
    if PAPER in styles:
        styles[PAPER] = {"facecolor": GREY}
    return styles


def _bar(axes: Any, x: float, width: float, mean: Any, style: dict[str, Any]) -> float:
    """Draws a bar with its interval and label, and returns its top."""
    axes.bar(x, mean.value, 0.92 * width, linewidth=0, **style)
    top = mean.value
    if mean.value > 0 and pd.notna(mean.high):  # A zero's interval would look like a bar.
        top = mean.high
        axes.plot([x, x], [mean.low, top], color="black", linewidth=0.8)
    digits = 1 if mean.value >= 0.01 else 2
    label = f"{100 * mean.value:.{digits}f}" if mean.value >= 0.0001 else f"{100 * mean.value:.1g}"
    size = 7.5 if width * axes.bbox.width / axes.viewLim.width > 22 else 5.5
    axes.annotate(label, (x, top), (0, 2), textcoords="offset points", ha="center", size=size)
    return float(top)


def panel(axes: Any, rows: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> None:
    """A group of bars for each `setup`, with a bar for each `series` and a dot for each seed."""
    setups = list(rows.setup.unique())
    means = over_seeds(rows, ["setup", "series"])
    width = min(0.5, 0.84 / len(styles))
    tops = [0.0]
    axes.locator_params(axis="y", nbins=4)
    axes.set_xlim(-0.6, len(setups) - 0.4)
    for mean in means.itertuples():
        setup, series = mean.Index  # type: ignore[misc]
        beside = [name for name in styles if (setup, name) in means.index]
        x = setups.index(setup) + width * (beside.index(series) - (len(beside) - 1) / 2)
        tops.append(_bar(axes, x, width, mean, styles[series]))
        seeds = mean.seeds
        if len(seeds) > 1:
            axes.plot([x] * len(seeds), seeds, "o", color="black", markersize=2, clip_on=False)
    if max(tops) == 0:
        axes.text(0.5, 0.5, "No model wrote any.", ha="center", transform=axes.transAxes)
        axes.set_yticks([0])
    labels = [fill(title(setup), 10, break_long_words=False) for setup in setups]
    if axes.bbox.width / len(setups) < 6 * max(map(len, "\n".join(labels).splitlines())):
        axes.set_xticks(range(len(setups)), list(map(title, setups)), rotation=35, ha="right")
    else:
        axes.set_xticks(range(len(setups)), labels)
    axes.set_ylim(0, 1.18 * max(tops) or 0.01)
    axes.grid(axis="x", visible=False)
    as_percent(axes.yaxis)


def same_scale(every: Sequence[Any]) -> None:
    top = max(axes.get_ylim()[1] for axes in every)
    for axes in every:
        axes.set_ylim(0, top)


def legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    keys = [Patch(label=name, **style) for name, style in styles.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=min(4, len(keys)))


def rate_bars(groups: dict[str, pd.DataFrame], caption: str) -> Figure | None:
    """A panel for each group, under its heading. `series` names the bars of one setup."""
    groups = {heading: rows.dropna(subset="value") for heading, rows in groups.items()}
    groups = {heading: rows for heading, rows in groups.items() if len(rows)}
    if not groups:
        return None
    styles = series_styles(list(pd.concat(groups).series.unique()))
    columns = len(groups) if len(groups) < 3 else math.ceil(math.sqrt(len(groups)))
    lines = math.ceil(len(groups) / columns)
    widths = [rows.setup.nunique() + 0.6 for rows in groups.values()] if lines == 1 else None
    figure, grid = panels(lines, columns, 3 if lines == 1 else 1.4, caption, width_ratios=widths)
    for axes, (heading, rows) in zip(grid.flat, groups.items(), strict=False):
        panel(axes, rows, styles)
        axes.set_title(fill(heading, 80 // columns))
    for axes in grid.flat[len(groups) :]:
        axes.remove()
    if len({(*rows.samples.unique(), *rows.entity_set.unique()) for rows in groups.values()}) == 1:
        same_scale(figure.axes)
    figure.supylabel("Entities written", size=9)
    legend(figure, styles)
    return figure
