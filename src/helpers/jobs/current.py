"""A study's current results. Notebooks, `load` and the commands all read a run through this."""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.jobs.coordinates import COORDINATES, NOTEBOOKS, Job
from helpers.settings import recipes, studies
from helpers.settings.config import Study
from helpers.storage.manifests import Manifest, whole_manifest
from helpers.storage.store import Store, publish


@dataclass(frozen=True)
class Result:
    """A finished job's folder."""

    folder: Path
    manifest: Manifest

    @classmethod
    def at(cls, folder: Path) -> "Result | None":
        """None if any of its files is missing or was changed."""
        manifest = whole_manifest(folder)
        return cls(folder, manifest) if manifest else None

    @property
    def job(self) -> Job:
        coordinates = {name: self.manifest.get(name) for name in COORDINATES}
        return Job(self.manifest["stage"], **coordinates)

    @property
    def digests(self) -> dict[str, str]:
        return {name: file["sha256"] for name, file in self.manifest["files"].items()}


class Current:
    def __init__(
        self, study: Study, folders: Iterable[Path], was_run_by_hand: bool = False
    ) -> None:
        self.study = study
        whole = [result for result in map(Result.at, folders) if result]
        # Whether stale or not, in the order in which the study lists their jobs.
        self.stored = sorted(filter(self._is_of_study, whole), key=self._position)
        self._was_run_by_hand = was_run_by_hand
        self._stale: dict[Path, bool] = {}

    @classmethod
    def of(cls, name: str, store: Store) -> "Current":
        """The latest run of a study, whatever has happened to its code or data since."""
        if not store.latest(name).is_file():
            others = ", ".join(store.studies())
            known = f" These have: {others}." if others else ""
            raise InputError(f"No study `{name}` has been run in {store.out}.{known}")
        # Release 0.4 kept a reader's parameters here, from a run by hand until the next batch.
        kept = store.home(name) / "live" / "changes.json"
        by_notebook = json.loads(kept.read_bytes()) if kept.is_file() else {}
        changes = [change for listed in by_notebook.values() for change in listed]
        study = studies.load_study(str(store.latest(name)), changes, needs_recipes=False)
        return cls(study, store.pointed_at(name), was_run_by_hand=kept.is_file())

    def find(self, stage: str, reader: Job | None = None, **coordinates: Any) -> list[Result]:
        """The results of a stage that are not stale, from the notebooks before the reader's."""
        by_place = {}
        for result in self._before(reader):
            is_wanted = result.job.is_of(stage) and result.job.agrees_with(coordinates)
            if is_wanted and not self.is_stale(result):
                by_place[result.job.place] = result
        return list(by_place.values())

    def behind(self, reader: Job) -> list[Result]:
        """All that a job may build on."""
        agreeing = [r for r in self._before(reader) if r.job.agrees_with(reader.coordinates)]
        return [result for result in agreeing if not self.is_stale(result)]

    def lineage(self, reader: Job, asked: list | None) -> list[Result]:
        """The results that a job read, those that they read, and so on."""
        needed = set(self._answers(reader, asked))
        for result in reversed(self.stored):
            if result.job in needed:
                needed.update(self._answers(result.job, result.manifest.get("inputs")))
        return [result for result in self.stored if result.job in needed]

    def _answers(self, reader: Job, asked: list | None) -> list[Job]:
        if asked is None:
            return [result.job for result in self.behind(reader)]
        return [
            result.job
            for question, answer in asked
            for result in self.find(question["stage"], reader, **question["where"])
            if result.job.place in answer
        ]

    def digests(self, reader: Job, stage: str, file: str, where: dict) -> dict[str, str]:
        """What a job gets when it asks for a file. Its manifest keeps the question and answer."""
        holding = [result for result in self.find(stage, reader, **where) if file in result.digests]
        return {result.job.place: result.digests[file] for result in holding}

    def is_stale(self, result: Result) -> bool:
        """Whether something that it read is no longer current."""
        if result.folder not in self._stale:
            if "inputs" in result.manifest:
                self._stale[result.folder] = any(
                    self.digests(result.job, **asked) != answer
                    for asked, answer in result.manifest["inputs"]
                )
            else:
                self._stale[result.folder] = self._was_overtaken(result)
        return self._stale[result.folder]

    def _was_overtaken(self, result: Result) -> bool:
        """Before 0.5 a manifest did not say what was read, so we go by when each was written."""
        for earlier in self._before(result.job):
            may_be_new = self._was_run_by_hand or "inputs" in earlier.manifest
            is_input = earlier.job.agrees_with(result.job.coordinates)
            if may_be_new and is_input and _written(earlier) > _written(result):
                return True
        return False

    def one(self, stage: str, **coordinates: Any) -> Result:
        """The first such result. If there is none, the error says what to run."""
        results = self.find(stage, **coordinates)
        if results:
            return results[0]
        raise InputError(
            f"{NOTEBOOKS[stage]} of `{self.study.name}` has no result, or none that is up to date."
            f"{self.advice()} Run the study to its end."
        )

    def advice(self) -> str:
        stale = dict.fromkeys(r.job.notebook for r in self.stored if self.is_stale(r))
        if not stale:
            return ""
        return f" What these notebooks read has changed since they ran: {', '.join(stale)}."

    @property
    def exhibits(self) -> Path | None:
        """The folder of the figures: the report's, if the audit has written one."""
        return next((result.folder for result in self.find("figures")), None)

    def show(self, store: Store) -> None:
        """Bring `figures/` up to date. What no longer holds is moved aside."""
        exhibits = self.exhibits
        if not (exhibits and store.shows(self.study.name, exhibits)):
            store.retire_figures(self.study.name)
        if exhibits:
            publish(exhibits, store.figures(self.study.name))

    def _before(self, reader: Job | None) -> list[Result]:
        return [r for r in self.stored if reader is None or r.job.notebook < reader.notebook]

    def _position(self, result: Result) -> tuple:
        return result.job.notebook, self._order_in_stage(result.job)

    def _order_in_stage(self, job: Job) -> list[int]:
        study = self.study
        setups = [*study.setups, *recipes.trained_setups(study)]  # A grid's points come last.
        listed = [study.datasets, setups, study.seeds, [*study.generation.prompts, "informed"]]
        values = [job.dataset, job.setup, job.seed, job.prompt]
        places = [_place_in(*pair) for pair in zip(listed, values, strict=True)]
        return [*places, job.reference or 0]

    def _is_of_study(self, result: Result) -> bool:
        """Before 0.5, a study kept the pointers of jobs that only its earlier settings had."""
        if "inputs" in result.manifest:
            return True
        job = result.job
        is_audited = self.study.audit.enabled
        if job.stage in ("verdict", "people", "report") and not is_audited:
            return False
        if result.manifest["settings"].get("audit.enabled", is_audited) != is_audited:
            return False
        return _UNLISTED not in self._order_in_stage(job)[:4]


_UNLISTED = sys.maxsize  # Such as the blogs in the recorded run. It sorts last.


def _place_in(listed: Iterable, value: Any) -> int:
    values = [None, *listed]
    return values.index(value) if value in values else _UNLISTED


def _written(result: Result) -> int:
    """The manifest has its files' dates, so that copying a store does not change the answer."""
    return max((file["stamp"][1] for file in result.manifest["files"].values()), default=0)
