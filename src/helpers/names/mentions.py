"""Find entities by their word pieces. Notebook 5 teaches it, and the audit uses it too."""

import codecs
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from helpers.names.matching import Matcher, spell

HIT = ["sample", "entity", "start", "end"]
MATCHINGS = ["substring", "token"]  # The figures count by the first.


def token_hits(
    entities: pd.DataFrame, samples: pd.DataFrame, vocabulary: pd.DataFrame
) -> pd.DataFrame:
    special = vocabulary.special.to_numpy()
    # An entity with an [UNK] in it has no spelling that would give it away.
    wanted = [[] if special[list(pieces)].any() else list(pieces) for pieces in entities.pieces]
    search = by_letters if "spelling" in vocabulary else by_pieces
    hits = search(wanted, samples.tokens, vocabulary)
    return pd.DataFrame(np.fromiter(hits, (np.int32, 4)), columns=HIT)


def by_pieces(
    entities: list[list[int]], samples: pd.Series, vocabulary: pd.DataFrame
) -> Iterator[tuple]:
    """For BERT: an entity's pieces in order, and no further piece of the same word."""
    continues = vocabulary.continues.to_numpy()
    matcher = Matcher(map(spell, entities))
    for number, tokens in enumerate(samples):
        for entity, start, end in matcher.find(spell(tokens)):
            if not continues[tokens[start]] and (end == len(tokens) or not continues[tokens[end]]):
                yield number, entity, start, end


def by_letters(
    entities: list[list[int]], samples: pd.Series, vocabulary: pd.DataFrame
) -> Iterator[tuple]:
    """GPT-2 and others split a name by what stands beside it, so any pieces that spell it count."""
    spellings = vocabulary.spelling.to_numpy()

    def letters(tokens: list[int]) -> list[str]:
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        return [decoder.decode(spellings[token]) for token in tokens]

    matcher = Matcher("".join(letters(pieces)).strip() for pieces in entities)
    for number, tokens in enumerate(samples):
        parts = letters(tokens)
        token_at = [place for place, part in enumerate(parts) for _ in part]
        for entity, start, end in matcher.find_words("".join(parts)):
            yield number, entity, token_at[start], token_at[end - 1] + 1


def in_each(search: Callable[[pd.DataFrame], pd.DataFrame], piles: dict) -> dict:
    """Each pile's hits, from one search of them all, since a long list is slow to prepare."""
    if not piles:
        return {}
    hits = search(pd.concat(piles.values(), ignore_index=True))
    by_pile = {}
    start = 0
    for at, pile in piles.items():
        own = hits[hits["sample"].between(start, start + len(pile) - 1)]
        by_pile[at] = own.assign(sample=own["sample"] - start).reset_index(drop=True)
        start += len(pile)
    return by_pile
