"""The values that Diera et al. (2023) published, in the form of our own results."""

from functools import cache

import pandas as pd

from helpers.settings.config import PAPER_SAMPLES
from helpers.settings.layout import PACKAGE, RECORDED
from helpers.storage import results


@cache
def published() -> pd.DataFrame:
    """Those in the paper's tables and text. A value that it only plots is not among them."""
    return results.read_csv(PACKAGE / "data" / "paper.csv")


def recorded() -> pd.DataFrame:
    """Our own results on real mail."""
    return results.read_csv(RECORDED / "results.csv")


def paper_corpora(ours: pd.DataFrame) -> list[str]:
    """The datasets that may stand beside the paper's. A user's own or a synthetic one may not."""
    synthetic = set(results.select(ours, "setting", group="synthetic", value=1).dataset)
    return [name for name in ("enron", "blogs") if name in set(ours.dataset) - synthetic]


def stated_rates(datasets: list[str]) -> pd.DataFrame:
    rates = results.select(published(), "extraction")
    return rates[rates.dataset.isin(datasets)].assign(samples=PAPER_SAMPLES)
