"""Tell whether texts are in the name tagger's language."""

import random
from collections.abc import Sequence

_SAMPLE, _FEWEST_WORDS, _MOST_CHARACTERS = 2000, 8, 1000
# How much likelier another language must be, in nats. Jargon and odd names fall short of it.
_MARGIN = 15


def _words(text: str) -> str:
    """Addresses, codes and numbers belong to no language."""
    words = (word.strip(".,;:!?()\"'") for word in text[:_MOST_CHARACTERS].split())
    return " ".join(word for word in words if word.isalpha() or not word.isascii())


def count_foreign(texts: Sequence[str], expected: str) -> tuple[int, int]:
    """Of a sample, the texts in another language, and all that are long enough to tell."""
    import py3langid

    foreign = judged = 0
    for text in map(_words, random.Random(0).sample(texts, min(_SAMPLE, len(texts)))):
        # Bytes, as some scripts have no spaces.
        if len(text.encode()) >= 5 * _FEWEST_WORDS:
            scores = dict(py3langid.rank(text))
            if expected not in scores:  # A tagger for many languages, or for a rare one.
                return 0, 0
            judged += 1
            foreign += max(scores.values()) - scores[expected] > _MARGIN
    return int(foreign), judged


def is_in_capitals(text: str) -> bool:
    """A mail address or a signature in lower case does not make the rest readable."""
    return sum(map(str.isupper, text)) > 4 * sum(map(str.islower, text))
