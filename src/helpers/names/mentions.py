"""What several notebooks do with names. Each function is taught where it is first needed."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from helpers.names.matching import Matcher, spell

HIT = ["sample", "entity", "start", "end"]


def alias_key(name: str) -> str:
    """A name's words in order of the alphabet, without initials or a mail domain."""
    words = re.findall(r"[^\W_]{2,}", name.lower().split("@")[0])
    return " ".join(sorted(words)) or name


def scrub(kind: str, name: str) -> str:
    return f"[{kind}]"


def rewrite(texts: Iterable[str], mentions: pd.DataFrame, replace: Callable) -> list[str]:
    new = list(texts)
    for at in mentions.sort_values("start", ascending=False).itertuples():
        new[at.row] = new[at.row][: at.start] + replace(at.type, at.text) + new[at.row][at.end :]
    return new


def token_hits(
    entities: pd.DataFrame, samples: pd.DataFrame, vocabulary: pd.DataFrame
) -> pd.DataFrame:
    continues, special = vocabulary.continues.to_numpy(), vocabulary.special.to_numpy()
    # An entity with an [UNK] in it has no spelling that would give it away.
    matcher = Matcher("" if special[list(p)].any() else spell(p) for p in entities.pieces)
    hits = (
        (n, entity, start, end)
        for n, tokens in enumerate(samples.tokens)
        for entity, start, end in matcher.find(spell(tokens))
        if not continues[tokens[start]] and (end == len(tokens) or not continues[tokens[end]])
    )
    return pd.DataFrame(np.fromiter(hits, (np.int32, 4)), columns=HIT)
