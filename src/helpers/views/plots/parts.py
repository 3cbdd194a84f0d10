"""What the figures are built from."""

import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from helpers.views.plots.style import GREY, use_style

WIDTH = 7.2


def _caption(figure: Figure, text: str) -> Any:
    return figure.supxlabel(text, x=0.01, ha="left", fontsize=7, color=GREY)


def panels(
    rows: int, columns: int, height: float, caption: str = "", **options: Any
) -> tuple[Figure, Any]:
    """A page-wide figure, with its caption underneath."""
    use_style()
    lines = textwrap.wrap(caption, 130, break_on_hyphens=False)
    figure = plt.figure(figsize=(WIDTH, rows * height + 0.13 * len(lines) + 0.3))
    plt.close(figure)  # A notebook shows it when it is a cell's value, and not twice.
    _caption(figure, "\n".join(lines))
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def as_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def label_log_axis(axis: Any, label: Callable[[float], str]) -> None:
    """The default labels are mathematical markup, which our style shows as text."""
    axis.set_major_formatter(lambda value, _: label(value))
    axis.set_minor_locator(NullLocator())


def points(axes: Any, x: Any, rows: pd.DataFrame, **style: Any) -> None:
    """Values with their intervals, at the given positions."""
    errors = [(rows.value - rows.low).clip(lower=0), (rows.high - rows.value).clip(lower=0)]
    axes.errorbar(
        x, rows.value, errors, **{"linestyle": "", "markersize": 4, "elinewidth": 0.8, **style}
    )


def legend(figure: Figure) -> None:
    """One key for each label in any of the panels."""
    keys: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        for label, handle in zip(labels, handles, strict=True):
            keys.setdefault(label, handle)
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=min(5, len(keys)) or 1)


def with_note(figure: Figure, note: str) -> Figure:
    """Added to its caption."""
    lines = textwrap.wrap(note, 130, break_on_hyphens=False)
    if lines:
        figure.set_figheight(figure.get_figheight() + 0.13 * len(lines))
        _caption(figure, "\n".join([figure.get_supxlabel(), *lines]))
    return figure


@contextmanager
def laid_out(figure: Figure) -> Iterator[None]:
    """Fixes the panels' places. Otherwise each file that is saved takes a second drawing."""
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    with plt.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        yield


def save_figure(figure: Figure, stem: Path) -> None:
    """The PNG has the caption under it. The PDF is for a paper, so its caption is a text file."""
    with laid_out(figure):
        figure.savefig(f"{stem}.png")
        page = figure.bbox_inches.frozen()
        caption = figure.get_supxlabel()
        if caption:
            Path(f"{stem}.txt").write_text(" ".join(caption.split()) + "\n", encoding="utf-8")
            page.y0 = _caption(figure, caption).get_window_extent().y1 / figure.dpi
            _caption(figure, "")
        figure.savefig(f"{stem}.pdf", bbox_inches=page, metadata={"CreationDate": None})
