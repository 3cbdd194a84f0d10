"""Tokens that were added to a tokenizer stand in its files as plain text."""

import re
from collections.abc import Iterable

import pandas as pd

from helpers.names.matching import Matcher, folded
from helpers.settings.config import PERSONAL_TYPES, UNTAGGED


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", folded(text.replace("Ġ", " "))[0]))


def names_among(tokens: Iterable[str], mentions: pd.DataFrame) -> pd.DataFrame:
    """Each `token` with each `name` that it holds, or whose word it is if that is a person's."""
    spelt = [
        (part, name.text)
        for name in mentions.drop_duplicates(["type", "text"]).itertuples()
        for whole in [_words(name.text)]
        for part in {whole, *whole.split() * (name.type in (*PERSONAL_TYPES, UNTAGGED))}
        if len(part) >= 3
    ]
    matcher = Matcher(part for part, _ in spelt)
    found = {
        (token, spelt[which][1])
        for token in tokens
        for which, _, _ in matcher.find_words(_words(token))
    }
    return pd.DataFrame(sorted(found), columns=["token", "name"])
