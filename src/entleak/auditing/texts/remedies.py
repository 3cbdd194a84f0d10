"""Texts as a setup reads them. Training and the attacks must agree on that."""

import random
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby

import pandas as pd

from entleak.readers import synthetic
from helpers.names.matching import folded
from helpers.storage import digests


def scrub(kind: str, name: str) -> str:
    return f"[{kind}]"


def rewrite(texts: Iterable[str], mentions: pd.DataFrame, replace: Callable) -> list[str]:
    new = list(texts)
    for row, own in groupby(mentions.sort_values(["row", "start"]).itertuples(), lambda at: at.row):
        parts, done = [], 0
        for at in own:
            parts += [new[row][done : at.start], replace(at.type, at.text)]
            done = at.end
        new[row] = "".join(parts) + new[row][done:]
    return new


def pseudonym(secret: str, kind: str, name: str) -> str:
    """Without a secret, anyone could work out a name's pseudonym and ask about that."""
    stem = re.sub(r"(?i)(?<=\w)['’]s?$", "", name)
    rng = random.Random(secret + folded(stem)[0])
    if kind in ("MONEY", "CARDINAL") and re.search(r"[^\W\d]{3}", name):  # Written in words.
        return f"{rng.randrange(10, 100_000):,}"
    if kind in ("MONEY", "CARDINAL", "PHONE", "ACCOUNT"):
        return re.sub(r"\d", lambda _: str(rng.randrange(10)), name)
    invented = synthetic.invented_person(rng) if kind == "PERSON" else synthetic.invented_word(rng)
    return invented + name[len(stem) :]


def as_trained(
    texts: Sequence[str], mentions: pd.DataFrame, remedy: str, private: bool = False
) -> list[str]:
    # It takes every text to know this secret. Under DP, no text may bear on another.
    keyed = partial(pseudonym, "" if private else digests.of_value(list(texts)))
    return rewrite(texts, mentions, scrub if remedy == "scrub" else keyed)
