"""A notebook's view of its job: settings, inputs, and a folder for its outputs."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from helpers import __version__
from helpers.errors import AlreadyDone, InputError, JobError
from helpers.pipeline import code, stored
from helpers.pipeline.inputs import pretrained_of
from helpers.pipeline.live import History, Memory
from helpers.pipeline.parameters import changes_from, check_names, setup_file
from helpers.pipeline.plan import Plan
from helpers.pipeline.stages import COORDINATES, Job, jobs_of, stage_named
from helpers.progress import LIVE, SKIP_FINISHED, is_batch, is_stepping
from helpers.settings import layout, studies
from helpers.settings.config import Recipe, Study
from helpers.sources import catalog
from helpers.storage import store

_LIBRARIES = ("torch", "transformers", "opacus", "peft", "spacy", "numpy", "pandas", "scipy")
# Python imports a module once, so a later edit to it would be keyed and not run.
_IMPORTED = code.helper_digests()
# A kernel works on one job at a time, so opening one gives up the last.
_held: list[FileLock] = []


def give_up() -> None:
    while _held:
        _held.pop().release()


def store_of(parameters: Mapping[str, Any]) -> store.Store:
    return store.Store(layout.working_folder() / str(parameters.get("out") or ""))


def study_name(study: str | None, where: store.Store) -> str:
    """In JupyterLab, a notebook that names no study follows the last one that did."""
    followed = where.root / "studies" / "followed.txt"
    if study and is_stepping():
        where.create()
        store.write_text(followed, str(study))
    if is_stepping() and followed.is_file():
        return followed.read_text(encoding="utf-8")
    return str(study or "starter")


def _study_file(name: str, where: store.Store, stage: str, is_named: bool) -> str:
    """A study that has been run here is found by its name, even if its own file is elsewhere."""
    if name == layout.RECORDED.name:
        raise InputError("Only notebooks 5 and 6 open the recorded run. Set `study` to starter.")
    if not is_named and name == "starter" and Job(stage).notebook >= "05":
        name = name if name in where.studies() else next(iter(where.studies()), name)
    has_file = studies.find(name, layout.working_folder())
    stem = Path(name).parent.name if Path(name).name == "latest.yaml" else Path(name).stem
    return name if has_file or stem not in where.studies() else str(where.latest(stem))


def _find(stage: str, study: Study, given: Mapping[str, Any]) -> Job:
    """A coordinate that is not given is the study's first."""
    jobs = [job for job in jobs_of(study) if job.is_of(stage_named(stage).role)]
    # A kernel may still hold the coordinates of another notebook.
    its_own = {key for job in jobs for key in job.coordinates}
    for key in (key for key in COORDINATES if key in its_own and given.get(key) is not None):
        known = dict.fromkeys(str(getattr(job, key)) for job in jobs)
        jobs = [job for job in jobs if str(getattr(job, key)) == str(given[key])]
        if known and not jobs:
            raise InputError(f"`{key}` is `{given[key]}`; here it can be: {', '.join(known)}.")
    if own := [job for job in jobs if job.stage == stage]:
        return own[0]
    if jobs and given.get("setup"):
        raise InputError(f"`{given['setup']}` is the work of {layout.inside(jobs[0].notebook)}.")
    raise InputError(f"Study `{study.name}` skips this notebook. Go on to the next one.")


def _changes(
    stage: str, name: str, where: store.Store, given: Mapping[str, Any]
) -> dict[str, list[str]]:
    """What this notebook's parameters change, after what the others' last did."""
    folder, record = layout.working_folder(), stage_named(stage)
    changes = Memory(where, studies.load_study(name, folder=folder).name).changes()
    if stage == "preprocess" or given.get("corpus"):
        corpus = studies.corpus_change(given.get("corpus"), folder)
        # Notebook 1's other parameters were about the earlier corpus.
        stale = ["corpus", "preprocess"] * (corpus != changes.get("corpus", []))
        changes = {"corpus": corpus} | {k: v for k, v in changes.items() if k not in stale}
    job = _find(stage, studies.load_study(name, changes.get("corpus", []), folder=folder), given)
    check_names(record, set(setup_file(record, job, given)))
    scope = f"{stage} {job.setup}" if "epochs" in record.parameters else stage
    return changes | {scope: changes_from(record, job, given)}


def _as_stored(plan: Plan, job: Job, changes: list[str]) -> Plan:
    """For a job that needs only results, when what they were made from is elsewhere."""
    where, name = plan.store, plan.study.name
    if not job.needs_no_inputs(plan.study):
        return plan
    if not stored.lacks_inputs(plan.study, where) and not plan.required(job):
        return plan
    study = studies.load_study(str(where.latest(name)), changes)
    found = stored.StoredPlan(study, where, live=True)
    if not stored.lacks_inputs(study, where) or found.required(job):
        return plan
    print(f"Study {name}: {stored.NOTE}")
    return found


def open_job(stage: str, parameters: Mapping[str, Any]) -> "OpenJob":
    """Start the job that a notebook's parameters name, with the settings that they change."""
    layout.refuse_old_copies()
    folder, where, given = layout.working_folder(), store_of(parameters), parameters
    name = study_name(given.get("study"), where)
    name = _study_file(name, where, stage, is_named=bool(given.get("study")))
    study = studies.load_study(name, folder=folder)
    if is_batch():
        plan = Plan(study, where, live=bool(os.environ.get(LIVE)))
        return OpenJob(plan, _find(stage, study, given))
    changes = _changes(stage, name, where, given)
    changed = studies.load_study(name, listed := sum(changes.values(), []), folder=folder)
    where.create()
    if not where.latest(study.name).exists():
        studies.remember(study, where)
    plan, job = Plan(changed, where, live=True), _find(stage, changed, given)
    plan.memory.keep_changes(changes)
    plan = _as_stored(plan, job, listed)
    plan.renew([job])
    job.record.prepare(plan.study, job)
    # A study with the audit on has one step between the first two of the paper's.
    if steps := [
        one for one in plan.required(job) if one.stage == "texts" and not plan.required(one)
    ]:
        run_aside(plan, steps)
    return OpenJob(plan, job)


def run_aside(plan: Plan, jobs: list[Job]) -> None:
    """In another process, so that a notebook need not import the runner."""
    study_file = studies.remember(plan.study, plan.store, as_latest=False)
    command = [sys.executable, "-uP", "-m", "helpers.pipeline.running", str(study_file)]
    command += [str(plan.store.out), *(job.slug for job in jobs)]
    pipes: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            for line in process.stdout or []:
                print(line, end="")
        except KeyboardInterrupt:
            process.terminate()
            raise
    if process.returncode:
        raise JobError("Not all of those jobs could be done. The lines above say why.")


class OpenJob:
    """It gives only the inputs that its key covers, and files the result by the code that ran."""

    def __init__(self, plan: Plan, job: Job) -> None:
        self.plan, self.job, self.study = plan, job, plan.study
        self.coordinates, self.sources = job.coordinates, plan.sources(job)
        self.cache, self.downloads = plan.store.root / "cache", plan.store.downloads
        self.facts: dict[str, Any] = {}
        self.stored: Path | None = None
        self._started = time.monotonic()
        saved = code.cells(layout.notebook_path(job.notebook))
        self._history = None if is_batch() else History(saved)
        if plan.helpers != _IMPORTED:
            raise InputError("The helpers have changed since this kernel started. Restart it.")
        self._check_inputs()
        if job.record.uses_model(self.study):
            self.pretrained = pretrained_of(self.study)
        # A reader's cells are known only once they have run, so they work in a folder apart.
        self._home = self._destination([] if self._history else plan.cells(job))
        self._begin()

    def __repr__(self) -> str:
        changed = "; ".join(self.changed_settings)
        return f"{self.job}, of study {self.study.name}" + f", with {changed}" * bool(changed)

    def _check_inputs(self) -> None:
        for job in self.plan.required(self.job):
            while earlier := self.plan.required(job):
                job = earlier[0]
            values = ", ".join(f"{k}={v!r}" for k, v in job.coordinates.items())
            where = f" with {values}" if values else ""
            path = layout.inside(job.notebook)
            raise InputError(f"Run {path} first{where} (study {self.study.name}).")
        if missing := self.plan.missing_inputs(self.job):
            print("These have not been run with the present settings and code, and are left out:")
            print("\n".join(f"  {job}" for job in missing))
        if self.edited:
            print(f"This builds on the results of edited code: {'; '.join(self.edited)}.")

    def _cells(self) -> list[str]:
        return code.working(self._history.cells) if self._history else self.plan.cells(self.job)

    def _destination(self, cells: list[str], as_shipped: bool = False) -> Path:
        return self.plan.named(self.job.stage, self.job, self.plan.key(self.job, cells, as_shipped))

    def _begin(self) -> None:
        give_up()
        lock = store.lock(self._home)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print("Another run is working on this job. Waiting for it.")
            lock.acquire()
        if os.environ.get(SKIP_FINISHED) and store.whole_manifest(self._home):
            lock.release()
            raise AlreadyDone
        _held.append(lock)
        store.discard_outputs(store.partial(self._home))

    @property
    def folder(self) -> Path:
        """For outputs. Cells that run again after `finish` find there what it stored."""
        if self.stored and not _held:
            self._begin()
            shutil.copytree(self.stored, store.partial(self._home), dirs_exist_ok=True)
        return store.partial(self._home)

    @property
    def scratch(self) -> Path:
        """For checkpoints. Only the code that wrote one goes on from it."""
        folder = self.folder / "scratch" / (code.stamp_of(self._cells()) if self._history else "")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def shards(self) -> Path:
        return self.plan.shards(self.job, self._cells())

    @property
    def edited(self) -> list[str]:
        """The earlier jobs behind this one whose code was edited."""
        return self.plan.edited_inputs(self.job)

    @property
    def is_edited(self) -> bool:
        """Only in the cell that finishes the job is all of its code known."""
        return not self.plan.is_shipped(self.job, self._cells())

    @property
    def recipe(self) -> Recipe:
        return self.job.recipe(self.study)

    @property
    def weights(self) -> Path | None:
        """The setup's changes to the pre-trained model. None for `base`, and for a function."""
        found = self.inputs("finetune", "weights.safetensors")
        return next(iter(found.values()), None)

    @property
    def changed_settings(self) -> list[str]:
        return studies.changed_settings(self.study)

    def public_digests(self) -> dict[str, Any]:
        return self.plan.inputs.public_digests()

    def _manifests(self) -> list[store.Manifest]:
        return [found[1] for job in self.plan.jobs if (found := self.plan.finished(job))]

    def provenance(self) -> dict[str, Any]:
        """What someone needs in order to repeat the study, and nothing from the data."""
        manifests = self._manifests()
        devices = {f"{m['device']}, {m['precision']}" for m in manifests if "device" in m}
        return {
            "digests": self.public_digests(),
            "settings": self.study.shareable_settings(),
            "versions": {k: v for one in manifests for k, v in one["versions"].items()},
            "devices": sorted(devices),
        }

    def source(self, name: str) -> list[str]:
        """The locations of a source, with downloads fetched."""
        if name not in self.sources:
            raise InputError(f"The source `{name}` is no input of {self.job}.")
        return catalog.fetched(name, self.study.sources, self.downloads)

    def inputs(self, stage: str, name: str, **coordinates: Any) -> dict[Job, Path]:
        """A file from each finished job of a stage. There may be none: see `Stage.optional`."""
        if name not in self.job.record.files(self.study, self.job, stage_named(stage)):
            raise InputError(f"{name} of {stage} is no input of {self.job}.")
        return {
            job: found[0] / name
            for job, names in self.plan.needs[self.job].items()
            if job.is_of(stage)
            and name in names
            and coordinates.items() <= job.coordinates.items()
            and (found := self.plan.finished(job))
        }

    def tables(self, stage: str, table: str, **coordinates: Any) -> dict[Job, pd.DataFrame]:
        found = self.inputs(stage, f"{table}.parquet", **coordinates)
        return {job: pd.read_parquet(path) for job, path in found.items() if path.is_file()}

    def file(self, stage: str, name: str, **coordinates: Any) -> Path:
        path = next(iter(self.inputs(stage, name, **coordinates).values()), None)
        if path is None or not path.is_file():
            which = "".join(f", {key}={value!r}" for key, value in coordinates.items())
            raise InputError(f"{self.job} needs {name}, which no job has stored ({stage}{which}).")
        return path

    def read(self, stage: str, table: str, **coordinates: Any) -> pd.DataFrame:
        return pd.read_parquet(self.file(stage, f"{table}.parquet", **coordinates))

    def finish(self, **tables: pd.DataFrame) -> None:
        """Store the tables, and mark the job as done."""
        if self._history and self._history.parameters_ran_again:
            raise InputError("The parameters were set after the job began. Run all cells again.")
        working, cells = self.folder, self._cells()
        for name, table in tables.items():
            table.to_parquet(working / f"{name}.parquet", index=False)
        # An edit that changes no output, such as a look at a table, leaves no mark.
        original = self._destination(cells, as_shipped=True)
        is_edited = self.is_edited and not store.holds_the_same(working, original)
        manifest = {
            "stage": self.job.stage,
            **self.coordinates,
            "settings": self.plan.settings(self.job),
            "is_edited": is_edited,
            "edited": self.edited + [str(self.job)] * is_edited,
            "data": [at for name in self.study.datasets for at in self.plan.inputs.locations(name)],
            "versions": {"entleak": __version__}
            | {name: version(name) for name in _LIBRARIES if find_spec(name)},
            "seconds": round(time.monotonic() - self._started, 1),
            **self.facts,
        }
        store.seal(self._destination(cells), manifest, working)
        give_up()
        if self._history:
            self.plan.memory.keep_cells(self.job.notebook, cells)
            self._history.finished()
        self.stored = self._destination(cells)
        print(f"Stored in {self.stored.relative_to(self.plan.store.out)}")
        if is_edited:
            print(
                "This is an edited run: its cells, or their order, are not entleak's own. The "
                "later notebooks show it until you undo the edit and run this one again."
            )
        type(self.plan)(self.study, self.plan.store, self.plan.live).show(self.job, self.stored)
