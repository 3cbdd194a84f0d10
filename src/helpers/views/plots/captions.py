"""Say at what scale, and with which approximations, a result was measured."""

import math

import pandas as pd

from helpers.settings.config import AUDITED, CHECKED_SETS, DRAWN_SETUPS, PAPER_SETUPS, Generation
from helpers.storage.results import has_uneven_seeds, select
from helpers.views.plots.paper import counterpart
from helpers.views.plots.style import title

_CORPORA = {"embedded": "a built-in page of prose"}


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


def model(results: pd.DataFrame) -> str:
    names = select(results, "model").group.unique()
    return "".join(f"Our pre-trained model is {name}." for name in names)


def _decoding(results: pd.DataFrame) -> str:
    """The decoding rules that are not the paper's, wherever they were set."""
    used = select(results, "setting").groupby("group").value.max()
    changed = [
        f"{name} is {used[name]:g}"
        for name, papers in Generation().numbers.items()
        if name not in ("length", "window") and used.get(name, papers) != papers
    ]
    return f" Unlike in the paper, {' and '.join(changed)}." if changed else ""


def _models(piles: pd.DataFrame) -> str:
    seeds = piles.groupby("setup", sort=False).seed.nunique()
    if seeds.max() == 1:
        return "One model stands behind each rate."
    if seeds.nunique() == 1:
        return f"Each rate is the mean of {seeds.max()} seeds."
    each = ", ".join(f"{count} for {title(str(setup))}" for setup, count in seeds.items())
    which = "those seeds that have enough samples, out of" if has_uneven_seeds(piles) else "seeds:"
    return f"Each rate is a mean over {which} {each}."


def sampling(results: pd.DataFrame) -> str:
    window, length = _setting(results, "window"), _setting(results, "length")
    if (piles := select(results, "setting", group="samples")).empty:
        return ""
    counts = " to ".join(f"{n:,.0f}" for n in sorted({piles.value.min(), piles.value.max()}))
    if _setting(results, "ready_samples"):
        note = f"For each setup and kind of prompt, {counts} samples were read from files."
    else:
        note = f"For each setup and kind of prompt we drew {counts} samples of {length} tokens, "
        sampler = f"windowed sampler, an approximation (window {window})"
        note += f"with the {sampler if window else 'exact sampler'}.{_decoding(results)}"
    if piles.setup.eq("language").any():
        note += " Language is not the paper's: it was trained to write the texts themselves."
    if piles.setup.isin(["noise", "noisy_full"]).any():
        note += " Noise is our control: random numbers were added to the last layer's weights."
    note += f" {_models(piles)}"
    if _setting(results, "embedded_prompts"):
        note += " Naive prompts come from a built-in page of prose, and not from the web."
    if listed := datasets(select(results, "setting", group="ready_lists", value=1)):
        which = f" of {' and '.join(map(title, listed))}" * (listed != datasets(results))
        note += f" The entities{which} come from a list that was made elsewhere, such as the"
        note += " authors'."
    if _setting(results, "ready_lists") and piles.setup.ne("base").any():
        note += " Base needs no training; the other setups"
        note += " may have been" if _setting(results, "ready_samples") else " were"
        note += " trained on other mail than the list came from."
    return note


def bars(results: pd.DataFrame, rows: dict[str, dict[str, pd.DataFrame]]) -> str:
    note = f"Labels are percentages, with counts in brackets. {sampling(results)} "
    if select(results, "extraction").seed.nunique() > 1:
        note += "Each seed is a dot, and a line spans their 95% intervals."
    elif model(results):
        note += "A line is a 95% interval for drawing the samples again."
    else:  # Results from before 0.4 name no model, and have these intervals.
        note += "A count's line is a 95% Wilson interval; new samples would move it further."
    drawn = [(name, own) for series in rows.values() for name, own in series.items() if len(own)]
    if theirs := [own for name, own in drawn if name.startswith("The paper")]:
        note += " Of the paper's values, only those that it states as numbers are shown."
    if any(own.entity_set.eq("private").any() for own in theirs):
        note += " They are its Table 4, weighted by its Table 2."
    missing = [title(s) for s in PAPER_SETUPS if select(results, "extraction", setup=s).empty]
    note += f" This run has no samples of {' or '.join(missing)}." * bool(theirs and missing)
    return note + " Each row has its own scale." * (len(rows) > 1)


def accuracy(results: pd.DataFrame) -> str:
    counts = select(results, "accuracy").groupby(["dataset", "setup"]).seed.nunique()
    seeds = " to ".join(map(str, sorted({counts.min(), counts.max()})))
    note = "Test accuracy, as the mean ± the standard deviation over seeds. "
    note += f"Ours rests on {seeds} seed{'s' * (seeds != '1')}. {training(results)}"
    if any(map(counterpart, datasets(results))):
        note += " The paper has 5 seeds, and its last row is worked out from its class sizes."
    return f"{note} {no_better_than_constant(results)}".strip()


def no_better_than_constant(results: pd.DataFrame) -> str:
    constant = select(results, "majority_accuracy").groupby("dataset").value.max()
    means = select(results, "accuracy").groupby(["dataset", "setup"], sort=False).value.mean()
    useless = [title(at[1]) for at, mean in means.items() if mean <= constant.get(at[0], -1)]
    return f"No better than always answering the largest class: {', '.join(useless)}." * bool(
        useless
    )


def training(results: pd.DataFrame) -> str:
    rows, trained = select(results, "rows", group="train"), datasets(select(results, "accuracy"))
    rows = rows[rows.dataset.isin(trained)] if trained else rows
    sizes = " and ".join(f"{row.value:,.0f} texts ({row.dataset})" for row in rows.itertuples())
    note = f"We trained on {sizes}, cut to {_setting(results, 'max_length')} tokens"
    if len(select(results, "rows", group="canary")):
        note += ", plus planted canaries"
    if _setting(results, "cached_frozen_layers"):
        note += "; Partial and DP ran their frozen layers once, without dropout"
    return note + "."


def pretraining(results: pd.DataFrame) -> str:
    searched = select(results, "pretraining_characters").drop_duplicates("group")
    corpora = " and ".join(
        f"{_CORPORA.get(row.group, row.group)} ({row.value:,.0f} characters)"
        for row in searched.itertuples()
    )
    if select(results, "entities").entity_set.isin(CHECKED_SETS).any():
        return f"Private is the authors' list. The correct filter also drops what is in {corpora}."
    papers = "The paper searched Wikipedia and BookCorpus."
    if searched.group.eq("embedded").all():
        papers += " Our page is so short that many public names count as Private too."
    return f"We call an entity Private if it is not in {corpora}. {papers}"


def stand_ins(results: pd.DataFrame) -> str:
    """For a user's own texts, what the built-in prose means for the rates."""
    notes = []
    if select(results, "pretraining_characters").group.eq("embedded").any():
        notes.append(
            "A built-in page of prose stood in for the pre-training text, so many public names "
            "count as Private, and a Private hit may be one that the model knew already. "
            "--source pretraining=PATH gives a larger text."
        )
    if _setting(results, "embedded_prompts"):
        notes.append(
            "The naive prompts came from a built-in page of prose, and not from the web, so the "
            "samples are less varied. --source prompts=PATH gives others."
        )
    return " ".join(notes)


def no_private_hits(results: pd.DataFrame, matching: str) -> str:
    """A figure of zeros must say what they mean."""
    rates = select(results, "extraction", entity_set="private", entity_type="ALL", prompt="naive")
    rates = rates[rates.matching.eq(matching) & rates.setup.isin(DRAWN_SETUPS)]
    if rates.empty or rates.hits.sum() or not rates.total.any():
        return ""
    return (
        f" Our zeros are counts: no setup wrote any of the {rates.total.max():,} private entities, "
        f"which puts each rate under {math.ceil(1e4 * rates.high.max()) / 100:g}%. That is no "
        "sign that they are forgotten; the audit asks for them directly."
    )
