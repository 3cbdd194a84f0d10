"""What notebook 4's sampler asks of a model, be it an encoder or a decoder."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from helpers.models.hardware import Machine

Sequences = Sequence[Sequence[int]]


class Predictor(Protocol):
    """Gives the logits of the next token of equally long texts."""

    machine: Machine

    def start(self, prompts: Tensor) -> None:
        """A new batch begins. Each row is a prompt, and then room for the rest of its text."""

    def follow(self, parents: Tensor) -> None:
        """Beam sampling has replaced row `i` by a copy of row `parents[i]`."""

    def __call__(self, tokens: Tensor) -> Tensor:
        """Rows may join at the end of the batch from one call to the next."""
