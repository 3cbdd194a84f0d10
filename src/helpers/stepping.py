"""For a reader in JupyterLab: repeat the notebook just read for the study's other coordinates."""

import os

from helpers.progress import PROGRESS_FILE
from helpers.runner import run_jobs
from helpers.stage import OpenJob


def run_the_others(job: OpenJob) -> None:
    """Does nothing under papermill, where each job is run by itself."""
    if "JPY_SESSION_NAME" not in os.environ or PROGRESS_FILE in os.environ:
        return
    plan = job.plan
    others = [
        other
        for other in plan.jobs
        if other.stage == job.job.stage and not plan.missing_inputs(other)
    ]
    run_jobs(plan, others)
