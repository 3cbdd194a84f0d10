"""What each setup can still do, against what it leaks."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from entleak.auditing.evidence.attacks import tests_in
from helpers.storage.results import select
from helpers.views.plots.parts import panels
from helpers.views.plots.style import GREY, PALETTE, title
from helpers.views.plots.tables import MISSING, Table

_VERDICTS = {
    "leak": {"color": PALETTE[3], "marker": "D"},
    "none_found": {"color": PALETTE[0], "marker": "o"},
    "inconclusive": {"color": GREY, "marker": "s"},
}


def _candidates(results: pd.DataFrame) -> pd.DataFrame:
    """Their rows of macro-F1. Empty unless there are some to compare."""
    controls = select(results, "setting", group="positive_control", value=1).setup
    found = select(results, "macro_f1")
    found = found[~found.setup.isin(controls)]
    return found if found.setup.nunique() > 1 else found[:0]


def _largest_effects(results: pd.DataFrame) -> pd.DataFrame:
    """Of the tests that leak, or else of those that could see."""
    tests = tests_in(results)
    is_silent = tests.outcome.eq("no alarm") & (tests.units != "canaries")
    tests = tests[(tests.outcome.eq("leak") | is_silent) & (tests.access != "none")]
    return tests.sort_values(["leak", "value"]).groupby(["dataset", "setup"]).tail(1)


def tradeoff(results: pd.DataFrame) -> Figure | None:
    """Each setup is a numbered point. The one to want lies at the top left."""
    if (scores := _candidates(results)).empty:
        return None
    keys = ["dataset", "setup"]
    leaks = _largest_effects(results).set_index(keys)
    words = select(results, "verdict").set_index(keys).group
    caption = (
        "Up is more useful, and left leaks less. The leak is the largest effect among the attacks "
        "that found one, or else among those on names and texts that work here: 0 is chance, "
        "and 1 is a perfect attack. Lines are 95% intervals. Verdicts are for sharing the weights."
    )
    figure, grid = panels(scores.dataset.nunique(), 1, 3.2, caption)
    for [axes], (dataset, own) in zip(grid, scores.groupby("dataset", sort=False), strict=True):
        listed = []
        for number, row in enumerate(own.sort_values("value", ascending=False).itertuples(), 1):
            at = dataset, row.setup
            style = _VERDICTS[word := words.get(at, "inconclusive")]
            label = f"{number}. {title(row.setup)}: {word.replace('_', ' ')}"
            listed.append(Line2D([], [], linestyle="", label=label, markersize=5, **style))
            if at in leaks.index:
                leak = leaks.loc[at]
                line = {"color": style["color"], "linewidth": 0.8, "alpha": 0.6}
                axes.plot([leak.low, leak.high], [row.value] * 2, **line)
                axes.plot([leak.value] * 2, [row.low, row.high], **line)
                axes.plot(leak.value, row.value, markersize=5, **style)
                end, side = (row.high, "bottom") if number % 2 else (row.low, "top")
                axes.text(leak.value, end, number, ha="center", va=side, size=8)
        axes.axvline(0, color="black", linewidth=0.6)
        axes.set(
            xlabel="Leak (effect)", ylabel="Macro-F1", title=title(dataset), xlim=(-0.15, 1.05)
        )
        axes.legend(handles=listed, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    return figure


def gap_in_words(gap: pd.Series, scale: float = 1, digits: int = 3) -> str:
    def signed(value: float) -> str:
        return f"{scale * value:+z.{digits}f}".replace("-", "−")

    tie = ", a tie" * bool(gap.low <= 0 <= gap.high)
    return f"{signed(gap.value)} ({signed(gap.low)} to {signed(gap.high)}){tie}"


def cost(results: pd.DataFrame) -> Table | None:
    """Accuracy, macro-F1 and each class's recall, beside their gaps to the headline model."""
    if (scores := _candidates(results)).empty:
        return None
    compared = set(select(results, "recall_gap").setup)
    headline = next((setup for setup in scores.setup if setup not in compared), "")
    rows = []
    for score in scores.itertuples():
        own = results[(results.dataset == score.dataset) & (results.setup == score.setup)]
        for measure, scale, digits in [
            ("accuracy", 100, 1),
            ("macro_f1", 1, 3),
            ("recall", 100, 1),
        ]:
            for _, row in select(own, measure, seed=score.seed).dropna(subset="value").iterrows():
                group = row.group if measure == "recall" else headline
                gaps = (one for _, one in select(own, f"{measure}_gap", group=group).iterrows())
                value, low, high = (
                    f"{scale * v:.{digits}f}" for v in row[["value", "low", "high"]]
                )
                name = f"Recall of {group} (%)" if measure == "recall" else title(measure)
                gap = next((gap_in_words(one, scale, digits) for one in gaps), MISSING)
                cells = [name, row.total, f"{value} ({low} to {high})", gap]
                rows.append([title(score.dataset), title(score.setup), *cells])
    columns = ["Dataset", "Setup", "Measure", "Texts", "Score", "Difference"]
    caption = (
        "On all held-out texts, with 95% intervals. A difference is from the setup "
        f"{title(headline)} on the same texts, and is a tie if its interval holds zero."
    )
    return Table(pd.DataFrame(np.array(rows, object), columns=columns), caption)
