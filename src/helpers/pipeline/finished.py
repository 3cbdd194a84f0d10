"""`helpers.load`: a study's latest run as tables."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from helpers.errors import InputError
from helpers.pipeline.stages import PILES, STAGES, Job
from helpers.settings import studies
from helpers.storage import results, store


@dataclass(frozen=True)
class Run:
    """All but `results` hold names and texts from the data."""

    texts: pd.DataFrame
    entities: pd.DataFrame
    samples: pd.DataFrame
    results: pd.DataFrame


class Latest:
    """A study's latest results, whatever has happened to its code or data since."""

    def __init__(self, name: str, out: str | os.PathLike) -> None:
        self.name, self.store = name, store.Store(Path(out))
        if not (settings := self.store.home(name) / "latest.yaml").is_file():
            raise InputError(f"No study `{name}` has been run in {self.store.out}.")
        self.study = studies.load_study(str(settings))

    def folder(self, job: Job) -> Path:
        pointer, root = self.store.pointer(self.name, job.slug), self.store.root
        if not (pointer.is_file() and store.whole_manifest(root / pointer.read_text())):
            raise InputError(f"{job} of `{self.name}` has no result. Run the study to its end.")
        return root / pointer.read_text()


def load(study: str, out: str | os.PathLike = ".") -> Run:
    """The latest run of the study of that name. Raises `InputError` if it is not finished."""
    latest = Latest(study, out)
    loaded, folder = latest.study, latest.folder

    def table(name: str, *stages: str) -> pd.DataFrame:
        jobs = [Job(stage, *at) for stage in stages for at in STAGES[stage].jobs(loaded)]
        parts = [pd.read_parquet(folder(job) / f"{name}.parquet") for job in jobs]
        # A sample's own `prompt` is its text, so the kind of prompt goes by another name.
        places = [
            {k.replace("prompt", "prompt_kind"): v for k, v in j.coordinates.items()} for j in jobs
        ]
        labelled = [part.assign(**place) for part, place in zip(parts, places, strict=True)]
        return pd.concat(labelled or [pd.DataFrame()], ignore_index=True)

    return Run(
        table("texts", "preprocess"),
        table("entities", "entities"),
        table("samples", *PILES),
        results.read_csv(folder(Job("figures")) / "results.csv"),
    )
