"""A study as jobs: what each reads, the key that names its result, and whether it is done."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from helpers.pipeline import code
from helpers.pipeline.inputs import Inputs
from helpers.pipeline.live import Memory
from helpers.pipeline.stages import Job, jobs_of
from helpers.settings import layout
from helpers.settings.config import Study
from helpers.storage import digests
from helpers.storage.store import Manifest, Store, publish, whole_manifest

Result = tuple[Path, Manifest]


class Plan:
    """A `live` one goes by the cells that each notebook last ran with, saved or not."""

    def __init__(self, study: Study, store: Store, live: bool = False) -> None:
        self.study, self.store, self.live = study, store, live
        self.inputs, self.memory = Inputs(study, store), Memory(store, study.name)
        self.jobs, self.needs = jobs_of(study), dict[Job, dict[Job, list[str]]]()
        for job in self.jobs:
            self.needs[job] = self._files(job)
        # A plan sees each file as it was when it first looked.
        self._cells = cache(lambda name: code.working(code.cells(self.notebook(name))))
        self._stamp = cache(lambda name: layout.stamp(layout.notebook_path(name)))
        self._dependencies = cache(lambda sources: code.dependencies(sources, self.helpers))
        self._finished: dict[Job, Result] = {}

    def _files(self, job: Job) -> dict[Job, list[str]]:
        own = job.coordinates | job.record.borrows(self.study, job)
        found: dict[Job, list[str]] = {}
        for earlier in {one.place: one for one in self.needs}.values():
            agrees = all(own.get(key, value) == value for key, value in earlier.coordinates.items())
            names = job.record.files(self.study, job, earlier.record) * agrees
            found |= {earlier: names} if names or earlier.record.is_gate else {}
        return found

    def with_inputs(self, wanted: Iterable[Job]) -> list[Job]:
        """These jobs and all that they build on, in order."""
        needed = set(wanted)
        for job in reversed(self.jobs):
            needed |= set(self.needs[job] if job in needed else ())
        return [job for job in self.jobs if job in needed]

    @cached_property
    def helpers(self) -> dict[str, str]:
        return code.helper_digests()

    def notebook(self, name: str) -> Path:
        return self.memory.notebook(name) if self.live else layout.notebook_path(name)

    def cells(self, job: Job) -> list[str]:
        return self._cells(job.notebook)

    def is_shipped(self, job: Job, cells: Sequence[str]) -> bool:
        return code.stamp_of(cells) == self._stamp(job.notebook)

    def sources(self, job: Job) -> list[str]:
        wanted = job.record.sources(self.study, job)
        return [name for name in self.study.source_names if name in wanted]

    def renew(self, jobs: Iterable[Job]) -> None:
        self.inputs.renew(dict.fromkeys(name for job in jobs for name in self.sources(job)))
        self._finished.clear()

    def settings(self, job: Job, edited: Sequence[str] = ()) -> dict[str, Any]:
        """Those in the stage's record, and any that edited cells name."""
        words = set(re.findall(r"\.(\w+)", "\n".join(edited)))
        found = {key: attrgetter(key)(self.study) for key in job.record.settings.split()}
        every = self.study.model_dump(exclude={"name", "sources", "changed"}) if words else {}
        found |= {name: value for name, value in every.items() if name in words}
        return dict(to_jsonable_python(found | job.record.derived(self.inputs, job)))

    def missing_inputs(self, job: Job) -> list[Job]:
        return [earlier for earlier in self.needs[job] if not self.finished(earlier)]

    def required(self, job: Job) -> list[Job]:
        """The unfinished inputs that the job cannot go without."""
        return [one for one in self.missing_inputs(job) if not job.record.optional(self.study, one)]

    def edited_inputs(self, job: Job) -> list[str]:
        """The jobs before this one whose results came from edited code."""
        names = set()
        for earlier in self.needs[job]:
            if found := self.finished(earlier):
                names |= {*self.edited_inputs(earlier), *[str(earlier)] * found[1]["is_edited"]}
        return sorted(names)

    def key(self, job: Job, cells: Sequence[str], as_shipped: bool = False) -> dict[str, Any]:
        uses_model, study = job.record.uses_model(self.study), self.study
        as_shipped = as_shipped or self.is_shipped(job, cells)
        return {
            "job": str(job),
            "cells": self._stamp(job.notebook) if as_shipped else code.stamp_of(cells),
            "code": self._dependencies(tuple(cells)),
            "settings": self.settings(job, () if as_shipped else cells),
            "inputs": {
                f"{earlier}/{name}": found[1]["files"].get(name, {}).get("sha256")
                for earlier, names in self.needs[job].items()
                if (found := self.finished(earlier))
                for name in names
            },
            # The jobs that sum a study up say which edits they build on.
            "edited": [] if job.dataset else self.edited_inputs(job),
            "sources": {name: self.inputs.source(name) for name in self.sources(job)},
            "model": uses_model
            and [self.inputs.model, self.inputs.tokenizer, study.task, study.cut],
        }

    def named(self, folder: str, job: Job, key: dict[str, Any]) -> Path:
        label = re.sub(r"[^\w.=-]+", "-", "-".join(map(str, job.coordinates.values())))[:120]
        return self.store.root / folder / f"{label or job.stage}-{digests.of_value(key)[:16]}"

    def folder(self, job: Job) -> Path | None:
        """Where its result belongs. None while an input that names it is still to come."""
        if self.required(job) or (job.record.uses_model(self.study) and self.inputs.model is None):
            return None
        return self.named(job.stage, job, self.key(job, self.cells(job)))

    def shards(self, job: Job, cells: Sequence[str]) -> Path:
        """Shared by the jobs that differ only in `samples` and `shard_size`."""
        drawing = code.up_to(cells, "in_shards(")
        key = self.key(job, drawing, as_shipped=True) | {"cells": code.stamp_of(drawing)}
        key["settings"] = self.settings(job, drawing) | {
            "generation": 0,
            "samples": 0,
            "shard_size": 0,
        }
        return self.named("shards", job, key)

    def finished(self, job: Job) -> Result | None:
        if job in self._finished:
            return self._finished[job]
        folder = self.folder(job)
        found = (folder, manifest) if folder and (manifest := whole_manifest(folder)) else None
        if found and not self.missing_inputs(job):  # Or its key changes as more inputs finish.
            self._finished[job] = found
        return found

    def done(self, job: Job) -> bool:
        """Finished, with every one of its inputs."""
        return all(map(self.done, self.needs[job])) and self.finished(job) is not None

    @property
    def figures(self) -> Path | None:
        """The folder of the exhibits: the report's if the audit has written one."""
        found = [self.finished(job) for job in self.jobs if job.is_of("figures")]
        return next((one[0] for one in reversed(found) if one), None)

    def show(self, job: Job, folder: Path) -> None:
        """Make a result the study's current one, where the commands and the user look for it."""
        self.store.point(self.study.name, job.slug, folder)
        if job.is_of("figures") and self.figures in (folder, None):
            publish(folder, self.store.figures(self.study.name))
