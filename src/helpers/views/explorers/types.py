"""The table of extraction by entity type, which leads to entities and on to their samples."""

from functools import partial

import ipywidgets as widgets
import pandas as pd

from helpers.settings.config import CHECKED_SETS, ENTITY_SETS
from helpers.storage.results import select
from helpers.views.explorers.extraction import ANY, MATCHINGS, Extraction, SampleExplorer
from helpers.views.explorers.parts import Grid, Link, Pager, as_html, menu, on_change, row, text
from helpers.views.plots.style import title


class TypeTable(SampleExplorer):
    """A click on a cell lists its entities, and a click on an entity shows its samples."""

    def _build(self, data: Extraction) -> None:
        sets = next(iter(data.entities.values())).filter(ENTITY_SETS + CHECKED_SETS)
        self.entity_set, self.matching = (
            menu("Entity set", sets, title),
            menu("Matching", MATCHINGS),
        )
        self.rates, self.entities, self.samples = Grid("95px"), Grid("220px"), widgets.HTML()
        self.note, self.listed, self.sampled = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self.pager, self.sample_pager = Pager(10, self._list), Pager(3, self._show_samples)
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
        how = {"entity_set": self.entity_set.value, "matching": self.matching.value}
        drawn = {setup: self._data.drawn(at) for setup, at in self._piles.items()}
        fewest, columns = min(drawn.values()), {}
        for setup, at in self._piles.items():
            results, own = self._data.results, at.coordinates | how
            whole = f"{title(setup)} in {drawn[setup]:,}" if drawn[setup] > fewest else title(setup)
            columns[whole] = select(results, "extraction", **own)
            # More samples find more, so only this column can be compared with the other setups.
            if len(first := select(results, "extraction_in_first", group=str(fewest), **own)):
                columns[f"{title(setup)} in {fewest:,}"] = first

        def cell(rate: pd.Series) -> Link:
            choose = partial(self._choose, rate.entity_type, rate.setup)
            return Link(f"{rate.value:.1%} ({rate.hits:,})", choose)

        by_type = pd.concat(columns.values()).dropna(subset="value")
        self.rates.fill(
            ["Type", "Entities", *columns],
            [
                [kind, f"{rates.total.iloc[0]:,}", *(cell(one) for _, one in rates.iterrows())]
                for kind, rates in by_type.groupby("entity_type", sort=False)
            ],
        )
        counts = ", ".join(f"{count:,} of {title(setup)}" for setup, count in drawn.items())
        caution = " Compare setups only in the same number." * (max(drawn.values()) > fewest)
        self.note.value = text(f"Samples counted: {counts}.{caution} Click a cell.")
        self._choose(ANY, next(iter(self._piles)))

    def _choose(self, kind: str, setup: str) -> None:
        entities, self._pile = self._data.entities[self.dataset.value], self._piles[setup]
        wanted = entities[self.entity_set.value] & ((entities.type == kind) | (kind == ANY))
        holding = {
            name: self._data.hits[at, self.matching.value].groupby("entity")["sample"].nunique()
            for name, at in self._piles.items()
        }
        counts = pd.DataFrame(holding).reindex(entities.index[wanted]).fillna(0).astype(int)
        self._counts = counts[counts[setup] > 0].sort_values(setup, ascending=False, kind="stable")
        shown, which = len(self._data.piles[self._pile]), "Entities" if kind == ANY else kind
        heading = text(f"{which} that {title(setup)} wrote")
        part = f" This list comes from the {shown:,} samples that can be shown, and no others."
        is_part = any(
            len(self._data.piles[at]) < self._data.drawn(at) for at in self._piles.values()
        )
        self.listed.value = (
            f"<b>{heading}.</b>{part * is_part} Under each setup is "
            "the number of samples that hold the entity. Click an entity to see them."
        )
        self.pager.reset(len(self._counts))
        self._open(next(iter(self._counts.index), None))

    def _list(self) -> None:
        entities, counts = self._data.entities[self.dataset.value], self._counts[self.pager.rows]
        rows = [
            [Link(one.text, partial(self._open, one.Index)), one.type, "yes" if public else "no"]
            + [f"{number:,}" for number in (one.occurrences, *counts.loc[one.Index])]
            for one, public in zip(
                entities.loc[counts.index].itertuples(),
                self._data.is_public(self.dataset.value)[counts.index],
                strict=True,
            )
        ]
        self.entities.fill(["Entity", "Type", "Public", "In training", *map(title, counts)], rows)

    def _open(self, entity: int | None) -> None:
        hits = self._data.hits[self._pile, self.matching.value]
        self._hits = hits[hits.entity == entity]
        self._numbers, self.sampled.value = self._hits["sample"].unique(), ""
        if entity is not None:
            name = self._data.entities[self.dataset.value].text[entity]
            self.sampled.value = as_html(
                [f"Samples of {title(str(self._pile.setup))} with {name}"], []
            )
        self.sample_pager.reset(len(self._numbers))

    def _show_samples(self) -> None:
        given = self._pile, self.matching.value, self._hits
        numbers = self._numbers[self.sample_pager.rows]
        self.samples.value = as_html([], [[self._data.marked(*given, n)] for n in numbers])
