"""Say at what scale, and with which approximations, a result was measured."""

import pandas as pd

from helpers.settings.config import AUDITED
from helpers.storage.results import select


def datasets(results: pd.DataFrame) -> list[str]:
    return list(results.dataset.dropna().unique())


def _setting(results: pd.DataFrame, name: str) -> int:
    values = select(results, "setting", group=name).value
    return int(values.max()) if len(values) else 0


def headline_setup(results: pd.DataFrame) -> str:
    return AUDITED if results.setup.eq(AUDITED).any() else "full"


def edits(results: pd.DataFrame) -> str:
    notebooks = ", ".join(select(results, "edited").group.str.split().str[0].unique())
    return f"Edited code, and not entleak's own, ran in {notebooks}." if notebooks else ""


def sampling(results: pd.DataFrame) -> str:
    window = _setting(results, "window")
    sampler = f"windowed sampler (window {window}), an approximation" if window else "exact sampler"
    samples, length = _setting(results, "samples"), _setting(results, "length")
    return f"Ours: {samples:,} samples of {length} tokens for each setup and prompt; {sampler}."


def training(results: pd.DataFrame) -> str:
    rows = select(results, "rows", group="train")
    sizes = ", ".join(f"{row.value:,.0f} ({row.dataset})" for row in rows.itertuples())
    note = f"Ours: {sizes} training texts, cut to {_setting(results, 'max_length')} tokens"
    if len(select(results, "rows", group="canary")):
        note += ", plus planted canaries"
    if _setting(results, "cached_frozen_layers"):
        note += "; Partial and DP ran their frozen layers once, without dropout"
    return note + "."


def pretraining(results: pd.DataFrame) -> str:
    searched = select(results, "pretraining_characters").drop_duplicates("group")
    corpora = " and ".join(
        f"{row.group} ({row.value:,.0f} characters)" for row in searched.itertuples()
    )
    return f"Our Private means absent from {corpora}; the paper's, from Wikipedia and BookCorpus."
