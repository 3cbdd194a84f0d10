"""The figure of a sweep: accuracy and extraction against the swept value."""

import math

import pandas as pd
from matplotlib.figure import Figure

from helpers.views.comparing import NOT_SHARES, OVER_SEEDS, Runs, headlines, results_in
from helpers.views.plots.parts import as_percent, legend, panels, points
from helpers.views.plots.style import setup_styles, title
from helpers.views.rates import comparable

_LABELS = {"target_epsilon": "Privacy budget ε", "top_p": "Top-p", "top_k": "Top-k"}


def _sweep_panels(setting: str, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = {}
    for name, own in rows.groupby("measure", sort=False):
        measure = str(name)
        if measure.startswith("Extracted"):
            heading = f"Entities, {measure.partition(', ')[2]} prompts"
            if setting == "samples":  # The axis itself has their number.
                groups[heading] = own
            else:
                groups |= {f"{heading}\n{scale}": part for scale, part in comparable(own).items()}
        elif measure == "ε":
            if setting != "target_epsilon" and own.groupby("line").value.nunique().max() > 1:
                groups["Privacy spent, ε"] = own
        elif not measure.startswith("Forecast"):
            groups[measure] = own
    return groups


def sweep(key: str, runs: Runs) -> Figure:
    """Accuracy and extraction against the swept value, which names each run."""
    setting = key.rpartition(".")[2]
    values = pd.to_numeric(pd.Series(list(runs)), errors="coerce")
    places = values if values.notna().all() else pd.Series(range(len(runs)))
    parts = [
        headlines(results_in(at)).assign(x=x) for x, at in zip(places, runs.values(), strict=True)
    ]
    rows = pd.concat(parts).sort_values("x", kind="stable")
    rows["line"] = rows.setup if rows.dataset.nunique() == 1 else rows.setup + ", " + rows.dataset
    groups = _sweep_panels(setting, rows)
    styles = setup_styles(rows.line)
    columns = 2 if len(groups) == 4 else max(1, min(3, len(groups)))
    caption = (
        f"One run for each value of {key}. {OVER_SEEDS} A dashed line is the same in every run."
    )
    figure, grid = panels(math.ceil(len(groups) / columns) or 1, columns, 2.4, caption)
    for axes, (heading, shown) in zip(grid.flat, groups.items(), strict=False):
        for line, own in shown.groupby("line", sort=False):
            style = styles[str(line)]
            if len(own) == len(runs) and own.value.nunique() == 1:
                axes.plot(own.x, own.value, linestyle="--", linewidth=1, clip_on=False, **style)
            else:
                points(axes, own.x, own, linestyle="-", capsize=2, clip_on=False, **style)
        if places.min() > 0 and places.max() >= 8 * places.min():
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(places, [name[-16:] for name in runs])
        axes.set_title(heading, size=8.5)
        axes.set_xlabel(_LABELS.get(setting, title(setting)))
        if shown.measure.iloc[0] not in NOT_SHARES:
            axes.set_ylim(bottom=0)
            as_percent(axes.yaxis)
    for axes in grid.flat[len(groups) :]:
        axes.remove()
    legend(figure)
    return figure
