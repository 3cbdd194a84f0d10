"""A classifier and its texts, arranged to train quickly. The training loop sees row numbers."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from helpers import digests, store
from helpers.bert.encoder import Sequences, classify, encode, real_positions
from helpers.bert.hardware import Machine, passes
from helpers.bert.last_layer import LastLayer
from helpers.bert.packing import pack
from helpers.progress import track


class WholeNetwork:
    """Runs every layer at every step."""

    def __init__(self, classifier: Any, sequences: Sequences, machine: Machine) -> None:
        self.classifier = classifier.to(machine.device)
        self.module: nn.Module = classifier
        self.sequences, self.machine = sequences, machine
        self.lengths = [len(sequence) for sequence in sequences]

    def parts(self, rows: Sequence[int]) -> Iterator[list[int]]:
        """A batch in as few parts as fit in memory."""
        return passes(rows, self.lengths, self.machine.training_tokens(self.classifier.config))

    def states(self, sequences: Sequences, read: Sequences) -> Tensor:
        with self.machine.autocast():
            return encode(self.classifier.bert, sequences, read=read, training=self.module.training)

    def logits(self, rows: Sequence[int]) -> Tensor:
        first = self.states([self.sequences[row] for row in rows], [[0]] * len(rows))
        return classify(self.classifier, first, self.module.training)

    @torch.no_grad()
    def predict(self, rows: Sequence[int]) -> Tensor:
        """Logits without dropout, in the order of `rows`."""
        self.module.eval()
        found: dict[int, Tensor] = {}
        for part in track(
            list(passes(rows, self.lengths, self.machine.inference_tokens)), "passes"
        ):
            found.update(zip(part, self.logits(part).cpu(), strict=True))
        return torch.stack([found[row] for row in rows])


class LastLayerNetwork(WholeNetwork):
    """Trains the last layer alone. With a `cache` folder, the frozen layers run once."""

    def __init__(
        self, classifier: Any, sequences: Sequences, machine: Machine, cache: Path | None
    ) -> None:
        super().__init__(classifier, sequences, machine)
        self.module = LastLayer(classifier)
        pack(classifier.bert.encoder.layer[:-1], machine)
        self._frozen_dropout = cache is None
        self._starts = list(itertools.accumulate(self.lengths, initial=0))
        self._cached = self._fill(cache) if cache else None

    def parts(self, rows: Sequence[int]) -> Iterator[list[int]]:
        """Never split: frozen layers keep no activations. An empty batch is one empty part."""
        yield list(rows)

    @torch.no_grad()
    def _frozen(self, rows: Sequence[int], training: bool) -> dict[int, Tensor]:
        states: dict[int, Tensor] = {}
        for part in passes(rows, self.lengths, self.machine.inference_tokens):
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
        with store.lock(path):
            if not store.is_intact(path):
                with store.checked(path) as temporary, temporary.open("wb") as stream:
                    rows = range(len(self.lengths))
                    for start in track(rows[::128], "frozen layers"):
                        for _, states in sorted(
                            self._frozen(rows[start : start + 128], False).items()
                        ):
                            stream.write(states.cpu().view(torch.uint8).numpy().tobytes())
        return torch.from_numpy(np.memmap(path, np.uint8, "c", shape=shape)).view(dtype)

    def _fingerprint(self) -> str:
        """Covers the texts, and the weights and code through what they make of the first text."""
        first = self._frozen([0], False)[0].float().flatten().tolist()
        checksum = [
            float(weights.detach().cpu().double().sum())
            for weights in self.classifier.bert.parameters()
            if not weights.requires_grad
        ]
        return digests.of_value([list(map(list, self.sequences)), first, checksum])[:16]

    def logits(self, rows: Sequence[int]) -> Tensor:
        if self._cached is None:
            frozen = self._frozen(rows, self.module.training and self._frozen_dropout)
            states = [frozen[row] for row in rows]
        else:
            states = [self._cached[self._starts[row] : self._starts[row + 1]] for row in rows]
        nothing = torch.zeros(0, 1, self.classifier.config.hidden_size)
        padded = pad_sequence(states, batch_first=True) if states else nothing
        real = real_positions([len(state) for state in states], self.machine.device)
        return self.module(padded.to(self.machine.device).float(), real)
