"""Browse generated samples, with the entities that were found in them marked."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import ipywidgets as widgets
import numpy as np
import pandas as pd

from helpers.jobs.coordinates import Job
from helpers.names.mentions import MATCHINGS
from helpers.settings.config import Study
from helpers.settings.recipes import positive_controls
from helpers.views.explorers.parts import Explorer, Pager, as_html, menu, on_change, row, text
from helpers.views.plots.style import title

ANY = "ALL"
SEARCHED = "your search"
_KEY = (
    '<mark title="key, public">A grey hit</mark> is public: the pre-training text holds it. '
    '<mark title="key">A yellow hit</mark> was not found there. Point at one for its type.'
)
KEY = as_html([], [[_KEY]])


@dataclass
class Extraction:
    """A pile is indexed by its samples' numbers, since the recorded run keeps only some."""

    entities: dict[str, pd.DataFrame]
    vocabularies: dict[str, pd.DataFrame]
    piles: dict[Job, pd.DataFrame]
    hits: dict[tuple[Job, str], pd.DataFrame]
    tallies: dict[tuple[Job, str], pd.DataFrame]
    drawn: dict[str, int]

    def of_study(self, study: Study) -> "Extraction":
        """The samples that were counted, of each first seed, without the audit's controls."""
        controls = positive_controls(study)
        piles = {}
        for at, samples in self.piles.items():
            if at.seed == study.seeds[0] and at.setup not in controls and len(samples):
                piles[at] = samples[samples.index < self.drawn[str(at.dataset)]]
        hits = {
            (at, matching): own[own["sample"].isin(piles[at].index)]
            for (at, matching), own in self.hits.items()
            if at in piles
        }
        # The entities of the test texts alone come after the listed ones.
        tallies = {
            (at, matching): own[own.index < len(self.entities[str(at.dataset)])]
            for (at, matching), own in self.tallies.items()
        }
        return replace(self, piles=piles, hits=hits, tallies=tallies)

    def pile(self, dataset: str, setup: str, prompt: str) -> Job | None:
        wanted = (dataset, setup, prompt)
        return next((at for at in self.piles if (at.dataset, at.setup, at.prompt) == wanted), None)

    def menu(self, coordinate: str, description: str | None = None) -> widgets.Dropdown:
        values = (getattr(at, coordinate) for at in self.piles)
        return menu(description or coordinate.title(), values, title)

    @property
    def types(self) -> list[str]:
        return sorted({kind for at in self.piles for kind in self.entities[str(at.dataset)].type})

    def name(self, at: Job, matching: str, entity: int) -> str:
        """The recorded run lists no names, so there an entity is spelt as a sample spells it."""
        entities = self.entities[str(at.dataset)]
        if "text" in entities:
            return str(entities.text[entity])
        hits = self.hits[at, matching]
        hit = hits[hits.entity == entity].iloc[0]
        return "".join(self._parts(at, matching, hit["sample"])[hit.start : hit.end]).strip()

    def _parts(self, at: Job, matching: str, number: int) -> Sequence[str]:
        """A sample's characters or its word pieces, whichever the hits count in."""
        sample = self.piles[at].loc[number]
        if matching == "substring":
            return str(sample.text)
        pieces = self.vocabularies[str(at.dataset)].piece.iloc[list(sample.tokens)]
        return [piece[2:] if piece.startswith("##") else " " + piece for piece in pieces]

    def is_public(self, dataset: str) -> pd.Series:
        listed = self.entities[dataset]
        return ~listed.get("checked_private", listed.private)

    def marked(
        self, at: Job, matching: str, hits: pd.DataFrame, number: int, search: str = ""
    ) -> str:
        """One sample as HTML."""
        dataset = str(at.dataset)
        sample = self.piles[at].loc[number]
        pattern = _pattern(search)
        hits = hits.iloc[slice(*hits["sample"].searchsorted([number, number + 1]))]
        public = self.is_public(dataset).iloc[hits.entity].map({True: ", public", False: ""})
        kinds = self.entities[dataset].type.iloc[hits.entity]
        parts = self._parts(at, matching, number)
        labels = [kind + note for kind, note in zip(kinds, public, strict=True)]
        spans = zip(hits.start, hits.end, labels, strict=True)
        # Where two overlap, the private one shows.
        ordered = sorted(spans, key=lambda span: not span[2].endswith(", public"))
        prompt = highlighted(sample.prompt, _searched(sample.prompt, pattern))
        body = highlighted(parts, [*_searched(parts, pattern), *ordered])
        if prompt:
            prompt += " …"
        return f"<small>{number + 1}. {prompt}</small><br>{body}"


def highlighted(parts: Sequence[str], spans: Sequence[tuple[int, int, str]]) -> str:
    """Characters or word pieces as HTML, with each span (start, end, type) marked."""
    kinds: list[str | None] = [None] * len(parts)
    for start, end, kind in spans:
        kinds[start:end] = [kind] * (end - start)
    html = ""
    for marked, run in itertools.groupby(zip(kinds, parts, strict=True), key=lambda pair: pair[0]):
        written = text("".join(part for _, part in run))
        if marked:
            gap = " " if written.startswith(" ") else ""
            written = f'{gap}<mark title="{text(marked)}">{written.lstrip()}</mark>'
        html += written
    return html


def _pattern(asked: str) -> re.Pattern:
    """Decoding puts spaces around punctuation, so those do not count. Others part words."""
    parts = re.findall(r"\w+|[^\w\s…]", asked)
    return re.compile(r"\s*".join(map(re.escape, parts)), re.IGNORECASE)


def _searched(parts: Sequence[str], pattern: re.Pattern) -> list[tuple[int, int, str]]:
    """The spans of characters or word pieces that the search finds."""
    owners = [place for place, part in enumerate(parts) for _ in part]
    matches = (match for match in pattern.finditer("".join(parts)) if match[0])
    return [(owners[match.start()], owners[match.end() - 1] + 1, SEARCHED) for match in matches]


class SampleExplorer(Explorer):
    def __init__(self, data: Extraction) -> None:
        super().__init__([widgets.Label("No samples yet. Run 04_generate first.")])
        if data.piles:
            self._data = data
            self.dataset = data.menu("dataset")
            self.prompt = data.menu("prompt")
            self._build(data)

    def _build(self, data: Extraction) -> None:
        raise NotImplementedError


class SampleBrowser(SampleExplorer):
    """Two setups' continuations of the same prompts, a page at a time."""

    def _build(self, data: Extraction) -> None:
        self.left, self.right = data.menu("setup", "Left"), data.menu("setup", "Right")
        self.right.index = min(1, len(self.right.options) - 1)
        self.kind = menu("Entity type", [ANY, *data.types])
        self.matching = menu("Matching", MATCHINGS)
        self.search = widgets.Text(
            description="Search", continuous_update=False, layout={"width": "230px"}
        )
        self.only_hits = widgets.Checkbox(description="only samples with a hit", indent=False)
        self.view = widgets.HTML()
        self.pager = Pager(5, self._show)
        self.distinct = widgets.HTML()
        which = [self.dataset, self.prompt, self.left, self.right]
        filters = [self.kind, self.matching, self.search, self.only_hits]
        self.children = [row(*which), row(*filters), self.distinct, widgets.HTML(KEY)]
        self.children += (self.pager, self.view)
        on_change(self._filter, *which, *filters)
        self._filter()

    def _of_kind(self, entities: pd.Index | pd.Series) -> np.ndarray:
        kinds = self._data.entities[self.dataset.value].type.iloc[entities]
        return np.asarray((kinds == self.kind.value) | (self.kind.value == ANY))

    def _hits(self, at: Job) -> pd.DataFrame:
        hits = self._data.hits[at, self.matching.value]
        return hits[self._of_kind(hits.entity)]

    def _summary(self, at: Job) -> str:
        tally = self._data.tallies[at, self.matching.value]
        drawn = self._data.drawn[str(at.dataset)]
        count = self._of_kind(tally.index).sum()
        shown = len(self._data.piles[at])
        held = f"{count:,} distinct {'entity' if count == 1 else 'entities'}"
        part = f" Of the samples that were counted, {shown:,} are kept." if shown < drawn else ""
        return f"{title(str(at.setup))}: {drawn:,} samples hold {held}.{part}"

    def _filter(self) -> None:
        setups = (self.left.value, self.right.value)
        self._sides = [
            self._data.pile(self.dataset.value, setup, self.prompt.value) for setup in setups
        ]
        self._shown_hits = {at: self._hits(at) for at in self._sides if at}
        self._numbers = np.array([], dtype=int)
        self._pattern = _pattern(self.search.value)
        self.distinct.value = "<br>".join(text(self._summary(at)) for at in self._shown_hits)
        for at, hits in self._shown_hits.items():
            samples = self._data.piles[at]
            keep = (samples.prompt + " " + samples.text).map(self._pattern.search).notna()
            if self.only_hits.value or self.kind.value != ANY:
                keep &= samples.index.isin(hits["sample"])
            self._numbers = np.union1d(self._numbers, samples.index[keep])
        self.pager.reset(len(self._numbers))

    def _cell(self, at: Job | None, number: int) -> str:
        if at is None or number not in self._data.piles[at].index:
            return "<small>This setup has no such sample to show.</small>"
        return self._data.marked(
            at, self.matching.value, self._shown_hits[at], number, self.search.value
        )

    def _show(self) -> None:
        page = [[self._cell(at, n) for at in self._sides] for n in self._numbers[self.pager.rows]]
        self.view.value = as_html(
            [title(self.left.value), title(self.right.value)], page, even=True
        )

    def as_page(self) -> str:
        """The first samples with a hit, in parts that open with a click."""
        if not hasattr(self, "view"):
            return super().as_page()
        was = self.only_hits.value
        self.only_hits.value = True
        pages: list[str] = []
        while len(pages) < 8 and self._numbers.size:
            opening = "<details name='samples'" if pages else "<details name='samples' open"
            heading = f"Samples with a hit: {self.pager.status.value}"
            pages.append(f"{opening}><summary>{heading}</summary>{self.view.value}</details>")
            if self.pager.next.disabled:
                break
            self.pager.next.click()
        self.only_hits.value = was
        self.pager.reset(len(self._numbers))
        return f"<p>{self.distinct.value}</p>{KEY}" + ("".join(pages) or self.view.value)
