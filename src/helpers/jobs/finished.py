"""`helpers.load`: a study's latest run as tables."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from helpers.errors import InputError
from helpers.jobs.current import Current
from helpers.settings.config import ENTITY_SETS
from helpers.storage import results
from helpers.storage.store import Store


@dataclass(frozen=True)
class Run:
    """All but `results` hold names and texts from the data."""

    texts: pd.DataFrame
    entities: pd.DataFrame
    samples: pd.DataFrame
    results: pd.DataFrame
    _hits: pd.DataFrame | None = field(default=None, repr=False)

    @property
    def hits(self) -> pd.DataFrame:
        """A row for each place where a sample holds an entity, by each kind of matching."""
        if self._hits is None:
            raise InputError("An earlier release stored this run without its hits. Run it again.")
        return self._hits


def load(study: str, out: str | os.PathLike = ".") -> Run:
    """The latest run of that study. Raises `InputError` if it is unfinished or out of date."""
    current = Current.of(study, Store(Path(out)))
    numbers = results.read_csv(current.one("figures").folder / "results.csv")
    texts = _table(current, "preprocess", "texts")
    entities = _table(current, "entities", "entities")
    samples = _table(current, "generate", "samples")
    if len(samples):
        samples["sample"] = samples.groupby(["dataset", "setup", "seed", "prompt_kind"]).cumcount()
    path = current.one("evaluate").folder / "hits.parquet"
    hits = _named(pd.read_parquet(path), entities) if path.is_file() else None
    return Run(texts, entities, samples, numbers, hits)


def _table(current: Current, stage: str, name: str) -> pd.DataFrame:
    parts = []
    for result in current.find(stage):
        coordinates = result.job.coordinates
        if "prompt" in coordinates:  # A sample's own `prompt` is its text.
            coordinates["prompt_kind"] = coordinates.pop("prompt")
        parts.append(pd.read_parquet(result.folder / f"{name}.parquet").assign(**coordinates))
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


def _named(hits: pd.DataFrame, entities: pd.DataFrame) -> pd.DataFrame:
    """The stored hits know an entity by its position in its dataset's list."""
    columns = ["dataset", "setup", "seed", "prompt", "sample", "matching", "entity", "start", "end"]
    listed = entities.assign(entity=entities.groupby("dataset").cumcount())
    known = listed.set_index(["dataset", "entity"]).filter(["text", "type", *ENTITY_SETS])
    hits = hits.reindex(columns=columns).astype({"dataset": "str", "seed": "Int64"})
    return hits.join(known, on=["dataset", "entity"]).rename(columns={"prompt": "prompt_kind"})
