"""The first thing that a notebook does: find its study, its jobs and the results before them."""

from pathlib import Path

from helpers.jobs import parameters as given
from helpers.jobs.coordinates import Job
from helpers.jobs.current import Current
from helpers.jobs.job import OpenJob
from helpers.jobs.parameters import Parameters
from helpers.jobs.saving import BatchJob, HandJob, Handover, RecordedJob
from helpers.jobs.steps import STEPS, Step
from helpers.settings import layout, studies
from helpers.storage.store import Store


def open_job(stage: str | Step, parameters: Parameters) -> OpenJob:
    """The job that a notebook's parameters name. A coordinate that is None is the study's first."""
    first, *others = _open(stage, parameters)
    if others:
        print(f"The study also has these jobs for this notebook: {_listed(others)}.")
    return first


def open_jobs(stage: str, parameters: Parameters) -> list[OpenJob]:
    """All the jobs that the parameters leave, less those whose texts or model are missing."""
    jobs = _open(stage, parameters)
    lacking = [job for job in jobs if not job.can_start()]
    if len(lacking) == len(jobs):
        return jobs  # Reading its input will say what to run first.
    if lacking:
        print(f"These are left out, since an earlier notebook has not run: {_listed(lacking)}.")
    return [job for job in jobs if job not in lacking]


def _listed(jobs: list[OpenJob]) -> str:
    return "; ".join(str(job.job) for job in jobs)


def _open(stage: str | Step, parameters: Parameters) -> list[OpenJob]:
    layout.refuse_old_copies()
    step = STEPS[stage] if isinstance(stage, str) else stage
    store = given.store_of(parameters)
    handover = Handover.received()
    if handover:
        study = studies.load_study(parameters["study"])
        current = Current(study, map(Path, handover.finished))
        return [BatchJob(Job(step.stage, **handover.coordinates), current, store, handover)]

    given.check_names(step, parameters)
    current = _current(step.stage, parameters, store)
    store.create()
    kind = RecordedJob if current.study.name == given.RECORDED else HandJob
    jobs = given.chosen_jobs(step, current.study, parameters)
    opened: list[OpenJob] = [
        kind(job, current, store, given.changes_from(step, job, parameters)) for job in jobs
    ]
    if step.stage == "evaluate" and kind is HandJob:
        _say_what_is_missing(current)
    return opened


def _current(stage: str, parameters: Parameters, store: Store) -> Current:
    if stage == "preprocess":
        return Current(given.first_study(parameters, store), [])
    name = given.later_study(stage, parameters, store)
    return Current.of(name, recorded_store() if name == given.RECORDED else store)


def recorded_store() -> Store:
    return Store(layout.RECORDED, root=layout.RECORDED / "counts")


def _say_what_is_missing(current: Current) -> None:
    missing = [
        job
        for stage in ("finetune", "generate")
        for job in STEPS[stage].jobs(current.study)
        if not current.find(stage, **job.coordinates)
    ]
    if missing:
        print("These have no result, or none that is up to date, and are left out:")
        print("\n".join(f"  {job}" for job in missing))
