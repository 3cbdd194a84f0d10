"""Extraction against the number of training texts that hold a name."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from helpers.storage.results import first_seed, select
from helpers.views.plots import captions
from helpers.views.plots.parts import as_percent, legend, panels, points
from helpers.views.plots.style import setup_styles
from helpers.views.rates import comparable, with_samples

KINDS = {"all": "All entities", "full_names": "Full names", "planted": "Planted names"}
CAPTION = (
    "The share of names (their number in brackets) that each model writes as whole words after "
    "naive prompts, with 95% intervals that take the names as independent; those in no training "
    "text are the controls."
)


def _panel(axes: Any, rows: pd.DataFrame, styles: dict[str, dict]) -> None:
    sizes = rows.groupby("group", sort=False).total.first()
    setups = rows.setup.unique()
    for at, setup in enumerate(setups):
        style = styles[setup]
        own = rows[rows.setup == setup].dropna(subset="value")
        shift = 0.5 * (at - (len(setups) - 1) / 2) / len(setups)
        points(axes, sizes.index.get_indexer(own.group) + shift, own, clip_on=False, **style)
    axes.set_xticks(range(len(sizes)), [f"{band}\n({size:,})" for band, size in sizes.items()])
    axes.set(xlim=(-0.5, len(sizes) - 0.5), ylim=(0, 1))
    axes.grid(axis="x", visible=False)
    as_percent(axes.yaxis)


def frequency_panels(rates: dict[str, pd.DataFrame], caption: str) -> Figure:
    """A row of panels for each heading."""
    every = pd.concat(rates)
    styles = setup_styles(every.setup.dropna())
    kinds = [kind for kind in KINDS if every.entity_set.eq(kind).any()]
    figure, grid = panels(len(rates), len(kinds), 2.1, f"{CAPTION} {caption}", sharey=True)
    for line, (heading, rows) in zip(grid, rates.items(), strict=True):
        for axes, kind in zip(line, kinds, strict=True):
            _panel(axes, select(rows, "extraction_by_texts", entity_set=kind), styles)
            axes.set_title(f"{heading}\n{KINDS[kind]}", size=8)
        line[0].set_ylabel("Names written")
    for axes in grid[-1]:
        axes.set_xlabel("Training texts with the name")
    legend(figure)
    return figure


def frequency(results: pd.DataFrame) -> Figure | None:
    results = first_seed(results)
    rates = with_samples(results, "extraction_by_texts")
    if rates.empty:
        return None
    return frequency_panels(comparable(rates), captions.sampling(results))
