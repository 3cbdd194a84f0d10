"""Refuse texts that seem misread, or that no model could be trained or tested on."""

from collections import Counter

import pandas as pd

from entleak.readers import plausible
from entleak.readers.records import Corpus
from helpers.errors import InputError
from helpers.jobs.job import OpenJob
from helpers.settings import recipes
from helpers.settings.config import CLASSIFYING


def usable_rows(job: OpenJob, corpus: Corpus, rows: pd.DataFrame, dropped: Counter[str]) -> None:
    dataset = job.coordinates["dataset"]
    if recipes.has_a_release(job.study, dataset):
        plausible.check_no_guesses(corpus)
    reading(job, dataset, rows, dropped)
    if rows.label.nunique() < 1 + (job.study.task in CLASSIFYING):
        raise InputError(
            f"A classifier needs two classes or more. `{dataset}` has {rows.label.nunique()}, in "
            f"{len(rows)} usable rows ({dropped.total()} dropped). `entleak inspect` shows them."
        )
    if job.study.datasets[dataset].person and not rows.person.any():
        raise InputError(f"The `person` column of `{dataset}` is empty, or it is no table.")


def reading(job: OpenJob, source: str, rows: pd.DataFrame, dropped: Counter[str]) -> None:
    if not job.study.datasets[job.coordinates["dataset"]].as_is:
        plausible.check(source, rows.text.tolist(), rows.label, dropped)


def splits(job: OpenJob, texts: pd.DataFrame) -> None:
    dataset, study = job.coordinates["dataset"], job.study
    is_tested = not (study.trained_elsewhere or study.datasets[dataset].control)
    wanted = {"train": True, "test": is_tested, "validation": study.split.validation_share}
    for name in (name for name in wanted if wanted[name] and name not in set(texts.split)):
        raise InputError(f"`{dataset}` has too few usable rows ({len(texts)}) for a {name} split.")
