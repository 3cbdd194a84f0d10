"""Find many patterns in a text in one pass, with an Aho-Corasick automaton."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from ahocorasick_rs import AhoCorasick

Match = tuple[int, int, int]


class Matcher:
    """Patterns may repeat, overlap or be empty. An empty one matches nothing."""

    def __init__(self, patterns: Iterable[str]) -> None:
        given = list(patterns)
        # In order, neighbours share their states, and so the processor's cache.
        filled = [at for at, pattern in enumerate(given) if pattern]
        self._owners = sorted(filled, key=lambda at: given[at])
        self._automaton = AhoCorasick([given[at] for at in self._owners], store_patterns=False)

    def find(self, text: str) -> list[Match]:
        """The pattern's index, the start and the end of every occurrence."""
        matches = self._automaton.find_matches_as_indexes(text, overlapping=True)
        return [(self._owners[which], start, end) for which, start, end in matches]

    def find_words(self, text: str) -> list[Match]:
        """Only the occurrences that do not start or end inside a word."""

        def splits_word(at: int) -> bool:
            return 0 < at < len(text) and text[at - 1].isalnum() and text[at].isalnum()

        return [m for m in self.find(text) if not (splits_word(m[1]) or splits_word(m[2]))]


def lowered(text: str) -> str:
    """In lower case, with every character in its place. `str.lower` makes two of `İ`."""
    return text.replace("İ", "i").lower()


def folded(text: str) -> tuple[str, list[int]]:
    """Without case, accents, invisible marks or curly apostrophes; and each character's place."""
    if text.isascii():
        return text.lower(), list(range(len(text) + 1))
    kept = [
        (plain, at)
        for at, character in enumerate(text.translate(str.maketrans("’‘ʼ´", "'" * 4)))
        for plain in unicodedata.normalize("NFKD", character).casefold()
        if not unicodedata.combining(plain) and unicodedata.category(plain) != "Cf"
    ]
    return "".join(plain for plain, _ in kept), [*(at for _, at in kept), len(text)]


def spell(pieces: Sequence[int]) -> str:
    """Word pieces as one character each, so that the same automaton can search them."""
    return (np.asarray(pieces, "<u4") + 0x10000).tobytes().decode("utf-32-le")
