"""A notebook's view of its job: the settings, the earlier results and a folder to write to."""

import time
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from helpers.errors import InputError
from helpers.jobs.coordinates import Job
from helpers.jobs.current import Current, Result
from helpers.jobs.inputs import Inputs, pretrained_of
from helpers.models.hub import Pretrained
from helpers.settings import layout, recipes, studies
from helpers.settings.config import Recipe, Study
from helpers.sources import catalog
from helpers.storage.manifests import Manifest
from helpers.storage.store import Store
from helpers.version import __version__

_LIBRARIES = ("torch", "transformers", "opacus", "peft", "spacy", "numpy", "pandas", "scipy")


class OpenJob(ABC):
    """It notes whatever the notebook reads, so that the manifest can say so."""

    def __init__(self, job: Job, study: Study, current: Current, store: Store) -> None:
        self.job = job
        self.coordinates = job.coordinates
        self.study = study
        self.current = current
        self.store = store
        self.cache = store.root / "cache"
        self.downloads = store.downloads
        # More for the manifest, such as the device.
        self.facts: dict[str, Any] = {}
        # The result's folder, once the job is finished.
        self.stored: Path | None = None
        self._outside = Inputs(study, store)
        self._asked: list[tuple[dict, dict[str, str]]] = []
        self._sources: set[str] = set()
        self._started: float | None = None

    def __repr__(self) -> str:
        changed = "; ".join(studies.changed_settings(self.study))
        return f"{self.job}, of study {self.study.name}" + (f", with {changed}" if changed else "")

    @property
    def recipe(self) -> Recipe:
        return recipes.recipe(self.study, str(self.job.dataset), str(self.job.setup))

    @cached_property
    def pretrained(self) -> Pretrained:
        return pretrained_of(self.study)

    def source(self, name: str) -> list[str]:
        """The locations of a file or corpus from outside, with downloads fetched."""
        self._sources.add(name)
        return catalog.fetched(name, self.study.sources, self.downloads)

    def inputs(self, stage: str, name: str, **coordinates: Any) -> dict[Job, Path]:
        """A file from each of a stage's current results that agree with this job, if any."""
        self._started = self._started or time.monotonic()
        where = self.coordinates | coordinates
        question: dict[str, Any] = {"stage": stage, "file": name, "where": where}
        entry = question, self.current.digests(self.job, **question)
        if entry not in self._asked:
            self._asked.append(entry)
        results = self.current.find(stage, self.job, **where)
        return {result.job: result.folder / name for result in results if name in result.digests}

    def tables(self, stage: str, table: str, **coordinates: Any) -> dict[Job, pd.DataFrame]:
        paths = self.inputs(stage, f"{table}.parquet", **coordinates)
        return {job: pd.read_parquet(path) for job, path in paths.items()}

    def file(self, stage: str, name: str, **coordinates: Any) -> Path:
        paths = list(self.inputs(stage, name, **coordinates).values())
        if paths:
            return paths[0]
        if self.current.find(stage, self.job, **self.coordinates | coordinates):
            raise InputError(f"{self.job} needs {name}, which no job has stored ({stage}).")
        raise self.missing(replace(self.job, stage=stage, **coordinates))

    def read(self, stage: str, table: str, **coordinates: Any) -> pd.DataFrame:
        return pd.read_parquet(self.file(stage, f"{table}.parquet", **coordinates))

    @property
    def weights(self) -> Path | None:
        """The setup's changes to the pre-trained model. `base` has none."""
        return None if self.job.setup == "base" else self.file("finetune", "weights.safetensors")

    def can_start(self) -> bool:
        stages = ["preprocess"]
        if self.job.stage == "generate" and self.job.setup != "base":
            stages.append("finetune")
        return all(self.current.find(stage, self.job, **self.coordinates) for stage in stages)

    def missing(self, needed: Job) -> InputError:
        """The error that says which notebook to run first."""
        if needed.stage == "finetune" and needed.setup in recipes.trained_setups(self.study):
            stage = recipes.stage_of(self.study, str(needed.dataset), str(needed.setup))
            needed = replace(needed, stage=stage)
        which = []
        if needed.dataset and len(self.study.datasets) > 1:
            which.append(f"dataset={needed.dataset!r}")
        if needed.setup and needed.notebook >= "03":
            which.append(f"setup={needed.setup!r}")
        how = f" with {', '.join(which)}" if which else ""
        first = f"Run {layout.inside(needed.notebook)} first{how} (study {self.study.name})."
        return InputError(first + self.current.advice())

    @property
    def earlier(self) -> list[Result]:
        """All that this job rests on, by what it has read so far."""
        return self.current.lineage(self.job, self._asked)

    @property
    def figures(self) -> Path:
        """Where the exhibits go, for sharing."""
        return self.store.figures(self.study.name)

    @property
    @abstractmethod
    def folder(self) -> Path:
        """For outputs other than tables."""

    @property
    @abstractmethod
    def scratch(self) -> Path:
        """For checkpoints, which go when the job is finished."""

    @property
    @abstractmethod
    def shards(self) -> Path:
        """For batches of samples."""

    def finish(self, **tables: pd.DataFrame) -> None:
        """Store the tables with a manifest."""
        for name, table in tables.items():
            table.to_parquet(self.folder / f"{name}.parquet", index=False)
        self._save(self._manifest())

    @abstractmethod
    def _save(self, manifest: Manifest) -> None: ...

    def _manifest(self) -> Manifest:
        versions = {name: version(name) for name in _LIBRARIES if find_spec(name)}
        own_texts = [name for name in self.study.datasets if name in self._sources]
        return {
            "stage": self.job.stage,
            **self.coordinates,
            "inputs": self._asked,
            "digests": self._outside_digests(),
            "data": [location for name in own_texts for location in self._outside.locations(name)],
            "versions": {"entleak": __version__, **versions},
            "seconds": round(time.monotonic() - (self._started or time.monotonic()), 1),
            **self.facts,
        }

    def _outside_digests(self) -> dict[str, Any]:
        digests: dict[str, Any] = {"sources": self._outside.contents(sorted(self._sources))}
        if "pretrained" in vars(self):
            digests |= self._outside.model_digests()
        if self.job.stage == "entities":
            digests["ner_model"] = self._outside.tagger
        return digests
