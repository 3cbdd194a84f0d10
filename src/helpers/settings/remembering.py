"""Keep a study's resolved settings under `runs/`, for the later notebooks and commands."""

from pathlib import Path

import yaml

from helpers.settings.config import Study
from helpers.settings.studies import load_study
from helpers.storage import digests
from helpers.storage.store import Store
from helpers.storage.writing import write_text


def as_yaml(study: Study) -> str:
    return str(yaml.safe_dump(study.model_dump(), sort_keys=False, allow_unicode=True))


def remember(study: Study, store: Store) -> Path:
    """Store the study as it was resolved, with `--set` and `--source` in it, as the latest one."""
    settings = as_yaml(study)
    path = store.home(study.name) / f"{digests.of_value(settings)[:16]}.yaml"
    write_text(path, settings)
    write_text(store.latest(study.name), settings)
    (store.home(study.name) / "live" / "changes.json").unlink(missing_ok=True)  # Of release 0.4.
    if store.studies()[0] != study.name:  # It ran before, with the same settings.
        store.latest(study.name).touch()
    return path


def start_run(study: Study, store: Store) -> None:
    """With other settings than before, none of the study's results is current any more."""
    latest = store.latest(study.name)
    is_of_0_4 = (store.home(study.name) / "live" / "changes.json").is_file()
    if is_of_0_4 or (latest.is_file() and load_study(str(latest)) != study):
        store.point_only(study.name, {})
    remember(study, store)
