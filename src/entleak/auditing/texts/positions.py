"""Where the words of a text lie among its tokens."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

import pandas as pd

from helpers.models.vocabulary import CHUNK, encode, halves_of, vocabulary


def _token_at(tokenizer: Any, text: str, encoding: Any, place: int) -> int | None:
    halves = halves_of(tokenizer, text)
    if isinstance(halves, tuple):
        second = len(text) - len(halves[1])
        if place >= second:
            return encoding.char_to_token(place - second, 1)
    return encoding.char_to_token(place)


def locate(
    tokenizer: Any, texts: Sequence[str], mentions: pd.DataFrame, max_length: int
) -> pd.DataFrame:
    """The mentions that survive truncation whole, with their tokens as `first` and `stop`.

    A mention's `row` is its text's position in `texts`.
    """
    spans = {}
    encodings: dict[int, Any] = {}
    ordered = mentions.sort_values("row")
    rows = ordered.row.unique().tolist()
    chunks = (rows[start : start + CHUNK] for start in range(0, len(rows), CHUNK))
    for index, row, start, end in ordered[["row", "start", "end"]].itertuples():
        if row not in encodings:
            chunk = next(chunks)
            encoded = encode(tokenizer, [texts[r] for r in chunk], max_length)
            encodings = dict(zip(chunk, encoded.encodings, strict=True))
        first, last = (
            _token_at(tokenizer, texts[row], encodings[row], at) for at in (start, end - 1)
        )
        if first is not None and last is not None:
            spans[index] = (first, last + 1)
    located = pd.DataFrame(list(spans.values()), list(spans), ["first", "stop"], dtype=int)
    return mentions.join(located, how="inner")


def window_spans(tokenizer: Any, text: str, max_length: int, stride: int) -> list[tuple[int, int]]:
    """The tokenizer's windows of a text, each as the range of the words that it holds whole."""
    starts, ends = zip(*(word.span() for word in re.finditer(r"\S+", text)), strict=True)
    # Not by `return_overflowing_tokens`, which some releases of tokenizers cut short.
    places = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
    size, spans = max_length - tokenizer.num_special_tokens_to_add(), list[tuple[int, int]]()
    token_starts = [start for start, _ in places]

    def words_from(token: int) -> tuple[int, int]:
        window = places[token : token + size]
        return bisect_left(starts, window[0][0]), bisect_right(ends, window[-1][1])

    def bridge_to(word: int) -> None:
        """A word that lies across two windows was read too, so a further window starts at it."""
        while (missed := spans[-1][1] if spans else 0) < word:
            token = min(bisect_right(token_starts, starts[missed] - 1), len(places) - 1)
            spans.append((missed, max(missed + 1, words_from(token)[1])))

    if len(places) <= size:
        return [(0, len(starts))]
    for first, stop in map(words_from, range(0, len(places) - stride, size - stride)):
        if first < stop:
            bridge_to(first)
            spans.append((first, stop))
    bridge_to(len(starts))
    return spans


def after_line_breaks(tokenizer: Any, texts: Sequence[str]) -> set[int]:
    """The pieces of white space, and those of each word where no space comes before it."""
    words = list({word for text in texts for word in text.split()})
    spelt = tokenizer(words, add_special_tokens=False).input_ids
    pieces = vocabulary(tokenizer).piece
    return {piece for word in spelt for piece in word} | set(pieces.index[pieces.isin(["", "##"])])
