"""A notebook's parameters name its study and its jobs, and may change settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.jobs.coordinates import COORDINATES, Job
from helpers.jobs.steps import Step
from helpers.progress import is_in_jupyterlab
from helpers.settings import layout, recipes, studies, yaml_files
from helpers.settings.config import Study
from helpers.storage.store import Store

Parameters = Mapping[str, Any]
RECORDED = layout.RECORDED.name
# They make one setup what it is, so they cannot be meant for all.
_OF_ONE_SETUP = ("extends", "trainable", "noise_multiplier", "target_epsilon")


def store_of(parameters: Parameters) -> Store:
    return Store(layout.working_folder() / str(parameters.get("out") or ""))


def check_names(step: Step, parameters: Parameters) -> None:
    """Papermill only warns about a parameter that a notebook does not have."""
    if "job" in parameters or "jobs" in parameters:  # The cells' own variables are there by now.
        return
    known = {"study", "out", *COORDINATES, *step.parameters}
    known |= {"corpus"} if step.stage == "preprocess" else set()
    known |= {"extends"} if "trainable" in step.parameters else set()
    for name, value in parameters.items():
        is_plain_value = isinstance(value, str | int | float | list | dict)
        if name in known or not (is_plain_value and name.islower() and name[0] != "_"):
            continue
        hint = yaml_files.suggestion(name, known)
        if hint or not is_in_jupyterlab():  # A reader may have variables of their own.
            raise InputError(f"{Job(step.stage).notebook} has no parameter `{name}`{hint}.")


def first_study(parameters: Parameters, store: Store) -> Study:
    """The study with which notebook 1 starts a run."""
    name = str(parameters.get("study") or next(iter(store.studies()), "starter"))
    if name == RECORDED:
        raise InputError("Only notebooks 5 and 6 open the recorded run. Set `study` to starter.")
    folder = layout.working_folder()
    has_file = parameters.get("study") and studies.find(name, folder)
    if not has_file and name in store.studies():
        name = str(store.latest(name))
    corpus = studies.corpus_change(parameters.get("corpus"), folder)
    return studies.load_study(name, corpus, folder=folder)


def later_study(stage: str, parameters: Parameters, store: Store) -> str:
    """The name of the run that a later notebook goes on with."""
    reads_results_alone = Job(stage).notebook >= "05"
    named = str(parameters.get("study") or "")
    if not named and store.studies():
        return store.studies()[0]
    if named in ("", RECORDED) and stage in ("evaluate", "figures"):
        return RECORDED
    if named in store.studies() and reads_results_alone:
        return named
    as_named = first_study({"study": named}, store)
    if as_named.name not in store.studies():
        raise InputError(f"Run 01_preprocess.ipynb first (study {as_named.name}).")
    if not reads_results_alone:
        _check_unchanged(as_named, studies.load_study(str(store.latest(as_named.name))))
    return as_named.name


def _check_unchanged(in_file: Study, as_run: Study) -> None:
    """A study file that was edited since must not be ignored in silence."""
    set_at_start = ["changed", "sources", "hardware", *as_run.changed]
    if in_file.datasets.keys() != as_run.datasets.keys():  # It was given a corpus.
        set_at_start.append("datasets")
    new, old = (studies.flattened(study.model_dump()) for study in (in_file, as_run))
    for key in sorted(new.keys() | old.keys()):
        if new.get(key) != old.get(key) and not key.startswith(tuple(set_at_start)):
            raise InputError(
                f"Study `{as_run.name}` was started with another `{key}` than its file has. Run "
                "01_preprocess.ipynb first, or leave `study` as None to go on as it was started."
            )


def chosen_jobs(step: Step, study: Study, parameters: Parameters) -> list[Job]:
    """The study's jobs for this notebook. A coordinate that is None leaves all of its values."""
    jobs = step.jobs(study)
    setup = parameters.get("setup")
    if "trainable" in step.parameters and setup in recipes.trained_setups(study):
        maker = Job(recipes.stage_of(study, next(iter(study.datasets)), setup))
        if setup not in {job.setup for job in jobs}:
            raise InputError(f"`{setup}` is the work of {layout.inside(maker.notebook)}.")
    if not jobs:
        raise InputError(f"Study `{study.name}` skips this notebook. Go on to the next one.")
    for name in jobs[0].coordinates:
        if parameters.get(name) is None:
            continue
        values = dict.fromkeys(str(getattr(job, name)) for job in jobs)
        jobs = [job for job in jobs if str(getattr(job, name)) == str(parameters[name])]
        if not jobs:
            raise InputError(
                f"`{name}` is `{parameters[name]}`; here it can be: {', '.join(values)}."
            )
    return jobs


def changes_from(step: Step, job: Job, parameters: Parameters) -> list[str]:
    """As `--set` takes them. A parameter that is None changes nothing."""
    given = {name: value for name, value in parameters.items() if value is not None}
    for_one = [name for name in _OF_ONE_SETUP if name in given]
    if for_one and "trainable" in step.parameters and "setup" not in given:
        raise InputError(f"`{for_one[0]}` is for one setup. Say which, with the parameter `setup`.")
    values = {name: given[name] for name in step.parameters if name in given}
    if "noise_multiplier" in values:  # Or the study's target would win over it.
        values.setdefault("target_epsilon", None)
    if values.get("window") == 0:
        values["window"] = None
    changes = []
    for name, value in values.items():
        is_typed_list = isinstance(value, str) and value.startswith("[")  # As `-p` gives one.
        text = value if is_typed_list else yaml_files.as_value(value)
        changes.append(f"{step.parameters[name].format(**job.coordinates)}={text}")
    return changes


def with_changes(study: Study, changes: list[str]) -> Study:
    if not changes:
        return study
    origin = f"Study `{study.name}`"
    folder = Path(layout.working_folder())
    try:
        return studies.study_from(study.model_dump(), origin, changes, [], folder)
    except InputError as error:
        if "valid list" not in str(error):
            raise
        raise InputError(
            f"{error} Give papermill a list as in -y 'types: [PERSON, ORG]'."
        ) from None
