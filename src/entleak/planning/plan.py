"""A study as jobs: the key that names each one's result, and whether it is done."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from entleak.planning import code
from entleak.planning.keyed_inputs import KeyedInputs
from entleak.planning.stages import inputs_of_jobs, stage_named
from helpers.jobs.coordinates import Job
from helpers.jobs.current import Current, Result
from helpers.jobs.saving import Handover
from helpers.settings import layout, remembering
from helpers.settings.config import Study
from helpers.storage import digests
from helpers.storage.store import Store, publish
from helpers.version import __version__


class Plan:
    def __init__(self, study: Study, store: Store) -> None:
        self.study = study
        self.store = store
        self.needs = inputs_of_jobs(study)
        self.jobs = list(self.needs)
        self.look_again()

    def look_again(self) -> None:
        """Until the next call, a plan sees each file as it was when it first looked."""
        self.inputs = KeyedInputs(self.study, self.store)
        self._cells = cache(lambda name: code.working(code.cells(layout.notebook_path(name))))
        self._stamp = cache(lambda name: layout.stamp(layout.notebook_path(name)))
        self._dependencies = cache(lambda name: code.dependencies(self._cells(name)))
        self._finished: dict[Job, Result] = {}
        self._done: set[Job] = set()

    def with_inputs(self, wanted: Iterable[Job]) -> list[Job]:
        """These jobs and all that they build on, in order."""
        needed = set(wanted)
        for job in reversed(self.jobs):
            if job in needed:
                needed.update(self.needs[job])
        return [job for job in self.jobs if job in needed]

    def cells(self, job: Job) -> list[str]:
        return self._cells(job.notebook)

    def is_edited(self, job: Job) -> bool:
        return code.stamp_of(self.cells(job)) != self._stamp(job.notebook)

    def sources(self, job: Job) -> list[str]:
        wanted = stage_named(job.stage).sources(self.study, job)
        return [name for name in self.study.source_names if name in wanted]

    def renew(self, jobs: Iterable[Job]) -> None:
        for source in dict.fromkeys(name for job in jobs for name in self.sources(job)):
            self.inputs.renew(source)
        self._finished.clear()
        self._done.clear()

    def settings(self, job: Job) -> dict[str, Any]:
        """Those that its stage lists, and any that edited cells may read."""
        stage = stage_named(job.stage)
        settings = {key: attrgetter(key)(self.study) for key in stage.settings.split()}
        if self.is_edited(job):
            attributes = set(re.findall(r"\.(\w+)", "\n".join(self.cells(job))))
            settings |= self.study.model_dump(include=attributes - {"name", "sources", "changed"})
        return dict(to_jsonable_python(settings | stage.derived(self.inputs, job)))

    def finished_inputs(self, job: Job) -> dict[Job, Result]:
        results = {earlier: self.finished(earlier) for earlier in self.needs[job]}
        return {earlier: result for earlier, result in results.items() if result}

    def required(self, job: Job) -> Iterator[Job]:
        """The unfinished inputs that the job cannot go without."""
        is_optional = stage_named(job.stage).optional
        for earlier in self.needs[job]:
            if not is_optional(self.study, earlier) and not self.finished(earlier):
                yield earlier

    def _edited_before(self, job: Job) -> list[str]:
        results = {earlier: self.finished(earlier) for earlier in self.with_inputs([job])[:-1]}
        return [str(earlier) for earlier, at in results.items() if at and at.manifest["is_edited"]]

    def key(self, job: Job) -> dict[str, Any]:
        key: dict[str, Any] = {
            "release": __version__,
            "job": str(job),
            "cells": code.stamp_of(self.cells(job)),
            "code": self._dependencies(job.notebook),
            "settings": self.settings(job),
            "inputs": {
                f"{earlier}/{name}": result.digests.get(name)
                for earlier, result in self.finished_inputs(job).items()
                for name in self.needs[job][earlier]
            },
            "sources": {name: self.inputs.source(name) for name in self.sources(job)},
        }
        if stage_named(job.stage).uses_model(self.study):
            study = self.study
            key["model"] = [self.inputs.model, self.inputs.tokenizer, study.task, study.cut]
        if job.is_of("figures"):  # Their captions name the edits.
            key["edited"] = self._edited_before(job)
        return key

    def _named(self, folder: str, job: Job, key: dict[str, Any]) -> Path:
        return self.store.job_folder(folder, job.coordinates, digests.of_value(key)[:16])

    def folder(self, job: Job) -> Path | None:
        """Where its result belongs. None while an input that names it is still to come."""
        lacks_model = stage_named(job.stage).uses_model(self.study) and self.inputs.model is None
        # One missing input settles it. Asking about all would walk every path through the study.
        if lacks_model or any(self.required(job)):
            return None
        return self._named(job.stage, job, self.key(job))

    def shards(self, job: Job) -> Path:
        """Shared by the jobs that differ only in `samples` and `shard_size`."""
        key = self.key(job)
        for name in ("generation", "samples", "shard_size"):
            key["settings"].pop(name, None)
        return self._named("shards", job, key)

    def finished(self, job: Job) -> Result | None:
        if job in self._finished:
            return self._finished[job]
        folder = self.folder(job)
        result = Result.at(folder) if folder else None
        # Without every input, its key changes as more of them finish.
        if result and all(map(self.finished, self.needs[job])):
            self._finished[job] = result
        return result

    def done(self, job: Job) -> bool:
        """Finished, with every one of its inputs."""
        if job not in self._done and all(map(self.done, self.needs[job])) and self.finished(job):
            self._done.add(job)
        return job in self._done

    def results(self) -> dict[Job, Result]:
        """Of the jobs that are done."""
        return {job: self._finished[job] for job in self.jobs if self.done(job)}

    def handover(self, job: Job, again: bool = False) -> Handover:
        inputs = self.finished_inputs(job)
        before = [self.finished(other) for other in self.jobs if other.notebook < job.notebook]
        return Handover(
            coordinates=job.coordinates,
            folder=str(self.folder(job)),
            shards=str(self.shards(job)),
            finished=[str(result.folder) for result in before if result],
            files=[
                str(result.folder / name)
                for earlier, result in inputs.items()
                for name in self.needs[job][earlier]
            ],
            sources=self.sources(job),
            settings=self.settings(job),
            is_edited=self.is_edited(job),
            again=again,
        )

    @property
    def figures(self) -> Path | None:
        """The folder of the exhibits: the report's if the audit has written one."""
        drawn = [result.folder for job, result in self.results().items() if job.is_of("figures")]
        return drawn[-1] if drawn else None

    def make_current(self, is_start: bool = False) -> None:
        """Let the study's pointers name this plan's results and no others, and show its figures."""
        name = self.study.name
        remembering.remember(self.study, self.store)
        folders = {job.slug: result.folder for job, result in self.results().items()}
        self.store.point_only(name, folders)
        if is_start:  # So that earlier figures do not look current after an interruption.
            Current(self.study, folders.values()).show(self.store)
        elif self.figures:
            publish(self.figures, self.store.figures(name))
