"""How the notebooks in `audit/` and `beyond/` open their jobs."""

from entleak.planning.stages import inputs_of_jobs, stage_named
from helpers.jobs import opening
from helpers.jobs.job import OpenJob
from helpers.jobs.parameters import Parameters
from helpers.jobs.saving import HandJob


def open_job(stage: str, parameters: Parameters) -> OpenJob:
    """By hand, it first sees that the inputs are there, as a verdict on too few would mislead."""
    record = stage_named(stage)
    job = opening.open_job(record, parameters)
    if isinstance(job, HandJob):
        current = {result.job for result in job.current.stored if not job.current.is_stale(result)}
        missing = [needed for needed in inputs_of_jobs(job.study)[job.job] if needed not in current]
        for needed in missing:
            if not record.optional(job.study, needed):
                raise job.missing(needed)
        if missing:
            print("These have no result, or none that is up to date, and are left out:")
            print("\n".join(f"  {needed}" for needed in missing))
        record.prepare(job.study, job.job)
    return job
