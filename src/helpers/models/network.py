"""A classifier and its texts. The training loop sees row numbers."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from helpers.models.hardware import passes
from helpers.models.plain import PlainEncoder
from helpers.models.protocols import Sequences
from helpers.progress import track


class Network:
    # Whether the frozen layers run once, and so without dropout.
    caches = False

    def __init__(self, encoder: PlainEncoder, sequences: Sequences, divides: bool = True) -> None:
        self.encoder = encoder
        self.classifier = encoder.model
        self.machine = encoder.machine
        self.module: nn.Module = encoder.model
        self.sequences = sequences
        self.lengths = [len(sequence) for sequence in sequences]
        self._divides = divides

    def parts(self, rows: Sequence[int]) -> Iterable[list[int]]:
        """A batch in parts that fit in memory and need little padding. DP needs it whole."""
        most = self.machine.training_tokens(self.classifier.config), self.encoder.most_padding
        return passes(rows, self.lengths, *most) if self._divides else [list(rows)]

    def logits(self, rows: Sequence[int]) -> Tensor:
        return self.encoder.class_logits([self.sequences[row] for row in rows])

    @torch.no_grad()
    def predict(self, rows: Sequence[int]) -> Tensor:
        """Logits without dropout, in the order of `rows`."""
        self.module.eval()
        by_row: dict[int, Tensor] = {}
        most = self.machine.inference_tokens, self.encoder.most_padding
        for part in track(list(passes(rows, self.lengths, *most)), "passes"):
            by_row.update(zip(part, self.logits(part).cpu(), strict=True))
        return torch.stack([by_row[row] for row in rows])
