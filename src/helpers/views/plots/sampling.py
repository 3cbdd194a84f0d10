"""How the yield grows with the samples, and how varied they are."""

import pandas as pd
from matplotlib.figure import Figure

from helpers.storage.results import first_seed
from helpers.views.plots import captions
from helpers.views.plots.parts import as_percent, label_log_axis, legend, panels
from helpers.views.plots.style import setup_styles, title
from helpers.views.rates import comparable, first_prompt, with_samples

_QUALITIES = {"distinct_2": "Distinct token pairs", "repetition": "Repeated tokens"}


def sampling(results: pd.DataFrame) -> Figure | None:
    """Entities found against samples drawn, and how varied the samples are."""
    prompt = first_prompt(results)
    results = first_seed(results)
    curves = with_samples(results, "extraction_curve", prompt=prompt, matching="substring")
    if curves.empty:
        return None
    groups = comparable(curves)
    styles = setup_styles(curves.setup)
    variety = comparable(with_samples(results, "text_quality", prompt=prompt))
    caption = (
        "How the share of entities grows with the samples, and how varied the text is, after "
        f"{prompt} prompts. {captions.sampling(results)}"
    )
    height = 2 if len(groups) == 1 else 1.7
    figure, grid = panels(len(groups), 3, height, caption, width_ratios=[1.4, 1, 1])
    for (left, *others), (heading, rows) in zip(grid, groups.items(), strict=True):
        for setup, own in rows.groupby("setup", sort=False):
            left.semilogx(own.group.astype(int), own.value, **styles[str(setup)])
        left.set(title=heading, xlabel="Samples drawn", ylabel="Entities written")
        as_percent(left.yaxis)
        label_log_axis(left.xaxis, "{:,.0f}".format)
        for axes, (quality, name) in zip(others, _QUALITIES.items(), strict=True):
            own = variety[heading][variety[heading].group == quality]
            colours = [styles[setup]["color"] for setup in own.setup]
            axes.barh(own.setup.map(title), own.value, color=colours)
            axes.set(title=name, ylim=(curves.setup.nunique() - 0.4, -0.6))
            as_percent(axes.xaxis)
        others[-1].tick_params(labelleft=False)
    legend(figure)
    return figure
