"""For a reader in JupyterLab: repeat the notebook just read for the study's other coordinates."""

from collections.abc import Collection

from helpers.pipeline.job import OpenJob
from helpers.pipeline.plan import Plan
from helpers.pipeline.running.runner import run_jobs
from helpers.pipeline.stages import MODELS
from helpers.progress import is_stepping


def run_the_others(
    job: OpenJob, only: Collection[str] | None = None, with_models: bool = False
) -> None:
    """Does nothing under papermill, where each job is run by itself.

    `only` names setups. `with_models` first makes the models that are still missing.
    """
    if not is_stepping():
        return
    plan = Plan(job.study, job.plan.store, follows_edits=True)
    if plan.edit_path(job.job).exists():
        print("The other jobs run the notebook as it is saved.")
    alike = [other for other in plan.jobs if other.notebook == job.job.notebook]
    if only is not None:
        alike = [other for other in alike if str(other.setup).partition("@")[0] in only]
    if with_models:
        models = [other for other in plan.jobs if other.stage in (*MODELS, "references")]
        run_jobs(plan, [*models, *alike])
    else:
        run_jobs(plan, [other for other in alike if not plan.missing_inputs(other)])
