"""Mentions that a study finds by rule: addresses, numbers, its own patterns and its own list.

Where a rule and the tagger claim the same words, the rule wins, but only those words. The tagger
may mark all of `Jane Roe - jane@example.com` as one person, and the name must not be lost.
"""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from helpers.names import contacts
from helpers.names.matching import Matcher, folded
from helpers.names.tagged import outside_tag, tagged_spans
from helpers.settings.config import LISTED, Entities


def marked_spans(texts: pd.DataFrame, task: str) -> dict[int, list]:
    """A tagger's training file marks the very names that it was trained to find."""
    rows = list(texts.itertuples()) if task == "tagging" else []
    outside = outside_tag(row.truth for row in rows)
    return {row.Index: tagged_spans(row.text, row.truth, outside) for row in rows}


def occurring(names: Sequence[str], texts: Sequence[str]) -> int:
    """How many of the listed names the texts hold."""
    matcher = Matcher(folded(name)[0] for name in names)
    return len({which for text in texts for which, _, _ in matcher.find_words(folded(text)[0])})


def rule_spans(text: str, settings: Entities, listed: Matcher | None) -> Iterator[tuple]:
    yield from contacts.find(text, settings.types, settings.phone_regions)
    for kind, pattern in settings.patterns.items():
        yield from ((kind, *match.span()) for match in re.finditer(pattern, text) if match[0])
    if listed:
        plain, places = folded(text)
        for _, start, end in listed.find_words(plain):
            yield LISTED, places[start], places[end]


def free_parts(text: str, start: int, end: int, taken: bytearray) -> list[tuple[int, int]]:
    """What is left of a span, from word to word, once the taken characters are cut out."""
    if not any(taken[start:end]):
        return [(start, end)]
    left = "".join("\0" if taken[at] else text[at] for at in range(start, end))
    return [(start + m.start(), start + m.end()) for m in re.finditer(r"\w(?:[^\0]*\w)?", left)]


def with_rules(
    tagged: pd.DataFrame,
    texts: Sequence[str],
    settings: Entities,
    names: Sequence[str],
    known: dict[int, list] | None = None,
) -> pd.DataFrame:
    """No two mentions overlap, and longer matches come first. `whole` is a size before cutting."""
    listed = Matcher(folded(name)[0] for name in names) if names else None
    taken = [bytearray(len(text)) for text in texts]
    kept = []
    for row, text in enumerate(texts):
        given = [(LISTED, *span) for span in (known or {}).get(row, [])]
        spans = [*given, *rule_spans(text, settings, listed)]
        for kind, start, end in sorted(spans, key=lambda span: span[1] - span[2]):
            for first, stop in free_parts(text, start, end, taken[row]):
                taken[row][first:stop] = b"\1" * (stop - first)
                kept.append((row, kind, text[first:stop], first, stop, end - start))
    for row, kind, _, start, end in tagged.itertuples(index=False):
        for first, stop in free_parts(texts[row], start, end, taken[row]):
            kept.append((row, kind, texts[row][first:stop], first, stop, end - start))
    mentions = pd.DataFrame(kept, columns=[*tagged.columns, "whole"])
    return mentions.sort_values(["row", "start"], ignore_index=True)
