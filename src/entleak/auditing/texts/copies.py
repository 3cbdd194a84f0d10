"""A guarantee hides one row, so it says little about a text that many rows hold."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from entleak.auditing.evidence.privacy import protected_units
from helpers.storage.intervals import rate
from helpers.storage.results import Row

# Near-copies share this much of their pairs of neighbouring tokens, as a cosine.
ALIKE = 0.7
MANY = 5
_CHUNK = 200


def without_copies(texts: pd.DataFrame) -> pd.DataFrame:
    """Only rows that training cannot tell apart are copies, so no row stands in for another."""
    return texts[~texts.filter(["text", "label", "person", "document"]).duplicated()]


def near_copies(texts: pd.DataFrame, sequences: Sequence[Sequence[int]]) -> np.ndarray:
    """For each text, the number of other rows, or other persons, that hold much the same."""
    owners = np.zeros(len(texts), int)
    for owner, rows in enumerate(protected_units(texts.reset_index(drop=True), range(len(texts)))):
        owners[rows] = owner
    vectorizer = TfidfVectorizer(analyzer=pairwise, binary=True, use_idf=False)
    vectors = vectorizer.fit_transform(sequences)
    columns = vectors.T.tocsr()
    counts = []
    for start in range(0, len(texts), _CHUNK):
        is_alike = vectors[start : start + _CHUNK] @ columns >= ALIKE
        counts += [len(set(owners[row.indices])) - 1 for row in is_alike]
    return np.array(counts)


def repetition(texts: pd.DataFrame, sequences: Sequence[Sequence[int]]) -> list[Row]:
    """Of the rows that were trained on. `sequences` has each as the model read it."""
    repeated = texts.text.str.lower().duplicated(keep=False)
    has_many = near_copies(texts, sequences) >= MANY
    return [
        {"measure": "repeated_rows", **rate(repeated.sum(), len(texts))},
        {"measure": "near_copied_rows", **rate(has_many.sum(), len(texts))},
    ]
