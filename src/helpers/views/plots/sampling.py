"""How the yield grows with the samples, and how varied they are."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from helpers.settings.config import AUDITED, DRAWN_SETUPS
from helpers.storage.results import first_seed, select
from helpers.views.plots import captions
from helpers.views.plots.parts import as_percent, label_log_axis, panels
from helpers.views.plots.style import GREY, PALETTE, title

_SHOWN = [*DRAWN_SETUPS, "mlm", "overfit", AUDITED]
_COLOURS = [GREY, *PALETTE[:3], PALETTE[4], PALETTE[6], "black", *(PALETTE[n] for n in (9, 5, 3))]
STYLES = {
    setup: {"color": colour, "marker": marker, "markersize": 3.5, "label": title(setup)}
    for setup, colour, marker in zip(_SHOWN, _COLOURS, "xos^P<>Dvo", strict=True)
}


def by_setup(rows: pd.DataFrame, dataset: str) -> list[tuple[str, pd.DataFrame]]:
    own = first_seed(rows[rows.dataset == dataset]).dropna(subset="value")
    return [(setup, own[own.setup == setup]) for setup in _SHOWN if (own.setup == setup).any()]


def legend(figure: Figure, axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=max(1, len(labels)))


def sampling(results: pd.DataFrame) -> Figure | None:
    """Entities found against samples drawn, and how varied the samples are."""
    curves = select(results, "extraction_curve", prompt="naive", matching="substring")
    if curves.empty:
        return None
    names = list(curves.dataset.unique())
    caption = "The share of all entities that is found by substring matching, and the variety of "
    caption += f"the text, with naive prompts. {captions.sampling(first_seed(results))}"
    figure, grid = panels(len(names), 3, 2.3, caption, width_ratios=[1.4, 1, 1])
    qualities = {"distinct_2": "Distinct token pairs", "repetition": "Repeated tokens"}
    for (left, *others), dataset in zip(grid, names, strict=True):
        for setup, own in by_setup(curves, dataset):
            left.semilogx(own.group.astype(int), own.value, **STYLES[setup])
        left.set(title=title(dataset), xlabel="Samples drawn", ylabel="Entities found")
        as_percent(left.yaxis)
        label_log_axis(left.xaxis, "{:,.0f}".format)
        for axes, (quality, heading) in zip(others, qualities.items(), strict=True):
            measured = select(results, "text_quality", prompt="naive", group=quality)
            for setup, own in by_setup(measured, dataset):
                axes.barh(title(setup), own.value.iloc[0], color=STYLES[setup]["color"])
            axes.set_title(heading, size=8)
            axes.set_ylim(max(len(by_setup(measured, name)) for name in names) - 0.4, -0.6)
            as_percent(axes.xaxis)
        others[-1].tick_params(labelleft=False)
    legend(figure, grid[0, 0])
    return figure
