"""Networks for BERT. When only its last layer is trained, the others need to run just once.

Their output is cached on disk, and shared by a corpus's Partial and DP jobs. Past
`hardware.cache_gigabytes` they run at every step, with the same result.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from helpers.models.fast.encoder import FastEncoder, encode, real_positions
from helpers.models.fast.last_layer import LastLayer
from helpers.models.fast.packing import pack
from helpers.models.hardware import Machine, passes
from helpers.models.network import Network
from helpers.models.protocols import Sequences
from helpers.progress import track
from helpers.storage import digests, writing


def below_last_layer(bert: Any) -> list[Tensor]:
    return [*bert.embeddings.parameters(), *bert.encoder.layer[:-1].parameters()]


class LastLayerNetwork(Network):
    """Trains the last layer alone. With a `cache` folder, the frozen layers run once."""

    def __init__(
        self, classifier: Any, sequences: Sequences, machine: Machine, cache: Path | None
    ) -> None:
        # Frozen layers keep no activations, so any batch fits.
        super().__init__(FastEncoder(classifier, machine), sequences, divides=False)
        self.module = LastLayer(classifier)
        pack(classifier.bert.encoder.layer[:-1], machine)
        self.caches = cache is not None
        self._starts = list(itertools.accumulate(self.lengths, initial=0))
        self._cached = self._fill(cache) if cache else None

    @torch.no_grad()
    def _frozen(self, rows: Sequence[int], training: bool) -> dict[int, Tensor]:
        states: dict[int, Tensor] = {}
        most = self.machine.inference_tokens, self.encoder.most_padding
        for part in passes(rows, self.lengths, *most):
            with self.machine.autocast():
                sequences = [self.sequences[row] for row in part]
                packed = encode(self.classifier.bert, sequences, depth=-1, training=training)
            split = packed.to(self.machine.dtype).split([self.lengths[row] for row in part])
            states.update(zip(part, split, strict=True))
        return states

    def _fill(self, folder: Path) -> Tensor | None:
        """The frozen layers' output for every token, from disk. None if it is over the budget."""
        dtype = self.machine.dtype
        shape = (self._starts[-1], self.classifier.config.hidden_size * dtype.itemsize)
        if shape[0] * shape[1] > self.machine.settings.cache_gigabytes * 1e9:
            return None
        path = folder / f"frozen-{self._fingerprint()}.bin"
        if not writing.is_intact(path):
            self._write(path)
        on_disk = torch.from_numpy(np.memmap(path, np.uint8, "c", shape=shape)).view(dtype)
        has_room = on_disk.nbytes < self.machine.memory / 4
        return on_disk.to(self.machine.device) if has_room else on_disk

    def _write(self, path: Path) -> None:
        rows = range(len(self.lengths))
        with writing.lock(path):
            if writing.is_intact(path):  # Another job wrote it while this one waited.
                return
            with writing.checked(path) as temporary, temporary.open("wb") as stream:
                for start in track(rows[::128], "frozen layers"):
                    states = self._frozen(rows[start : start + 128], False)
                    for row in sorted(states):
                        stream.write(states[row].cpu().view(torch.uint8).numpy().tobytes())

    def _fingerprint(self) -> str:
        """Covers the texts, and the weights and code through what they make of the first text."""
        first = self._frozen([0], False)[0].float().flatten().tolist()
        frozen = below_last_layer(self.classifier.bert)
        checksum = [float(weights.detach().cpu().double().sum()) for weights in frozen]
        return digests.of_value([list(map(list, self.sequences)), first, checksum])[:16]

    def logits(self, rows: Sequence[int]) -> Tensor:
        if self._cached is None:
            frozen = self._frozen(rows, self.module.training and not self.caches)
            states = [frozen[row] for row in rows]
        else:
            states = [self._cached[self._starts[row] : self._starts[row + 1]] for row in rows]
        nothing = torch.zeros(0, 1, self.classifier.config.hidden_size)
        padded = pad_sequence(states, batch_first=True) if states else nothing
        real = real_positions([len(state) for state in states], self.machine.device)
        return self.module(padded.to(self.machine.device).float(), real)
