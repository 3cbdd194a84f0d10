"""Where a job's result goes: the runner names the folder, and a run by hand gets a new one."""

import json
import os
import secrets
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from helpers.errors import AlreadyDone, InputError
from helpers.jobs.coordinates import Job
from helpers.jobs.current import Current, Result
from helpers.jobs.job import OpenJob
from helpers.jobs.parameters import with_changes
from helpers.progress import HANDOVER
from helpers.settings import recipes, remembering, studies
from helpers.storage import manifests, writing
from helpers.storage.manifests import Manifest
from helpers.storage.store import Store

_MARKS = ("by_hand", "is_edited", "changes", "changed")


@dataclass(frozen=True)
class Handover:
    """All that the runner tells a job."""

    coordinates: dict[str, Any]
    folder: str
    shards: str
    # The folders of the run's finished jobs, so that no other run's results can be read.
    finished: list[str]
    # The files and the sources that the job's key covers. It may read no others.
    files: list[str]
    sources: list[str]
    settings: dict[str, Any]
    is_edited: bool
    # Run it even if it is done, for the sake of the executed notebook.
    again: bool = False

    @classmethod
    def received(cls) -> "Handover | None":
        if HANDOVER not in os.environ:
            return None
        return cls(**json.loads(Path(os.environ[HANDOVER]).read_bytes()))


class BatchJob(OpenJob):
    # The kernel holds the lock, so that the lock goes if the kernel dies.
    _lock: FileLock | None = None

    def __init__(self, job: Job, current: Current, store: Store, handover: Handover) -> None:
        super().__init__(job, current.study, current, store)
        self._handover = handover
        self._home = Path(handover.folder)
        self._take_lock()
        if manifests.whole_manifest(self._home) and not handover.again:
            self.give_up()
            raise AlreadyDone
        manifests.discard_outputs(self.folder)
        self._started = time.monotonic()

    def _take_lock(self) -> None:
        self.give_up()
        lock = writing.lock(self._home)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print("Another run is working on this job. Waiting for it.")
            lock.acquire()
        BatchJob._lock = lock

    @staticmethod
    def give_up() -> None:
        if BatchJob._lock:
            BatchJob._lock.release()
            BatchJob._lock = None

    def source(self, name: str) -> list[str]:
        if name not in self._handover.sources:
            raise InputError(f"The source `{name}` is no input of {self.job}.")
        return super().source(name)

    def inputs(self, stage: str, name: str, **coordinates: Any) -> dict[Job, Path]:
        paths = super().inputs(stage, name, **coordinates)
        if not set(map(str, paths.values())) <= set(self._handover.files):
            raise InputError(f"{name} of {stage} is no input of {self.job}.")
        return paths

    @property
    def folder(self) -> Path:
        return writing.partial(self._home)

    @property
    def scratch(self) -> Path:
        (self.folder / "scratch").mkdir(exist_ok=True)
        return self.folder / "scratch"

    @property
    def shards(self) -> Path:
        return Path(self._handover.shards)

    def _save(self, manifest: Manifest) -> None:
        is_edited = self._handover.is_edited
        if is_edited:  # An edit that changes no output, such as a look at a table, leaves no mark.
            same = manifests.folders_holding(manifests.digests_in(self.folder), beside=self._home)
            is_edited = not any(_is_ours(Result.at(folder)) for folder in same)
        manifest |= {"settings": self._handover.settings, "is_edited": is_edited}
        manifests.seal(self._home, manifest, self.folder)
        self.give_up()
        self.stored = self._home


def _is_ours(result: Result | None) -> bool:
    """Whether it came from the notebook as entleak ships it."""
    marks = ("is_edited", "by_hand")
    return result is not None and not any(map(result.manifest.get, marks))


class HandJob(OpenJob):
    """In JupyterLab or under plain papermill. Its code is not known, so no batch reuses it."""

    def __init__(self, job: Job, current: Current, store: Store, changes: list[str]) -> None:
        earlier = [result.manifest.get("changes", []) for result in current.behind(job)]
        before = with_changes(current.study, list(dict.fromkeys(sum(earlier, []))))
        super().__init__(job, with_changes(before, changes), current, store)
        self._changes = changes
        self._changed = [
            change
            for change in studies.changed_settings(self.study)
            if change not in studies.changed_settings(before)
        ]
        self._home: Path | None = None

    def source(self, name: str) -> list[str]:
        self._started = self._started or time.monotonic()
        if name not in self._sources:
            self._outside.renew(name)
        return super().source(name)

    @property
    def folder(self) -> Path:
        if self._home is None:
            self._home = self.store.job_folder(
                self.job.stage, self.coordinates, secrets.token_hex(8)
            )
            self._lock = writing.lock(self._home)  # So that `entleak clean` leaves it alone.
            self._lock.acquire()
            writing.partial(self._home).mkdir()
            if self.stored:  # The last cells are running again, and expect what the others wrote.
                shutil.copytree(self.stored, writing.partial(self._home), dirs_exist_ok=True)
        return writing.partial(self._home)

    @property
    def scratch(self) -> Path:
        """A new one each time, since other code may have written what an earlier one holds."""
        (self.folder / "scratch").mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.folder / "scratch"))

    @property
    def shards(self) -> Path:
        return self.scratch

    def _save(self, manifest: Manifest) -> None:
        name = self.study.name
        if self.job.stage == "preprocess":
            remembering.start_run(self.current.study, self.store)
        now = Current.of(name, self.store)
        if now.study != self.current.study:
            raise InputError(f"Study `{name}` was started anew meanwhile. Run all cells again.")
        self.stored = self._keep(now, manifest)
        self._leave_folder()
        self.store.point(name, self.job.slug, self.stored)
        print(f"Stored in {self.stored.relative_to(self.store.out)}")
        Current.of(name, self.store).show(self.store)

    def _keep(self, now: Current, manifest: Manifest) -> Path:
        """The result's folder. If it equals one that is stored, that one stands for it."""
        written = manifests.digests_in(self.folder)
        assert self._home
        unchanged = [r for r in now.stored if r.job == self.job and r.digests == written]
        equal = filter(None, map(Result.at, manifests.folders_holding(written, beside=self._home)))
        # One of a batch comes first, so that undoing an edit brings the original back.
        others = sorted((r for r in equal if "inputs" in r.manifest), key=_is_ours, reverse=True)
        for result in [*unchanged, *others]:
            has_same_sources = result.manifest.get("digests") in (None, manifest["digests"])
            if has_same_sources and not now.is_stale(result):
                return result.folder

        marks = {"by_hand": True, "changes": self._changes, "changed": self._changed}
        if unchanged:  # Only its inputs are new, so no caption should change.
            earlier = unchanged[-1].manifest
            marks = {key: earlier[key] for key in _MARKS if key in earlier}
        is_trained = self.job.setup in recipes.trained_setups(self.study)
        settings = {"recipe": self.recipe.model_dump()} if is_trained else {}
        manifests.seal(self._home, {**manifest, **marks, "settings": settings}, self.folder)
        return self._home

    def _leave_folder(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._lock.release()
        self._home = None


class RecordedJob(HandJob):
    """The recorded run stays as it came with entleak. Only its exhibits are drawn, elsewhere."""

    @property
    def figures(self) -> Path:
        return self.store.figures(f"{self.study.name}-redrawn")

    def _save(self, manifest: Manifest) -> None:
        if self.job.stage == "figures":
            self.figures.mkdir(parents=True, exist_ok=True)
            for path in self.folder.glob("*.*"):
                if path.name != "verdict.json":  # It would say that no audit ran.
                    shutil.copyfile(path, self.figures / path.name)
            print(f"The exhibits are in {self.figures.relative_to(self.store.out)}")
        self.stored = None
        if self._home:
            self._leave_folder()
