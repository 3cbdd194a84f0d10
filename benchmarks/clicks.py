"""`waiting.py` runs this in a notebook's last cell, to time the widgets that the cells gave."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import ipywidgets as widgets
from IPython import get_ipython

from helpers.views.explorers.parts import Explorer


def controls_of(widget: widgets.Widget) -> Iterator[widgets.Widget]:
    yield widget
    for child in getattr(widget, "children", ()):
        yield from controls_of(child)


def seconds_to_use(control: widgets.Widget) -> float:
    start = time.perf_counter()
    if isinstance(control, widgets.Dropdown):
        control.index = (control.index + 1) % len(control.options)
    elif isinstance(control, widgets.Checkbox):
        control.value = not control.value
    elif isinstance(control, widgets.Text):
        control.value = "an"
    elif isinstance(control, widgets.Button):
        control.click()
    return time.perf_counter() - start


def slowest_click(explorer: Explorer) -> float:
    slowest = 0.0
    for control in list(controls_of(explorer)):
        if control in controls_of(explorer):  # An earlier click may have replaced it.
            slowest = max(slowest, seconds_to_use(control))
    return slowest


if __name__ == "__main__":
    shown = [one for one in get_ipython().user_ns["Out"].values() if isinstance(one, Explorer)]
    slowest = {type(explorer).__name__: slowest_click(explorer) for explorer in shown}
    Path("clicks.json").write_text(json.dumps(slowest))
