"""Page through the people at risk, and ask about one name."""

import ipywidgets as widgets
import pandas as pd

from entleak.auditing.evidence import people
from helpers.views.explorers.parts import (
    Explorer,
    Pager,
    as_html,
    marked,
    menu,
    on_change,
    row,
    text,
)

ANY = "any"


class PeopleExplorer(Explorer):
    def __init__(self, ranked: pd.DataFrame) -> None:
        self._ranked = ranked
        self.search = widgets.Text(
            description="Name", placeholder="Is this name exposed?", continuous_update=False
        )
        self.status = menu("Status", [ANY, *people.STATUSES])
        self.kind = menu("Type", [ANY, *sorted(set(ranked.type))])
        self.view, self.pager = widgets.HTML(), Pager(10, self._show)
        controls = [self.search, self.status, self.kind]
        super().__init__([row(*controls), self.pager, self.view])
        on_change(self._filter, *controls)
        self._filter()

    def _filter(self) -> None:
        asked = self.search.value.strip()
        self._listed = people.find(self._ranked, asked) if asked else self._ranked
        self._unknown = bool(asked) and self._listed.empty
        for column, chosen in [("status", self.status.value), ("type", self.kind.value)]:
            if chosen != ANY:
                self._listed = self._listed[self._listed[column] == chosen]
        self.pager.reset(len(self._listed))

    def _show(self) -> None:
        rows = [
            [
                f"{text(person['name'])}<br><small>{text(person.aliases)}</small>",
                text(person.type),
                f"{text(person.texts)}<br><small>{text(people.file_rows(person, 5))}</small>",
                marked(person.status, "exposed")
                + f"<br><small>{text(people.MEANINGS[person.status])}</small>",
                "<br>".join(map(text, people.evidence(person))),
            ]
            for _, person in self._listed.iloc[self.pager.rows].iterrows()
        ]
        header = ["Name and aliases", "Type", "Texts, and their rows", "Status", "Evidence"]
        self.view.value = text(people.UNKNOWN) if self._unknown else as_html(header, rows)
