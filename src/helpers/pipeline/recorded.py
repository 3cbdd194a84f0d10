"""The recorded run, as notebooks 5 and 6 open it: all of its numbers, and some of its samples."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.pipeline import code
from helpers.pipeline.job import OpenJob, open_job, store_of, study_name
from helpers.pipeline.live import History
from helpers.pipeline.parameters import check_names
from helpers.pipeline.plan import Plan
from helpers.pipeline.stages import COORDINATES, Job, jobs_of
from helpers.settings import layout, studies
from helpers.storage import digests, store

COUNTS = layout.RECORDED / "counts"


def open_job_or_recorded(stage: str, parameters: Mapping[str, Any]) -> OpenJob:
    where = store_of(parameters)
    if study_name(parameters.get("study"), where) != layout.RECORDED.name:
        return open_job(stage, parameters)
    layout.refuse_old_copies()
    check_names(Job(stage).record, set())
    if parameters.get("corpus"):
        raise InputError(
            "The recorded run has its own corpus. Name another study, such as starter."
        )
    where.create()
    return RecordedJob(stage, where)


class RecordedJob(OpenJob):
    """It reads what came with entleak, and so needs no model, corpus or network."""

    def __init__(self, stage: str, where: store.Store) -> None:
        self.study = studies.load_study(str(COUNTS / "studies/recorded/latest.yaml"))
        self.plan, self.job = Plan(self.study, where), Job(stage)
        self._history = History(code.cells(layout.notebook_path(self.job.notebook)))
        self._folders = {}
        for pointer in sorted(COUNTS.glob("studies/recorded/latest/*.txt")):
            folder = COUNTS / pointer.read_text()
            manifest = json.loads((folder / store.MANIFEST).read_bytes())
            self._folders[Job(manifest["stage"], *map(manifest.get, COORDINATES))] = folder
        # The study's own jobs come first, in its order, and then those of the blogs.
        own = {job: self._folders[job] for job in jobs_of(self.study) if job in self._folders}
        self._folders = own | self._folders

    def __repr__(self) -> str:
        return f"{self.job}, of the recorded run"

    @property
    def edited(self) -> list[str]:
        return []

    @property
    def folder(self) -> Path:
        folder = self.plan.store.home(self.study.name) / self.job.stage
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def public_digests(self) -> dict[str, Any]:
        return dict(self._manifests()[0]["digests"])

    def _manifests(self) -> list[store.Manifest]:
        return list(filter(None, map(store.whole_manifest, self._folders.values())))

    def inputs(self, stage: str, name: str, **coordinates: Any) -> dict[Job, Path]:
        return {
            job: folder / name
            for job, folder in self._folders.items()
            if job.is_of(stage) and coordinates.items() <= job.coordinates.items()
        }

    def finish(self, **tables: Any) -> None:
        """Only the exhibits are written. The recorded numbers stay as they are."""
        self.stored, figures = self.folder, self.plan.store.figures(self.study.name)
        if self.job.stage == "figures":
            drawn = {path.name: path for path in self.folder.glob("*.*")}
            for name, path in (drawn | {"results.csv": layout.RECORDED / "results.csv"}).items():
                target = figures / name
                is_same = target.is_file() and digests.of_file(target) == digests.of_file(path)
                if name != "verdict.json" and not is_same:
                    with store.atomic(target) as temporary:
                        shutil.copyfile(path, temporary)
            print(f"The exhibits are in {figures.relative_to(self.plan.store.out)}")
