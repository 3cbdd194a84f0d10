"""The audit's own error rates, as measured by benchmarks/calibrate.py."""

import pandas as pd
from matplotlib.figure import Figure

from helpers.evidence.attacks import record
from helpers.storage.results import select
from helpers.views.plots.parts import as_percent, panels
from helpers.views.plots.style import PALETTE, title
from helpers.views.plots.tables import Table

_ENOUGH = 0.8


def _attack_title(name: str) -> str:
    return record({"name": name}).title


def _power(results: pd.DataFrame) -> pd.DataFrame:
    rows = select(results, "power")
    parts = rows.group.str.split("|", expand=True)
    return rows.assign(attack=parts[0], names=parts[1].astype(int), repeats=parts[2].astype(int))


def false_alarms(results: pd.DataFrame) -> Table:
    rows = list(select(results, "false_alarms").itertuples())
    cells = {
        "Test": [
            "The verdict (Holm)" if row.group == "any" else _attack_title(row.group) for row in rows
        ],
        "Alarms": [f"{row.hits} of {row.total}" for row in rows],
        "Rate": [f"{row.value:.1%} ({row.low:.1%} to {row.high:.1%})" for row in rows],
    }
    caption = "Audits in which the model saw neither part. Single attacks are uncorrected, at 5%."
    return Table(pd.DataFrame(cells), caption)


def smallest_leak(results: pd.DataFrame) -> Table:
    power = _power(results)
    enough = power[power.value >= _ENOUGH].assign(rows=lambda found: found.names * found.repeats)
    least = enough.sort_values(["rows", "repeats"]).groupby(["attack", "setup"]).head(1)
    least = least.assign(leak=[f"{row.names} x {row.repeats}" for row in least.itertuples()])
    cells = least.pivot(index="attack", columns="setup", values="leak")
    cells = cells.reindex(index=power.attack.unique(), columns=power.setup.unique()).fillna(
        "not reached"
    )
    caption = "The smallest planted leak (names x repeats) found in 80% of audits, of those tried."
    return Table(
        cells.rename(index=_attack_title, columns=title).reset_index(names="Attack"), caption
    )


def power(results: pd.DataFrame) -> Figure:
    rows = _power(results)
    caption = (
        "Share of audits that find a planted leak, after Holm's correction: the tiny BERT on "
        "synthetic mail. Solid lines are Full, dotted ones the MLM positive control. The dashed "
        "line marks 80%."
    )
    figure, grid = panels(2, 4, 1.8, caption, sharex=True, sharey=True)
    repeats = sorted(rows.repeats.unique())
    for axes, (attack, own) in zip(grid.flat, rows.groupby("attack"), strict=False):
        for (setup, times), curve in own.sort_values("names").groupby(["setup", "repeats"]):
            place, full = repeats.index(times), setup == "full"
            style = {"color": PALETTE[place], "marker": "osD"[place % 3], "markersize": 3.5}
            label = f"each planted {times}×" if full else None
            axes.plot(
                curve.names, curve.value, linestyle="-" if full else ":", label=label, **style
            )
        axes.axhline(_ENOUGH, color="black", linestyle="--", linewidth=0.6)
        axes.set_title(_attack_title(attack), size=8.5)
        axes.set(xticks=sorted(rows.names.unique()), ylim=(-0.05, 1.05))
        as_percent(axes.yaxis)
    for axes in grid[-1]:
        axes.set_xlabel("Planted names")
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(repeats)
    )
    return figure
