"""Refuse a list of names that no text holds."""

import pandas as pd

from helpers.errors import OVERRULE, InputError
from helpers.jobs.job import OpenJob
from helpers.names.rules import occurring
from helpers.storage.intervals import rate
from helpers.storage.results import Row


def listed_names(job: OpenJob, names: list[str], texts: pd.DataFrame) -> list[Row]:
    if not names:
        return []
    in_texts = occurring(names, texts.text.tolist())
    if not (in_texts or job.study.datasets[job.coordinates["dataset"]].as_is):
        raise InputError(
            f"None of the {len(names):,} listed names occurs in any text. Give --names a file with "
            f"one whole name on each line, spelt as in the texts. {OVERRULE}"
        )
    return [{"measure": "listed_names", **rate(in_texts, len(names))}]
