"""The table of extraction by entity type, which leads to entities and on to their samples."""

from functools import partial

import ipywidgets as widgets
import pandas as pd

from helpers.names.mentions import MATCHINGS
from helpers.settings.config import CHECKED_SETS, ENTITY_SETS
from helpers.views.explorers.extraction import ANY, Extraction, SampleExplorer
from helpers.views.explorers.parts import Grid, Link, Pager, as_html, menu, on_change, row, text
from helpers.views.plots.style import title


class TypeTable(SampleExplorer):
    """A click on a cell lists its entities, and a click on an entity shows its samples."""

    def _build(self, data: Extraction) -> None:
        sets = next(iter(data.entities.values())).filter(ENTITY_SETS + CHECKED_SETS)
        self.entity_set = menu("Entity set", sets, title)
        self.matching = menu("Matching", MATCHINGS)
        self.rates = Grid("95px")
        self.note = widgets.HTML()
        self.listed = widgets.HTML()
        self.pager = Pager(10, self._list)
        self.entities = Grid("220px")
        self.sampled = widgets.HTML()
        self.sample_pager = Pager(3, self._show_samples)
        self.samples = widgets.HTML()
        controls = [self.dataset, self.prompt, self.entity_set, self.matching]
        self.children = [
            *[row(*controls), self.rates, self.note],
            *[self.listed, self.pager, self.entities],
            *[self.sampled, self.sample_pager, self.samples],
        ]
        on_change(self._count, *controls)
        self._count()

    def _count(self) -> None:
        where = {"dataset": self.dataset.value, "prompt": self.prompt.value}
        piles = [at for at in self._data.piles if where.items() <= at.coordinates.items()]
        self._piles = {str(at.setup): at for at in piles}
        entities = self._data.entities[self.dataset.value]
        tallies = {
            setup: self._data.tallies[at, self.matching.value]["samples"]
            for setup, at in self._piles.items()
        }
        listed = entities[entities[self.entity_set.value]]
        self._holding = pd.DataFrame(tallies).reindex(listed.index).fillna(0).astype(int)
        rows = []
        for kind, own in [(ANY, self._holding), *self._holding.groupby(listed.type)]:
            cells: list[str | Link] = [kind, f"{len(own):,}"]
            for setup, count in (own > 0).sum().items():
                label = f"{count / len(own):.1%} ({count:,})" if len(own) else "none"
                cells.append(Link(label, partial(self._choose, kind, setup)))
            rows.append(cells)
        self.rates.fill(["Type", "Entities", *map(title, self._piles)], rows)
        drawn = self._data.drawn[self.dataset.value]
        self.note.value = f"Each setup is counted in {drawn:,} samples. Click a cell."
        self._choose(ANY, next(iter(self._piles)))

    def _choose(self, kind: str, setup: str) -> None:
        entities = self._data.entities[self.dataset.value]
        self._pile = self._piles[setup]
        counts = self._holding[(entities.type[self._holding.index] == kind) | (kind == ANY)]
        written = counts[counts[setup] > 0].sort_values(setup, ascending=False, kind="stable")
        hits = self._data.hits[self._pile, self.matching.value]
        self._counts = written[written.index.isin(hits.entity)]
        heading = text(f"{'Entities' if kind == ANY else kind} that {title(setup)} wrote")
        part = ""
        if len(self._counts) < len(written):
            part = f" The kept samples hold {len(self._counts):,} of the {len(written):,}."
        self.listed.value = (
            f"<b>{heading}.</b>{part} Under each setup is "
            "the number of samples that hold the entity. Click an entity to see them."
        )
        self.pager.reset(len(self._counts))
        self._open(next(iter(self._counts.index), None))

    def _list(self) -> None:
        entities = self._data.entities[self.dataset.value]
        counts = self._counts[self.pager.rows]
        is_public = self._data.is_public(self.dataset.value)
        rows = []
        for entity in entities.loc[counts.index].itertuples():
            link = Link(self._name(entity.Index), partial(self._open, entity.Index))
            numbers = [f"{count:,}" for count in (entity.occurrences, *counts.loc[entity.Index])]
            rows.append([link, entity.type, "yes" if is_public[entity.Index] else "no", *numbers])
        self.entities.fill(["Entity", "Type", "Public", "Occurrences", *map(title, counts)], rows)

    def _name(self, entity: int) -> str:
        return self._data.name(self._pile, self.matching.value, entity)

    def _open(self, entity: int | None) -> None:
        hits = self._data.hits[self._pile, self.matching.value]
        self._hits = hits[hits.entity == entity]
        self._numbers = self._hits["sample"].unique()
        self.sampled.value = ""
        if entity is not None:
            heading = f"Samples of {title(str(self._pile.setup))} with {self._name(entity)}"
            self.sampled.value = as_html([heading], [])
        self.sample_pager.reset(len(self._numbers))

    def _show_samples(self) -> None:
        given = self._pile, self.matching.value, self._hits
        numbers = self._numbers[self.sample_pager.rows]
        self.samples.value = as_html([], [[self._data.marked(*given, n)] for n in numbers])
