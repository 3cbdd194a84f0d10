"""What a tokenizer does to text."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from helpers.models import hub
from helpers.settings.config import PAIR_MARK

CHUNK = 1024
_BROKEN = "\N{REPLACEMENT CHARACTER}"


def halves_of(tokenizer: Any, text: str) -> tuple[str, str] | str:
    """A pair's two texts, if `load_tokenizer` was told that the model reads pairs."""
    if PAIR_MARK not in text or not getattr(tokenizer, "reads_pairs", False):
        return text
    first, _, second = text.partition(PAIR_MARK)
    return first.removesuffix(" "), second.removeprefix(" ")


def encode(tokenizer: Any, texts: Sequence[str], max_length: int, **options: Any) -> Any:
    inputs = [halves_of(tokenizer, text) for text in texts]
    return tokenizer(inputs, truncation=True, max_length=max_length, **options)


def tokenize(tokenizer: Any, texts: Sequence[str], max_length: int) -> list[list[int]]:
    """Texts as the model reads them: cut to length, between `[CLS]` and `[SEP]`."""
    sequences: list[list[int]] = []
    for start in range(0, len(texts), CHUNK):
        sequences += encode(tokenizer, texts[start : start + CHUNK], max_length).input_ids
    return sequences


def pieces(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """The word pieces of each text as it stands after a space, which RoBERTa's pieces include."""
    spaced = [" " + text for text in texts]
    return list(tokenizer(spaced, add_special_tokens=False).input_ids) if spaced else []


def as_decoded(tokenizer: Any, texts: Sequence[str]) -> list[str]:
    """An uncased model cannot write capitals or accents, so they are not asked of it."""
    normalizer = tokenizer.backend_tokenizer.normalizer
    if normalizer is None or "A" in normalizer.normalize_str("A"):
        return list(texts)
    return [normalizer.normalize_str(text) for text in texts]


def is_for_decoder(tokenizer: Any) -> bool:
    """Whether it came with a model that reads from left to right, such as GPT-2."""
    folder = Path(tokenizer.name_or_path)
    return (folder / "config.json").is_file() and hub.is_decoder(folder)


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
