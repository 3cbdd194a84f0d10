"""DP's coin flips and noise from the operating system's generator, for weights to be released.

torch's generator is predictable from its seed or its output, and Opacus's own secure mode needs a
package that is no longer maintained.
"""

import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor


def uniform(count: int) -> Tensor:
    """In the open interval from 0 to 1, with 52 random bits each."""
    bits = np.frombuffer(os.urandom(8 * count), np.uint64) >> np.uint64(12)
    return torch.from_numpy((bits + 0.5) / 2**52)


def gaussian(count: int) -> Tensor:
    """A sum of four, since one float's rounding gives it away (Holohan and Braghin, 2021)."""
    return torch.special.ndtri(uniform(4 * count)).view(4, count).sum(0) / 2


def choice(rows: list[int]) -> int:
    return secrets.choice(rows)


@dataclass
class PoissonBatches:
    rows: int
    steps: int

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[list[int]]:
        for _ in range(self.steps):
            yield (uniform(self.rows) < 1 / self.steps).nonzero().flatten().tolist()


def use_secure_noise(optimizer: Any) -> None:
    """Replace the noise of an Opacus optimizer. Its clipping and accounting stay as they are."""

    def add_noise() -> None:
        spread = optimizer.noise_multiplier * optimizer.max_grad_norm
        for weights in optimizer.params:
            noise = (spread * gaussian(weights.numel())).to(weights).view_as(weights)
            weights.grad = weights.summed_grad.view_as(weights) + noise

    optimizer.add_noise = add_noise
