"""Explore the audit's attacks by setup, access and frequency."""

import ipywidgets as widgets
import pandas as pd

from entleak.auditing.evidence.attacks import Attack, outcome, record
from helpers.storage.results import select
from helpers.views.explorers.parts import Explorer, as_html, marked, menu, on_change, row, text
from helpers.views.plots.style import title
from helpers.views.plots.tables import p_value

ANY = "any"
_ACCESS = {
    ANY: ANY,
    "weights": "weights",
    "probabilities": "probabilities",
    "labels": "labels",
    "training": "a way into the data",
    "none": "no model",
}
_BANDS = {
    "frequency": "names in {} text(s)",
    "unmatched": "unpaired names in {} texts",
    "repeats": "canaries planted {}×",
}


class AttackExplorer(Explorer):
    def __init__(self, results: pd.DataFrame, tests: pd.DataFrame) -> None:
        if tests.empty:
            super().__init__(
                [widgets.Label("No attack was tested. Run 04b_weights and 04c_outputs first.")]
            )
            return
        self._results, self._tests = results, tests
        self.dataset, self.setup = (
            menu("Dataset", tests.dataset, title),
            menu("Setup", tests.setup, title),
        )
        self.setup.index = min(1, len(self.setup.options) - 1)
        self.access = menu("Access", [ANY, *tests.access], _ACCESS.get)
        bands = results.group.str.extract(r"\|((?:frequency|unmatched|repeats)=.*)")[0].dropna()
        self.frequency = menu("Frequency", [ANY, *sorted(set(bands), key=_by_size)], _band)
        self.view = widgets.HTML()
        controls = [self.dataset, self.setup, self.access, self.frequency]
        super().__init__([row(*controls), self.view])
        on_change(self._show, *controls)
        self._show()

    def _rate(self, role: str, setup: str, attack: str) -> str:
        group = attack if self.frequency.value == ANY else f"{attack}|{self.frequency.value}"
        where = {"dataset": self.dataset.value, "setup": setup, "group": group, "entity_type": None}
        for found in select(self._results, f"{role}_rate", **where).itertuples():
            return f"{found.value:.1%} <small>({found.hits} of {found.total})</small>"
        return "–"

    def _show(self) -> None:
        tests, setup = self._tests, self.setup.value
        tests = tests[(tests.dataset == self.dataset.value) & (tests.setup == setup)]
        rows = [
            [
                _heading(record(test._asdict())),
                text(_ACCESS[test.access]),
                *(
                    self._rate(role, s, test.name)
                    for s in (setup, "base")
                    for role in ("member", "control")
                ),
                f"{test.effect:.2f} <small>({test.low:.2f} to {test.high:.2f})</small>",
                text(p_value(test.p)),
                marked(outcome(test._asdict()), "leak"),
            ]
            for test in tests.itertuples()
            if self.access.value in (ANY, test.access)
        ]
        rates = ["Members hit", "Controls hit", "Base: members", "Base: controls"]
        note = (
            "<small>Members were trained on, and controls were not. An effect of 0 is guessing, "
            "and 1 is perfect. The frequency narrows the hit rates, and not the tests.</small>"
        )
        self.view.value = (
            as_html(["Attack", "Access", *rates, "Effect", "p", "Outcome"], rows) + note
        )


def _heading(attack: Attack) -> str:
    return f"{text(attack.title)}<br><small>{text(attack.question)}</small>"


def _band(band: str) -> str:
    kind, _, size = band.partition("=")
    return _BANDS.get(kind, ANY).format(size)


def _by_size(band: str) -> tuple[str, int]:
    kind, _, size = band.partition("=")
    return kind, int(size.rstrip("+").split("-")[0])
