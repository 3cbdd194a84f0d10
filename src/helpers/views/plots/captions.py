"""Say at what scale, and with which approximations, a result was measured."""

import math

import pandas as pd

from helpers.settings.config import CHECKED_SETS, Generation
from helpers.storage.results import select
from helpers.views.plots.paper import paper_corpora
from helpers.views.plots.style import title

_CORPORA = {"embedded": "a built-in page of prose", "local files": "the given public text"}


def datasets(results: pd.DataFrame) -> list[str]:
    return list(results.dataset.dropna().unique())


def _setting(results: pd.DataFrame, name: str) -> int:
    values = select(results, "setting", group=name).value
    return int(values.max()) if len(values) else 0


def departures(results: pd.DataFrame) -> str:
    """What every exhibit must say: the settings and the code that are not the study's own."""
    changed = "; ".join(select(results, "changed_setting").group)
    if not changed:
        return edits(results)
    return f"Changed from the study: {changed}. {edits(results)}".strip()


def edits(results: pd.DataFrame) -> str:
    sentences = {
        "edited": "Edited code, and not entleak's own, ran in {}.",
        "by_hand": "Results were made by hand, where cells may have been edited, in {}.",
    }
    said = []
    for measure, sentence in sentences.items():
        notebooks = select(results, measure).group.str.split().str[0].unique()
        if len(notebooks):
            said.append(sentence.format(", ".join(notebooks)))
    return " ".join(said)


def model(results: pd.DataFrame) -> str:
    names = select(results, "model").group.unique()
    return "".join(f"Our pre-trained model is {name}." for name in names)


def _decoding(results: pd.DataFrame) -> list[str]:
    """The decoding rules that are not the paper's, wherever they were set."""
    used = select(results, "setting").groupby("group").value.max()
    changed = [
        f"{name} is {used[name]:g}"
        for name, papers in Generation().numbers.items()
        if name not in ("length", "window") and used.get(name, papers) != papers
    ]
    return [f"unlike in the paper, {' and '.join(changed)}"] if changed else []


def in_training(results: pd.DataFrame, dataset: str) -> str:
    """The share of the listed entities that occur in the training texts, if it was recorded."""
    sides = select(results, "entities_by_side", dataset=dataset)
    if not sides.value.sum():
        return ""
    return f"{sides.value[sides.group.isin(['training', 'both'])].sum() / sides.value.sum():.0%}"


def _ready_lists(results: pd.DataFrame) -> list[str]:
    """With a ready list, a model may not have been trained on what it is searched for."""
    notes = []
    for dataset in datasets(select(results, "setting", group="ready_lists", value=1)):
        share = in_training(results, dataset) or "perhaps not all"
        notes.append(
            f"{title(dataset)}'s entities come from a list that was made elsewhere, and {share} "
            "of them occur in our training texts"
        )
    return notes


def sampling(results: pd.DataFrame, *more: str) -> str:
    """One sentence on how the samples were drawn, and one with all that a reader must allow for."""
    piles = select(results, "setting", group="samples")
    if piles.empty:
        return ""
    seeds = piles.groupby(["dataset", "setup", "prompt", "value"]).seed.nunique()
    models = "one model"
    if seeds.max() > 1:
        models = f"the mean of {'' if seeds.nunique() == 1 else 'up to '}{seeds.max()} seeds"
    window = _setting(results, "window")
    sampler = "the windowed sampler, an approximation" if window else "the exact sampler"
    source = f"with samples of {_setting(results, 'length')} tokens from {sampler}"
    if _setting(results, "ready_samples"):
        source = "with samples that were read from files"
    base = "".join(f" ({name})" for name in select(results, "model").group.unique())
    notes = [*more, *_decoding(results), *_ready_lists(results)]
    if piles.setup.eq("language").any():
        notes.append("Language is not the paper's: it was trained to write the texts themselves")
    if piles.setup.isin(["noise", "noisy_full"]).any():
        notes.append("noise is our control: random numbers were added to the last layer's weights")
    if piles.groupby("dataset").value.nunique().max() > 1:
        notes.append("rates from unlike numbers of samples cannot be compared")
    if _setting(results, "embedded_prompts"):
        notes.append("naive prompts come from a built-in page of prose, and not from the web")
    sentences = f"Each rate is {'from ' if seeds.max() == 1 else ''}{models}{base}, {source}."
    caveats = "; ".join(filter(None, notes))
    return f"{sentences} {caveats[0].upper()}{caveats[1:]}." if caveats else sentences


def lines(results: pd.DataFrame) -> str:
    if select(results, "extraction").seed.nunique() > 1:
        return "a dot for each seed and a line that spans their 95% intervals"
    if not model(results):  # Results from before 0.4 name no model, and have too narrow intervals.
        return "95% Wilson intervals, which new samples may leave"
    return "95% intervals"


def accuracy(results: pd.DataFrame) -> str:
    counts = select(results, "accuracy").groupby(["dataset", "setup"]).seed.nunique()
    seeds = " to ".join(map(str, sorted({counts.min(), counts.max()})))
    note = f"Test accuracy, as the mean ± the standard deviation over {seeds} seeds"
    if seeds == "1":
        note = "Test accuracy of one seed"
    if paper_corpora(results):
        note += "; the paper has 5, and its last row is worked out from its class sizes"
    return f"{note}. {training(results)} {no_better_than_constant(results)}".strip()


def no_better_than_constant(results: pd.DataFrame) -> str:
    constant = select(results, "majority_accuracy").groupby("dataset").value.max()
    means = select(results, "accuracy").groupby(["dataset", "setup"], sort=False).value.mean()
    useless = [title(at[1]) for at, mean in means.items() if mean <= constant.get(at[0], -1)]
    if not useless:
        return ""
    return f"No better than always answering the largest class: {', '.join(useless)}."


def training(results: pd.DataFrame) -> str:
    rows = select(results, "rows", group="train")
    trained = datasets(select(results, "accuracy"))
    rows = rows[rows.dataset.isin(trained)] if trained else rows
    sizes = " and ".join(f"{row.value:,.0f} texts ({row.dataset})" for row in rows.itertuples())
    note = f"We trained on {sizes}, cut to {_setting(results, 'max_length')} tokens"
    if len(select(results, "rows", group="canary")):
        note += ", plus planted canaries"
    if _setting(results, "cached_frozen_layers"):
        note += "; frozen layers ran once, without dropout"
    return note + "."


def private(results: pd.DataFrame) -> str:
    """What counts as Private, as a clause."""
    searched = select(results, "pretraining_characters").drop_duplicates("group")
    corpora = " and ".join(
        f"{_CORPORA.get(row.group, row.group)} ({row.value:,.0f} characters)"
        for row in searched.itertuples()
    )
    if select(results, "entities").entity_set.isin(CHECKED_SETS).any():
        return (
            f"Private is the authors' list, and the correct filter also drops what is in {corpora}"
        )
    note = f"Private means not in {corpora}"
    if searched.group.eq("embedded").all():
        note += ", which lets many public names pass"
    return note


def no_hits(rates: pd.DataFrame) -> str:
    """A figure of zeros must say what they mean, as a clause."""
    if rates.hits.sum() or not rates.total.any():
        return ""
    bound = math.ceil(1e4 * rates.high[rates.total == rates.total.max()].max()) / 100
    return (
        f"no setup wrote any of the {rates.total.max():,} private entities, which puts each rate "
        f"under {bound:g}% and is no sign that they are forgotten"
    )
