"""A notebook's view of its job: settings, inputs, and a folder for its outputs."""

import os
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from helpers import __version__, hub, layout, store, studies
from helpers.config import Recipe
from helpers.errors import AlreadyDone, InputError
from helpers.plan import MODELS, SUMMARIES, Job, Plan
from helpers.progress import SKIP_FINISHED
from helpers.sources import catalog
from helpers.store import Store

Stages = str | tuple[str, ...]
_LIBRARIES = ("torch", "transformers", "opacus", "peft", "spacy", "numpy", "pandas", "scipy")
# A kernel works on one job at a time, so opening one gives up the last.
_held: list[FileLock] = []


def open_job(stage: str, study: str, out: str | None = None, **coordinates: Any) -> "OpenJob":
    """Start the job that a notebook's parameters name. An empty coordinate is the study's first."""
    folder = layout.working_folder()
    plan = Plan(studies.load_study(str(study), folder=folder), Store(folder / str(out or "")))
    asked = {key: str(value) for key, value in coordinates.items() if value is not None}
    jobs = [job for job in plan.jobs if job.stage == stage]
    for key, value in asked.items():
        known = dict.fromkeys(str(getattr(job, key)) for job in jobs)
        jobs = [job for job in jobs if str(getattr(job, key)) == value]
        if known and not jobs:
            raise InputError(f"`{key}` is `{value}`; here it can be: {', '.join(known)}.")
    if not jobs:
        raise InputError(f"Study `{plan.study.name}` skips this notebook. Go on to the next one.")
    return OpenJob(plan, jobs[0])


class OpenJob:
    def __init__(self, plan: Plan, job: Job) -> None:
        self.plan, self.job, self.study = plan, job, plan.study
        self.facts: dict[str, Any] = {}
        self._started = time.monotonic()
        self._check_inputs()
        plan.store.create()
        if not plan.store.home(self.study.name).exists():
            studies.remember(self.study, plan.store)
        if plan.needs[job].uses_model:
            self.pretrained = hub.pretrained(self.study.model, plan.own_tokenizer)
        destination = plan.folder(job)
        assert destination is not None
        self._destination = destination
        self._lock()
        self.folder = store.partial(destination)
        self.scratch = self.folder / "scratch"
        self.scratch.mkdir(parents=True, exist_ok=True)
        store.discard_outputs(self.folder)
        self.cache, self.downloads = plan.store.root / "cache", plan.store.downloads

    def _check_inputs(self) -> None:
        missing = self.plan.missing_inputs(self.job)
        optional = [*MODELS, "generate", "controls", "probe"]
        optional += ["verdict"] * (self.job.stage == "figures")
        for job in missing:
            if self.job.stage not in SUMMARIES or job.stage not in optional:
                values = ", ".join(f"{k}={v!r}" for k, v in job.coordinates.items())
                where = f" with {values}" if values else ""
                raise InputError(
                    f"Run {job.notebook}.ipynb first{where} (study {self.study.name})."
                )
        if missing:
            notebooks = ", ".join(dict.fromkeys(job.notebook for job in missing))
            print(f"Going on without {len(missing)} unfinished jobs of {notebooks}.")

    def _lock(self) -> None:
        while _held:
            _held.pop().release()
        lock = store.lock(self._destination)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print("Another run is working on this job. Waiting for it.")
            lock.acquire()
        if os.environ.get(SKIP_FINISHED) and store.whole_manifest(self._destination):
            lock.release()
            raise AlreadyDone
        _held.append(lock)

    def __repr__(self) -> str:
        return f"{self.job}, of study {self.study.name}"

    @property
    def coordinates(self) -> dict[str, Any]:
        return self.job.coordinates

    @property
    def recipe(self) -> Recipe:
        return studies.recipe(self.study, self.coordinates["dataset"], self.coordinates["setup"])

    @property
    def weights(self) -> Path | None:
        """The setup's changes to the pre-trained model. None for `base`."""
        return self.input(MODELS, "weights.safetensors")

    def provenance(self) -> dict[str, Any]:
        """What someone needs in order to repeat the study, and nothing from the data."""
        manifests = [found[1] for job in self.plan.jobs if (found := self.plan.finished(job))]
        return {
            "digests": self.plan.input_digests(),
            "settings": self.study.shareable_settings(),
            "versions": {k: v for one in manifests for k, v in one["versions"].items()},
            "devices": sorted(
                {f"{m['device']}, {m['precision']}" for m in manifests if "device" in m}
            ),
        }

    def source(self, name: str) -> list[str]:
        """The locations of a source, with downloads fetched."""
        return catalog.fetched(name, self.study.sources, self.plan.store.downloads)

    def inputs(self, stage: Stages, name: str, **coordinates: Any) -> dict[Job, Path]:
        """A file from each finished job that this one reads. Only what its key covers is given."""
        return {
            job: found[0] / name
            for job, names in self.plan.needs[self.job].files.items()
            if job.stage in ([stage] if isinstance(stage, str) else stage)
            and name in names
            and coordinates.items() <= job.coordinates.items()
            and (found := self.plan.finished(job))
        }

    def input(self, stage: Stages, name: str, **coordinates: Any) -> Path | None:
        return next(iter(self.inputs(stage, name, **coordinates).values()), None)

    def read(self, stage: Stages, table: str, **coordinates: Any) -> pd.DataFrame | None:
        path = self.input(stage, f"{table}.parquet", **coordinates)
        return None if path is None else pd.read_parquet(path)

    def finish(self, **tables: pd.DataFrame) -> None:
        """Store the tables, and mark the job as done."""
        if not self.folder.exists():
            raise InputError(
                "This job is already stored. To redo it, run the notebook from the top."
            )
        for name, table in tables.items():
            table.to_parquet(self.folder / f"{name}.parquet", index=False)
        libraries = {name: version(name) for name in _LIBRARIES}
        manifest = {
            "stage": self.job.stage,
            **self.coordinates,
            "settings": self.plan.needs[self.job].settings,
            "versions": {"entleak": __version__, **libraries},
            "seconds": round(time.monotonic() - self._started, 1),
            **self.facts,
        }
        store.seal(self._destination, manifest)
        _held.pop().release()
        if self.job.stage == "figures":
            store.publish(self._destination, self.plan.store.figures(self.study.name))
        if self.job.stage == "people":
            self.plan.store.point_to_people(self.study.name, self._destination)
        print(f"Stored in {self._destination.relative_to(self.plan.store.out)}")
