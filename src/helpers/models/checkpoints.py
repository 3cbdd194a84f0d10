"""Let a training loop stop at any moment and go on from the last saved epoch."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from helpers.errors import InputError
from helpers.progress import track
from helpers.settings.config import Recipe
from helpers.storage import writing
from helpers.storage.digests import seed_for


class Epochs:
    """Counts epochs, and keeps the losses. Each epoch is seeded anew, so a resumed run is the same.

    `parts` are what to save and restore: the weights, the optimizer and, under DP, the accountant.
    """

    def __init__(
        self, recipe: Recipe, seed: int, folder: Path | None, *parts: Any, save_seconds: float
    ) -> None:
        self.losses: list[tuple[int, float]] = []
        self._count = recipe.epochs
        self._seed = seed
        self._save_seconds = save_seconds
        # A model that is meant to learn its texts by heart stops when it has.
        self._enough = recipe.memorized_below if recipe.memorize_rows else -math.inf
        self._path = folder / "checkpoint.pt" if folder else None
        self._parts = [part for part in parts if part is not None]
        self._epoch = 0

    def __iter__(self) -> Iterator[int]:
        saved = time.monotonic()
        for epoch in track(range(self._restore(), self._count), "epochs"):
            self._epoch = epoch
            torch.manual_seed(seed_for("epoch", self._seed, epoch))
            yield epoch
            if self.mean_loss() < self._enough:
                return
            if epoch + 1 < self._count and time.monotonic() - saved >= self._save_seconds:
                self._save()
                saved = time.monotonic()

    def record(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise InputError(
                f"The loss diverged in epoch {self._epoch + 1}. Lower `learning_rate`."
            )
        self.losses.append((self._epoch, loss))

    def mean_loss(self) -> float:
        """Over the current epoch."""
        losses = [loss for epoch, loss in self.losses if epoch == self._epoch]
        return sum(losses) / len(losses) if losses else math.inf

    def _save(self) -> None:
        if self._path:
            states = [part.state_dict() for part in self._parts]
            with writing.checked(self._path) as temporary:
                torch.save([self._epoch + 1, self.losses, states], temporary)

    def _restore(self) -> int:
        if not (self._path and writing.is_intact(self._path)):
            return 0
        done, self.losses, states = torch.load(self._path, "cpu", weights_only=True)
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
        return int(done)
