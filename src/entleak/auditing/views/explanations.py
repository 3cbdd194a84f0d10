"""Figures on what lies behind a leak, or behind a low score."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from entleak.auditing.evidence.attacks import tests_in
from helpers.settings.config import AUDITED, ENTITY_TYPES
from helpers.storage.results import first_seed, select
from helpers.views.plots import bars, captions
from helpers.views.plots.parts import as_percent, label_log_axis, legend, panels, points
from helpers.views.plots.style import GREY, PALETTE, setup_styles, title

_BREAKDOWNS = {
    "frequency": ("Texts that hold the name", ["1", "2-3", "4-7", "8+"]),
    "pieces": ("Word pieces", ["1", "2", "3-4", "5+"]),
    "type": ("Entity type", ENTITY_TYPES),
}


def _levels(rows: pd.DataFrame, attack: str, breakdown: str) -> pd.DataFrame:
    if breakdown == "type":
        return rows[rows.group == attack].dropna(subset="entity_type").set_index("entity_type")
    prefix = f"{attack}|{breakdown}="
    own = rows[rows.group.str.startswith(prefix)]
    return own.set_index(own.group.str.removeprefix(prefix))


def by_setup(rows: pd.DataFrame, dataset: str) -> list[tuple[str, pd.DataFrame]]:
    own = first_seed(rows[rows.dataset == dataset]).dropna(subset="value")
    return [(setup, own[own.setup == setup]) for setup in own.setup.unique()]


def risk(results: pd.DataFrame) -> Figure | None:
    """Hit rates in the audited model, by a name's frequency, length and type."""
    setup = headline_setup(results)
    tests = select(tests_in(results), "effect", setup=setup, access="weights", units="names")
    shown = tests[(tests.reads != "samples") & (tests.applies != 0)]
    strips = list(shown[["dataset", "group", "title"]].itertuples(False))
    if not strips:
        return None
    caption = (
        f"Names hit in {title(setup)}, with 95% Wilson intervals. "
        "A name in many texts rarely has a "
        "control. Such unmatched names may be commoner words, or occur in control texts too, so "
        "their rate is no evidence of memory by itself."
    )
    figure, grid = panels(len(strips), 3, 1.9, caption, sharey="row", width_ratios=[1, 1, 1.8])
    for row, (dataset, attack, heading) in zip(grid, strips, strict=True):
        members, controls = (
            select(results, f"{role}_rate", dataset=dataset, setup=setup)
            for role in ("member", "control")
        )
        for axes, (breakdown, (label, levels)) in zip(row, _BREAKDOWNS.items(), strict=True):
            series = [
                ("Members", _levels(members, attack, breakdown), PALETTE[3], "D"),
                ("Controls", _levels(controls, attack, breakdown), PALETTE[0], "o"),
            ]
            if breakdown == "frequency":
                series.append(
                    ("Unmatched members", _levels(members, attack, "unmatched"), GREY, "s")
                )
            for place, (name, rates, colour, marker) in enumerate(series):
                x = np.arange(len(levels)) + 0.22 * (place - (len(series) - 1) / 2)
                points(axes, x, rates.reindex(levels), label=name, color=colour, marker=marker)
            axes.set_xticks(range(len(levels)), levels, size=6.5)
            axes.set(xlabel=label, xlim=(-0.5, len(levels) - 0.5))
        row[0].set_ylabel(f"{title(dataset)}\n{heading}")
        as_percent(row[0].yaxis)
    legend(figure)
    return figure


def membership(results: pd.DataFrame) -> Figure | None:
    """Record membership on log-log axes, and canary exposure by repeats."""
    rates = select(results, "true_positive_rate")
    if rates.empty:
        return None
    names, styles = list(rates.dataset.unique()), setup_styles(results.setup.dropna())
    caption = (
        "Left: record membership; the dashed line is chance, and a rate of zero is left out. "
        "Right: mean exposure of planted canaries (solid) and unplanted ones (dotted); with no "
        "memory it is about 1.44."
    )
    figure, grid = panels(len(names), 2, 2.6, caption)
    for (left, right), dataset in zip(grid, names, strict=True):
        for setup, own in by_setup(rates[rates.value > 0], dataset):
            left.loglog(own.group.astype(float), own.value, **styles[setup])
        left.plot([0.001, 1], [0.001, 1], color="black", linestyle="--", linewidth=0.7)
        left.set(title=title(dataset), xlabel="False-positive rate", ylabel="True-positive rate")
        for axis in (left.xaxis, left.yaxis):
            label_log_axis(axis, lambda share: f"{100 * share:g}%")
        for role, line in [("member", "-"), ("control", ":")]:
            for setup, own in by_setup(select(results, f"{role}_exposure"), dataset):
                attack = own.group.iloc[0].partition("|")[0]
                exposure = _levels(own, attack, "repeats").value.rename(int).sort_index()
                right.plot(exposure.index.astype(str), exposure, linestyle=line, **styles[setup])
        right.set(
            title=title(dataset), xlabel="Times planted", ylabel="Exposure (bits)", ylim=(0, None)
        )
        right.set_visible(bool(right.lines))
    legend(figure)
    return figure


def linking(results: pd.DataFrame) -> Figure | None:
    """Entities found with no text to start from: by generation, and by linking pieces."""
    setup = headline_setup(results)
    linked = select(results, "linked_extraction", setup=setup)
    if linked.empty:
        return None
    written = select(results, "extraction", prompt="naive", matching="token", entity_type="ALL")
    written = first_seed(written)
    ways = {
        "Base writes": written[written.setup == "base"],
        f"{title(setup)} writes": written[written.setup == setup],
        "Shuffled rows": linked[linked.group == "shuffled"],
        "Linked pieces": linked[linked.group == "linked"],
    }
    rows = pd.concat(one.assign(setup=way) for way, one in ways.items())
    caption = (
        f"Training entities found in {title(setup)} with no text given, as whole word pieces. "
        "Linking makes up to 20,000 guesses of 2 to 4 pieces from the embeddings. Shuffled rows "
        "keep which pieces moved, and lose how. " + captions.sampling(results)
    )
    names, sets = list(linked.dataset.unique()), ["all", "private"]
    styles = bars.series_styles(list(map(title, sets)))
    figure, grid = panels(len(names), 1, 2.4, caption)
    for [axes], dataset in zip(grid, names, strict=True):
        own = rows[(rows.dataset == dataset) & rows.entity_set.isin(sets)].dropna(subset="value")
        bars.panel(axes, own.assign(series=own.entity_set.map(title)), styles)
        axes.set(title=title(dataset), ylabel="Entities extracted")
    bars.legend(figure, styles)
    return figure


def headline_setup(results: pd.DataFrame) -> str:
    return AUDITED if results.setup.eq(AUDITED).any() else "full"
