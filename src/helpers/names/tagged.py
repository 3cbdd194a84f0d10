"""The names that a tagger's training file marks, from its tag for each word."""

import json
import re
from collections import Counter
from collections.abc import Iterable

TAG = re.compile(r"O|[BIESLU]-\S+")


def outside_tag(truths: Iterable[str]) -> str:
    """Of tags that are only numbers, the commonest is taken for the one that marks no name."""
    counts = Counter(tag for truth in truths if truth for tag in json.loads(truth))
    return counts.most_common(1)[0][0] if counts and all(map(str.isdecimal, counts)) else "O"


def tagged_spans(text: str, truth: str, outside: str = "O") -> list[tuple[int, int]]:
    """Where each name starts and ends, for tags in IO, IOB1, IOB2, BIOES or BILOU."""
    spans: list[tuple[int, int]] = []
    open_kind = None
    for word, tag in zip(re.finditer(r"\S+", text), json.loads(truth), strict=True):
        mark, kind = tag.split("-", 1) if tag != "O" and TAG.fullmatch(tag) else ("I", tag)
        kind = "a number" if kind.isdecimal() else kind  # It does not say where a name starts.
        if tag != outside:
            goes_on = kind == open_kind and mark in "IEL"
            spans.append((spans.pop()[0] if goes_on else word.start(), word.end()))
        open_kind = kind if tag != outside and mark in "BI" else None
    return spans
