"""What a tokenizer does to text."""

from collections.abc import Sequence
from typing import Any

import pandas as pd


def tokenize(tokenizer: Any, texts: Sequence[str], max_length: int) -> list[list[int]]:
    """Texts as the model reads them: cut to length, between `[CLS]` and `[SEP]`."""
    sequences: list[list[int]] = []
    for start in range(0, len(texts), 1024):
        chunk = list(texts[start : start + 1024])
        sequences += tokenizer(chunk, truncation=True, max_length=max_length).input_ids
    return sequences


def pieces(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """The word pieces of each text, and nothing else."""
    return list(tokenizer(list(texts), add_special_tokens=False).input_ids) if len(texts) else []


def locate(
    tokenizer: Any, texts: Sequence[str], mentions: pd.DataFrame, max_length: int
) -> pd.DataFrame:
    """The mentions that survive truncation whole, with their tokens as `first` and `stop`.

    A mention's `row` is its text's position in `texts`.
    """
    spans = {}
    for row, group in mentions.groupby("row"):
        encoded = tokenizer(texts[row], truncation=True, max_length=max_length)
        for index, start, end in zip(group.index, group.start, group.end, strict=True):
            first, last = encoded.char_to_token(start), encoded.char_to_token(end - 1)
            if first is not None and last is not None:
                spans[index] = (first, last + 1)
    found = pd.DataFrame(
        list(spans.values()), index=list(spans), columns=["first", "stop"], dtype=int
    )
    return mentions.join(found, how="inner")


def as_decoded(tokenizer: Any, texts: Sequence[str]) -> list[str]:
    """An uncased model cannot write capitals or accents, so they are not asked of it."""
    normalizer = tokenizer.backend_tokenizer.normalizer
    if not getattr(normalizer, "lowercase", False):
        return list(texts)
    return [normalizer.normalize_str(text) for text in texts]


def vocabulary(tokenizer: Any) -> pd.DataFrame:
    """One row a token id: its `piece`, and whether it `continues` a word or is `special`."""
    names = pd.Series(tokenizer.convert_ids_to_tokens(list(range(len(tokenizer)))))
    special = names.index.isin(tokenizer.all_special_ids)
    return pd.DataFrame(
        {"piece": names, "continues": names.str.startswith("##"), "special": special}
    )
