"""What a tokenizer does to text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from helpers.sources.records import PAIR_MARK

_CHUNK = 1024
_BROKEN = "\N{REPLACEMENT CHARACTER}"


def _halves(tokenizer: Any, text: str) -> tuple[str, str] | str:
    if PAIR_MARK not in text or not getattr(tokenizer, "reads_pairs", False):
        return text
    first, _, second = text.partition(PAIR_MARK)
    return first.removesuffix(" "), second.removeprefix(" ")


def encode(tokenizer: Any, texts: Sequence[str], max_length: int, **options: Any) -> Any:
    inputs = [_halves(tokenizer, text) for text in texts]
    return tokenizer(inputs, truncation=True, max_length=max_length, **options)


def _token_at(tokenizer: Any, text: str, encoding: Any, place: int) -> int | None:
    halves = _halves(tokenizer, text)
    if isinstance(halves, tuple) and place >= (second := len(text) - len(halves[1])):
        return encoding.char_to_token(place - second, 1)
    return encoding.char_to_token(place)


def tokenize(tokenizer: Any, texts: Sequence[str], max_length: int) -> list[list[int]]:
    """Texts as the model reads them: cut to length, between `[CLS]` and `[SEP]`."""
    sequences: list[list[int]] = []
    for start in range(0, len(texts), _CHUNK):
        sequences += encode(tokenizer, texts[start : start + _CHUNK], max_length).input_ids
    return sequences


def pieces(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """The word pieces of each text as it stands after a space, which RoBERTa's pieces include."""
    spaced = [" " + text for text in texts]
    return list(tokenizer(spaced, add_special_tokens=False).input_ids) if spaced else []


def after_line_breaks(tokenizer: Any, texts: Sequence[str]) -> set[int]:
    """The pieces of white space, and those of each word where no space comes before it."""
    words = list({word for text in texts for word in text.split()})
    spelt = tokenizer(words, add_special_tokens=False).input_ids
    pieces = vocabulary(tokenizer).piece
    return {piece for word in spelt for piece in word} | set(pieces.index[pieces.isin(["", "##"])])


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
    chunks = (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))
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
    found = pd.DataFrame(
        list(spans.values()), index=list(spans), columns=["first", "stop"], dtype=int
    )
    return mentions.join(found, how="inner")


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


def as_decoded(tokenizer: Any, texts: Sequence[str]) -> list[str]:
    """An uncased model cannot write capitals or accents, so they are not asked of it."""
    normalizer = tokenizer.backend_tokenizer.normalizer
    if normalizer is None or "A" in normalizer.normalize_str("A"):
        return list(texts)
    return [normalizer.normalize_str(text) for text in texts]


def is_wordpiece(tokenizer: Any) -> bool:
    """BERT's kind, which spells a word alike wherever it stands, and forgets the spaces."""
    return type(tokenizer.backend_tokenizer.model).__name__ == "WordPiece"


def _spellings(tokenizer: Any, names: Iterable[str]) -> Iterator[bytes]:
    """What each token adds to a text. It is in bytes, since it may be a part of a character."""
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    for name in names:
        # Between two letters, since the spaces at a text's ends are dropped.
        text = tokenizer.convert_tokens_to_string(["a", name, "a"])[1:-1]
        if _BROKEN not in text or _BROKEN in name:
            yield text.encode()
        elif name.startswith("<0x"):  # SentencePiece's name for a byte.
            yield bytes.fromhex(name[3:-1])
        else:
            yield bytes(byte_of[letter] for letter in name)


def vocabulary(tokenizer: Any) -> pd.DataFrame:
    """One row a token id: its `piece`, and whether it `continues` a word or is `special`.

    Pieces are written as BERT writes them: `##` before one that follows without a space.
    Other tokenizers than WordPiece also give each token's exact `spelling`.
    """
    names = pd.Series(tokenizer.convert_ids_to_tokens(list(range(len(tokenizer)))))
    table = pd.DataFrame({"piece": names, "continues": names.str.startswith("##")})
    table["special"] = names.index.isin(tokenizer.all_special_ids)
    if is_wordpiece(tokenizer):
        return table
    spellings = pd.Series(list(_spellings(tokenizer, names)))
    written = spellings.map(lambda spelling: spelling.decode(errors="replace").strip())
    spaced = names.str.startswith(("Ġ", "▁")) | names.index.isin(tokenizer.added_tokens_decoder)
    return table.assign(
        piece=written.where(spaced, "##" + written),
        continues=~spaced & written.map(lambda piece: piece[:1].isalnum() or piece[:1] == _BROKEN),
        spelling=spellings.mask(table.special, b"\n"),
    )
