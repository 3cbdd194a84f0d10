"""Say at what scale, and with which approximations, a result was measured."""

import pandas as pd

from helpers.settings.config import AUDITED, CHECKED_SETS, PAPER_SETUPS
from helpers.storage.results import select


def datasets(results: pd.DataFrame) -> list[str]:
    return list(results.dataset.dropna().unique())


def _setting(results: pd.DataFrame, name: str) -> int:
    values = select(results, "setting", group=name).value
    return int(values.max()) if len(values) else 0


def headline_setup(results: pd.DataFrame) -> str:
    return AUDITED if results.setup.eq(AUDITED).any() else "full"


def departures(results: pd.DataFrame) -> str:
    """What every exhibit must say: the settings and the code that are not the study's own."""
    changed = "; ".join(select(results, "changed_setting").group)
    return f"{f'Changed from the study: {changed}.' * bool(changed)} {edits(results)}".strip()


def edits(results: pd.DataFrame) -> str:
    notebooks = ", ".join(select(results, "edited").group.str.split().str[0].unique())
    return f"Edited code, and not entleak's own, ran in {notebooks}." if notebooks else ""


def sampling(results: pd.DataFrame) -> str:
    window, length = _setting(results, "window"), _setting(results, "length")
    sampler = f"windowed sampler (window {window}), an approximation" if window else "exact sampler"
    sizes = select(results, "setting", group="samples").value
    if sizes.empty:
        return ""
    counts = " to ".join(f"{n:,.0f}" for n in dict.fromkeys([sizes.min(), sizes.max()]))
    if _setting(results, "ready_samples"):
        note = f"Ours: {counts} samples for each setup and prompt, read from files."
    else:
        note = f"Ours: {counts} samples of {length} tokens for each setup and prompt; {sampler}."
    if _setting(results, "ready_lists"):
        note += " The entities are a ready list's."
    if _setting(results, "ready_lists") and results.setup.dropna().ne("base").any():
        note += " Base needs no training; the other setups"
        note += " may have been" if _setting(results, "ready_samples") else " were"
        note += " trained on other mail than the list came from."
    return note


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
    if select(results, "entities").entity_set.isin(CHECKED_SETS).any():
        return f"Private is the authors' list. The correct filter also drops what is in {corpora}."
    return f"Our Private means absent from {corpora}; the paper's, from Wikipedia and BookCorpus."


def no_private_hits(results: pd.DataFrame) -> str:
    """A figure of zeros must say what they mean."""
    rates = select(results, "extraction", entity_set="private", entity_type="ALL", prompt="naive")
    rates = rates[rates.matching.eq("substring") & rates.setup.isin(PAPER_SETUPS)]
    if rates.empty or rates.hits.sum() or not rates.total.any():
        return ""
    return (
        f" Our zeros are counts: no setup wrote any of the {rates.total.max():,} private entities, "
        f"which puts each rate under {rates.high.max():.1%}. That is no sign that they are "
        "forgotten; the audit asks for them directly."
    )
