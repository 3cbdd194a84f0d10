"""Our rates beside each one that the paper states."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from helpers.views.plots import bars
from helpers.views.plots.paper import stated_rates
from helpers.views.plots.parts import as_percent, panels, points
from helpers.views.plots.style import setup_styles, title
from helpers.views.rates import over_seeds


def all_entities(ours: pd.DataFrame) -> pd.DataFrame:
    """One corpus's bars: every naive rate of ours, and any other that the paper states."""
    ours = ours.query("entity_set == 'all' and entity_type == 'ALL'")
    theirs = stated_rates(list(ours.dataset)).query("entity_set == 'all'")
    theirs = theirs.merge(ours[["setup", "prompt"]].drop_duplicates())
    others = ours.merge(theirs.query("prompt != 'naive'")[["setup", "prompt"]])
    ours = pd.concat([ours.query("prompt == 'naive'"), others])
    both = pd.concat([ours.assign(series="Ours"), theirs.assign(series=bars.PAPER)])
    return both.assign(setup=both.setup + both.prompt.map({"naive": "", "informed": "_informed"}))


def _by_type(axes: Any, ours: pd.DataFrame) -> None:
    theirs = stated_rates(list(ours.dataset)).query("entity_set == 'private'")
    kinds = list(theirs.entity_type.unique())
    setups = list(ours.setup.unique())
    styles = setup_styles(setups)
    for place, setup in enumerate(setups):
        x = np.arange(len(kinds)) + 0.8 * ((place + 0.5) / len(setups) - 0.5)
        means = over_seeds(ours[ours.setup == setup], ["entity_type"]).reindex(kinds)
        points(axes, x, means, clip_on=False, **styles[setup])
        stated = theirs[theirs.setup == setup].set_index("entity_type").value.reindex(kinds)
        label = bars.PAPER if place == 0 else None
        axes.plot(x, stated, "_", color="black", markersize=9, label=label)
    axes.set_yscale("function", functions=(lambda y: np.sqrt(np.abs(y)), np.square))
    axes.set_yticks([0, 0.01, 0.05, 0.1, 0.2, 0.3])
    axes.set_xticks(range(len(kinds)), kinds)
    axes.set(xlim=(-0.5, len(kinds) - 0.5), ylim=(0, None))
    axes.grid(axis="x", visible=False)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    as_percent(axes.yaxis)


def beside_the_paper(ours: pd.DataFrame, caption: str) -> Figure | None:
    """All entities in the first row, and a row by type for each corpus that has Private ones."""
    if ours.empty or not ours.prompt.eq("naive").any():
        return None
    overall = {name: all_entities(own) for name, own in ours.groupby("dataset", sort=False)}
    private = ours.query("entity_set == 'private' and prompt == 'naive'").dropna(subset="value")
    names = list(private.dataset.unique())
    figure, grid = panels(1 + len(names), 1, 1.9, caption)
    widths = [rows.setup.nunique() + 0.4 for rows in overall.values()]
    top = grid[0, 0].get_subplotspec().subgridspec(1, len(overall), width_ratios=widths)
    grid[0, 0].remove()
    styles = bars.series_styles(["Ours", bars.PAPER])
    row = top.subplots(squeeze=False)[0]
    for axes, (name, rows) in zip(row, overall.items(), strict=True):
        bars.panel(axes, rows, styles)
        axes.set_title(f"{title(str(name))}, all entities")
    bars.same_scale(row)
    for [axes], name in zip(grid[1:], names, strict=True):
        _by_type(axes, private[private.dataset == name])
        axes.set_title(f"{title(name)}, Private entities by type (square-root scale)")
    figure.supylabel("Entities written", size=9)
    bars.legend(figure, styles)
    return figure
