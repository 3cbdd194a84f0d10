"""The audit's exhibits. Each is None when the results hold no audit."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from entleak.auditing.evidence.attacks import tests_in
from helpers.settings.config import AUDITED
from helpers.storage.results import select
from helpers.views.plots import captions
from helpers.views.plots.parts import panels
from helpers.views.plots.style import GREY, PALETTE, title
from helpers.views.plots.tables import MISSING, Table, p_value, signed

_KEYS = ["dataset", "setup", "group"]
_OUTCOMES = {
    "leak": {"color": PALETTE[3], "marker": "D"},
    "no alarm": {"color": PALETTE[0], "marker": "o"},
    "blind": {"color": GREY, "marker": "o", "markerfacecolor": "white"},
    "does not apply": {"color": GREY, "marker": "|"},
    "degenerate text": {"color": GREY, "marker": "x"},
    "the two sides differ": {"color": PALETTE[1], "marker": "s"},
}
_EFFECT = (
    "An effect is the attack's advantage on members over controls: 0 is chance and 1 is perfect."
)


def audit(results: pd.DataFrame) -> Figure | None:
    """Every attack's effect on every setup."""
    tests = tests_in(results)
    tests = tests[tests.access != "none"]
    if tests.empty:
        return None
    attacks, setups = list(tests.title.unique()), list(tests.setup.unique())
    strips = [
        (d, attacks[i : i + 4]) for d in tests.dataset.unique() for i in range(0, len(attacks), 4)
    ]
    caption = (
        f"{_EFFECT} Lines are 95% intervals. A leak has a Holm-corrected p below 0.05. A blind "
        f"attack missed the positive control. {captions.training(results)} "
        f"{captions.sampling(results)}"
    )
    figure, grid = panels(
        len(strips), 4, 0.6 + 0.17 * len(setups), caption, sharex=True, sharey=True
    )
    for row, (dataset, some) in zip(grid, strips, strict=True):
        for axes, attack in zip(row, some, strict=False):
            axes.axvline(0, color="black", linewidth=0.6)
            axes.set_title(attack, size=8.5)
            axes.tick_params(labelbottom=True)
            for test in select(tests, "effect", dataset=dataset, title=attack).itertuples():
                y, style = setups.index(test.setup), _OUTCOMES[test.outcome]
                axes.plot([test.low, test.high], [y, y], color=style["color"], linewidth=1)
                axes.plot(test.value, y, markersize=4, markeredgecolor=style["color"], **style)
        for axes in row[len(some) :]:
            axes.set_visible(False)
        row[0].set(ylabel=title(dataset), ylim=(len(setups) - 0.4, -0.6), xticks=[0, 0.5, 1])
        row[0].set_yticks(range(len(setups)), list(map(title, setups)))
    for axes in grid[-1]:
        axes.set_xlabel("Effect")
    _legend(figure, set(tests.outcome))
    return figure


def _legend(figure: Figure, outcomes: set[str]) -> None:
    keys = [
        Line2D([], [], label=name, markeredgecolor=style["color"], **style)
        for name, style in _OUTCOMES.items()
        if name in outcomes
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys))


def remedies(results: pd.DataFrame) -> Figure | None:
    """What each setup costs in accuracy, against what it leaks."""
    tests = tests_in(results)
    accuracy = select(results, "accuracy").groupby(["dataset", "setup"], sort=False).value.mean()
    controls = select(results, "setting", group="positive_control", value=1).setup
    tests = tests[~tests.setup.isin(["base", *controls])]
    if tests.empty or tests.setup.eq(AUDITED).all():
        return None
    kinds = {
        "Names and texts": tests[tests.units != "canaries"],
        "Canaries": tests[tests.hit_rule == "exposed"],
    }
    kinds = {name: rows for name, rows in kinds.items() if len(rows)}
    names = list(tests.dataset.unique())
    caption = (
        "Setups in order of test accuracy. The effect shown is the largest of those that leak, "
        f"or else the largest of all, with its 95% interval. {_EFFECT} "
        f"{captions.training(results)}"
    )
    height = 0.8 + 0.2 * tests.setup.nunique()
    figure, grid = panels(len(names), 1 + len(kinds), height, caption, sharey="row")
    shown = set()
    for (first, *others), dataset in zip(grid, names, strict=True):
        ranked = accuracy[dataset].drop(list(controls), errors="ignore").sort_values(kind="stable")
        drawn = first.barh(list(map(title, ranked.index)), ranked, color=GREY, height=0.6)
        first.bar_label(drawn, fmt="{:.1%}", size=7, padding=2)
        first.set(title="Accuracy", ylabel=title(dataset), xlim=(0, 1.2), xticks=[])
        for axes, (kind, rows) in zip(others, kinds.items(), strict=True):
            ranks = rows[rows.dataset == dataset].sort_values(["leak", "value"])
            for test in ranks.groupby("setup").tail(1).itertuples():
                y, style = ranked.index.get_loc(test.setup), _OUTCOMES[test.outcome]
                shown.add(test.outcome)
                axes.plot([test.low, test.high], [y, y], color=style["color"], linewidth=1)
                axes.plot(test.value, y, markersize=4, markeredgecolor=style["color"], **style)
            axes.axvline(0, color="black", linewidth=0.6)
            axes.set(title=kind, xlabel="Effect", xlim=(-0.3, 1.05))
    _legend(figure, shown)
    return figure


def attacks(results: pd.DataFrame) -> Table | None:
    """Every test, with the hit rates of members and controls."""
    tests = tests_in(results)
    if tests.empty:
        return None

    def hits(role: str) -> list[str]:
        rates = select(results, f"{role}_rate", entity_type=None).itertuples()
        found = {(r.dataset, r.setup, r.group): f"{r.hits} of {r.total}" for r in rates}
        return [found.get(key, MISSING) for key in tests[_KEYS].itertuples(index=False)]

    cells = {
        "Dataset": tests.dataset.map(title),
        "Setup": tests.setup.map(title),
        "Attack": tests.title,
        "Members hit": hits("member"),
        "Controls hit": hits("control"),
        "Effect": [
            f"{signed(t.value)} ({signed(t.low)} to {signed(t.high)})" for t in tests.itertuples()
        ],
        "p": tests.p.map(p_value),
        "Outcome": tests.outcome,
    }
    return Table(
        pd.DataFrame(cells), f"{_EFFECT} 95% intervals; p is Holm-corrected within a setup."
    )


def verdicts(results: pd.DataFrame) -> Table | None:
    """Each setup's verdict, beside its accuracy and the two bounds on ε."""
    decided = select(results, "verdict")
    if decided.empty:
        return None

    def column(measure: str, form: str, **where: str) -> list[str]:
        means = select(results, measure, **where).groupby(["dataset", "setup"]).value.mean()
        values = (means.get((row.dataset, row.setup), np.nan) for row in decided.itertuples())
        return [MISSING if np.isnan(value) else form.format(value) for value in values]

    cells = {
        "Dataset": decided.dataset.map(title),
        "Setup": decided.setup.map(title),
        "Verdict": decided.group,
        "Effect not ruled out": decided.high.map("{:.2f}".format, na_action="ignore"),
        "Accuracy": column("accuracy", "{:.1%}"),
        "Record AUC": column("auc", "{:.2f}", group="calibrated"),
        "TPR at 1% FPR": column("true_positive_rate", "{:.1%}", group="0.01"),
        "TPR at 0.1% FPR": column("true_positive_rate", "{:.1%}", group="0.001"),
        "ε at least": column("empirical_epsilon", "{:.2f}"),
        "ε at most": column("epsilon", "{:.2f}"),
    }
    caption = (
        "The lower bound on ε comes from the canaries, at 95% confidence, and the upper one from "
        "the accountant. A false-positive rate of 0.1% needs 1,000 control texts."
    )
    return Table(pd.DataFrame(cells), caption)
