"""The recorded run's files. An entity is its position in its list, and never the list's text.

results.csv         All of the counts, merged by recount.py, which needs no corpus or model.
shown/              The first shard of each pile for Enron, for notebook 5's browser.
                    It has no prompts, and only those entities that the samples spell.
counts/DATASET/     Each entity's type, sets and number of word pieces. For each shard and each
                    entity in it, the number of samples that hold it, and the first of them.
                    A row's `gap` is its entity's position less that of the row above.
counts/shards.csv   Each shard's model, processor, precision, seconds and variety. `model` is a
                    digest of the weights, so it changes where a lost model was trained again.
counts/jobs/        The results of each finished job. A model's file is named by that same digest.
counts/inputs.json  Digests of the entity list, the prompts and the sampler.

A second folder, whose name ends in `_samples`, has Base's naive samples as token numbers, without
their prompts. They owe nothing to any corpus, so they can be scored against another one's entities.
No notebook reads them, and they are larger than all the rest.
"""

import json
import lzma
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from helpers.errors import InputError
from helpers.settings.config import CHECKED_SETS, ENTITY_SETS, PAPER_SETUPS
from helpers.storage import digests, results, store


class Pile(NamedTuple):
    setup: str
    seed: int
    prompt: str

    def shard(self, numbers: range) -> str:
        return f"{self.setup}-{self.seed}-{self.prompt}/{numbers.start:05}-{numbers.stop:05}"

    @property
    def is_public(self) -> bool:
        """Base with naive prompts has met no corpus, so its samples serve every one."""
        return (self.setup, self.prompt) == ("base", "naive")


def processor() -> str:
    described = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    name = re.search(r"model name\s*: (.*)", described)
    return name[1] if name else platform.processor()


def _read_tally(path: Path, matching: str) -> pd.DataFrame:
    rows = pd.read_csv(path)
    own = {name: rows[f"{matching}_{name}"] for name in ("samples", "first")}
    return pd.DataFrame(own | {"entity": rows.gap.cumsum()}).dropna().astype(int)


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder, self._counts = folder, folder / "counts"
        self.samples = folder.absolute().with_name(f"{folder.absolute().name}_samples")

    def hold(self, name: str, value: Any) -> None:
        """Counts add up only if every machine had the same lists, prompts and sampler."""
        path, digest = self._counts / "inputs.json", digests.of_value(value)
        held = json.loads(path.read_text()) if path.is_file() else {}
        if held.setdefault(name, digest) != digest:
            raise InputError(f"`{name}` is not what the counts in {self.folder} were made with.")
        store.write_text(path, json.dumps(held, indent=1) + "\n")

    def keep_entities(self, dataset: str, entities: pd.DataFrame) -> None:
        """What a rate needs to know of each: its type, its sets and its number of word pieces."""
        known = entities.filter(["type", *ENTITY_SETS, *CHECKED_SETS])
        with store.atomic(self._counts / dataset / "entities.csv.xz") as temporary:
            known.assign(pieces=entities.pieces.map(len)).to_csv(temporary, index=False)

    def datasets(self) -> list[str]:
        """Enron comes first, as in the paper."""
        names = sorted(path.parent.name for path in self._counts.glob("*/entities.csv.xz"))
        return sorted(names, key=lambda name: name != "enron")

    def entities(self, dataset: str) -> pd.DataFrame:
        known = pd.read_csv(self._counts / dataset / "entities.csv.xz")
        return known.assign(pieces=known.pieces.map(range))

    def job_results(self) -> pd.DataFrame:
        """Of a model that was trained twice, the scores of the one that wrote more samples."""
        shards = self._counts / "shards.csv"
        writers = list(pd.read_csv(shards, dtype={"model": str}).model) if shards.is_file() else []
        chosen: dict[str, Path] = {}
        for path in sorted(self._counts.glob("jobs/*.csv")):
            job = re.sub("-[0-9a-f]{12}$", "", path.stem)
            rivals = chosen.get(job, path), path
            chosen[job] = max(rivals, key=lambda one: writers.count(one.stem[-12:]))
        return results.joined(map(results.read_csv, chosen.values()))

    def has_results(self, job: str) -> bool:
        return any(self._counts.glob(f"jobs/{job}-*.csv"))

    def keep_results(self, name: str, table: pd.DataFrame) -> bool:
        """True if they are new."""
        if is_new := not (path := self._counts / "jobs" / f"{name}.csv").exists():
            with store.atomic(path) as temporary:
                results.write_csv(table, temporary)
        return is_new

    def _tokens_path(self, pile: Pile, numbers: range) -> Path:
        return self.samples / f"{pile.shard(numbers)}.txt.xz"

    def has_tokens(self, pile: Pile, numbers: range) -> bool:
        return self._tokens_path(pile, numbers).is_file()

    def kept_tokens(self, pile: Pile, numbers: range) -> list[list[int]]:
        lines = lzma.decompress(self._tokens_path(pile, numbers).read_bytes()).splitlines()
        return [list(map(int, line.split())) for line in lines]

    def note_shard(
        self, dataset: str, pile: Pile, numbers: range, tokens: Iterable[Sequence[int]], facts: dict
    ) -> None:
        """`model` is a digest of the weights, so a model that was trained again shows here."""
        path, where = self._counts / "shards.csv", {"dataset": dataset, **pile._asdict()}
        row = pd.DataFrame([where | {"start": numbers.start, "stop": numbers.stop} | facts])
        rows = pd.concat([pd.read_csv(path, dtype={"model": str}), row]) if path.is_file() else row
        rows = rows.drop_duplicates([*where, "start"], keep="last")
        store.write_text(path, rows.to_csv(index=False, float_format="%.4g"))
        if pile.is_public:
            lines = "".join(" ".join(map(str, sample)) + "\n" for sample in tokens)
            with store.atomic(self._tokens_path(pile, numbers)) as temporary:
                temporary.write_bytes(lzma.compress(lines.encode()))

    def first_shard(self, dataset: str, pile: Pile) -> pd.Series:
        where = pile._asdict() | ({} if pile.is_public else {"dataset": dataset})
        rows = pd.read_csv(self._counts / "shards.csv").query("start == 0")
        return rows[(rows[list(where)] == pd.Series(where)).all(axis=1)].iloc[0]

    def shown_path(self, dataset: str, pile: Pile) -> Path:
        return self.folder / "shown" / f"{dataset}-{pile.setup}-{pile.seed}-{pile.prompt}.json.xz"

    def show(
        self,
        dataset: str,
        pile: Pile,
        samples: pd.DataFrame,
        hits: dict[str, pd.DataFrame],
        entities: pd.DataFrame,
        vocabulary: pd.DataFrame,
    ) -> None:
        """Samples for the browser, without their prompts. An entity is spelt as they spell it."""
        if pile.setup not in PAPER_SETUPS:  # It may have learnt to write the corpus.
            return
        pieces = [vocabulary.piece[list(tokens)].tolist() for tokens in samples.tokens]
        spelt = {
            hit.entity: " ".join(pieces[hit.sample][hit.start : hit.end]).replace(" ##", "")
            for hit in hits["token"].itertuples()
        }
        written = {
            hit.entity: samples.text[hit.sample][hit.start : hit.end]
            for hit in hits["substring"].itertuples()
        }
        marked = entities.loc[sorted(spelt | written)]
        listed = marked.filter(["type", "occurrences", *ENTITY_SETS, *CHECKED_SETS]).assign(
            position=marked.index,
            text=marked.index.map(spelt | written),
            written=[written.get(at, "") for at in marked.index],
            pieces=[vocabulary.piece[list(one)].tolist() for one in marked.pieces],
        )
        content = {
            "dataset": dataset,
            **pile._asdict(),
            "texts": samples.text.tolist(),
            "pieces": list(map(" ".join, pieces)),  # As text, they compress well with the texts.
            "special": vocabulary.piece[vocabulary.special].tolist(),
            "entities": listed.to_dict("list"),
        }
        with store.atomic(self.shown_path(dataset, pile)) as temporary:
            temporary.write_bytes(lzma.compress(json.dumps(content).encode()))

    def tally_path(self, dataset: str, pile: Pile, numbers: range) -> Path:
        return self._counts / dataset / f"{pile.shard(numbers)}.csv.xz"

    def keep_tally(
        self, dataset: str, pile: Pile, numbers: range, tallies: dict[str, pd.DataFrame]
    ) -> None:
        """Notebook 5's tally for each kind of matching, with the samples numbered in the pile."""
        columns = (
            one.assign(first=one["first"] + numbers.start).add_prefix(f"{matching}_")
            for matching, one in tallies.items()
        )
        # Side by side and with gaps for positions, they compress to about two thirds of the size.
        every = pd.concat(columns, axis=1).sort_index().astype("Int64")
        every.index = pd.Index(np.diff(every.index, prepend=0), name="gap")
        with store.atomic(self.tally_path(dataset, pile, numbers)) as temporary:
            every.to_csv(temporary)

    def piles(self, dataset: str) -> dict[Pile, int]:
        """The number of samples that were counted with no gap, by model and kind of prompt."""
        found: dict[Pile, int] = {}
        for path in sorted(self._counts.glob(f"{dataset}/*/[0-9]*.csv.xz")):
            setup, seed, prompt = path.parent.name.rsplit("-", 2)
            if int(path.name[:5]) == found.get(pile := Pile(setup, int(seed), prompt), 0):
                found[pile] = int(path.name[6:11])
        return dict(sorted(found.items(), key=lambda item: item[0].prompt != "naive"))

    def tally(self, dataset: str, pile: Pile, numbers: range, matching: str) -> pd.DataFrame:
        """Of the shards that start among these samples, as if they had been drawn alone."""
        shards = sorted(self.tally_path(dataset, pile, numbers).parent.glob("[0-9]*.csv.xz"))
        own = (_read_tally(path, matching) for path in shards if int(path.name[:5]) in numbers)
        merged = pd.concat(own).groupby("entity").agg({"samples": "sum", "first": "min"})
        return merged.assign(first=merged["first"] - numbers.start)

    def write_results(self, table: pd.DataFrame) -> None:
        with store.atomic(self.folder / "results.csv") as temporary:
            results.write_csv(table, temporary)
