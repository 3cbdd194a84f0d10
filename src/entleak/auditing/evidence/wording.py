"""The attacks ask in tokens. A function, or a model with another tokenizer, needs the words."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd


class Wording:
    """Decoding loses capitals and spacing, so the texts that we can foresee are looked up."""

    def __init__(self, tokenizer: Any, texts: pd.Series) -> None:
        self._tokenizer, self._texts = tokenizer, texts
        self._known: dict[tuple, str] = {}

    def expect_records(self, records: pd.DataFrame) -> None:
        for record in records.itertuples():
            self._known[record.row, *record.tokens] = self._texts[record.row]

    def expect_swaps(self, names: pd.DataFrame, swapped: Callable, pool: pd.DataFrame) -> None:
        spelt = dict(zip(pool.pieces.map(tuple), pool.text, strict=True))
        for name in names.itertuples():
            home = self._texts[name.row]
            self._known[name.row, *name.tokens] = home
            for decoy in map(tuple, name.line_up[1:]):
                written = spelt.get(decoy) or self._tokenizer.decode(decoy)
                tokens = swapped(name, decoy, self._tokenizer.model_max_length)
                self._known.setdefault((name.row, *tokens), home.replace(name.text, written))

    def __call__(self, sequences: Sequence[Sequence[int]], homes: Sequence[int]) -> list[str]:
        return [
            self._known.get((home, *tokens))
            or self._tokenizer.decode(list(tokens), skip_special_tokens=True)
            for tokens, home in zip(sequences, homes, strict=True)
        ]
