"""For a reader in JupyterLab: repeat the notebook just read for the study's other coordinates."""

import os

from helpers.pipeline.job import OpenJob
from helpers.pipeline.plan import Plan
from helpers.pipeline.running.runner import run_jobs
from helpers.progress import PROGRESS_FILE


def run_the_others(job: OpenJob) -> None:
    """Does nothing under papermill, where each job is run by itself."""
    if "JPY_SESSION_NAME" not in os.environ or PROGRESS_FILE in os.environ:
        return
    plan = Plan(job.study, job.plan.store, follows_edits=True)
    if plan.edit_path(job.job).exists():
        print("The other jobs run the notebook as it is saved.")
    alike = [other for other in plan.jobs if other.notebook == job.job.notebook]
    run_jobs(plan, [other for other in alike if not plan.missing_inputs(other)])
