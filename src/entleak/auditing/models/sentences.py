"""A linear head on a frozen sentence encoder: run it, and store it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import normalize

from entleak.auditing.models import probing
from helpers.models import hub, loading, vocabulary
from helpers.models.hardware import Machine
from helpers.settings.config import PAIR_MARK
from helpers.storage import digests, writing

# The logit of a class that the head does not list, and so never answers.
NEVER = -30.0


class SentenceEncoder:
    """With a `cache` folder, the heads of one study and their probes encode each text once."""

    def __init__(
        self,
        name: str,
        max_length: int,
        machine: Machine,
        cache: Path | None = None,
        cut: str = "head",
        is_level: bool = True,
    ) -> None:
        self.pretrained, self.is_level = hub.pretrained(name, cut=cut), is_level
        self.max_length = min(max_length, hub.shape(self.pretrained.weights).positions)
        # A head's weights are large, and would magnify the rounding of half precision.
        self._machine = replace(machine, dtype=torch.float32)
        self._tokenizer = loading.load_tokenizer(self.pretrained)
        self.model = loading.load_base(self.pretrained)
        files = sorted(self.pretrained.weights.glob("*.*"))
        stamps = [[str(path), path.stat().st_mtime_ns] for path in files]
        self._cache, self._stem = (
            cache,
            f"features-{digests.of_value([stamps, max_length, cut, is_level])[:16]}",
        )
        self._known: dict[str, Tensor] = {}
        for path in filter(
            writing.is_intact, sorted(cache.glob(f"{self._stem}-*.bin")) if cache else []
        ):
            self._known.update(zip(*torch.load(path, weights_only=True), strict=True))

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        joined = [text.replace(PAIR_MARK, " ") for text in texts]
        return vocabulary.tokenize(self._tokenizer, joined, self.max_length)

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """For each text the mean of its last states, scaled as by a layer norm, to length 1."""
        keys = list(map(digests.of_value, texts))
        if new := {k: text for k, text in zip(keys, texts, strict=True) if k not in self._known}:
            means = probing.mean_states(self.model, self.tokens(list(new.values())), self._machine)
            features = normalize(means - means.mean(1, keepdim=True) * self.is_level)
            self._known.update(zip(new, features, strict=True))
            if self._cache:
                path = self._cache / f"{self._stem}-{digests.of_value(list(new))[:16]}.bin"
                with writing.checked(path) as temporary, temporary.open("wb") as stream:
                    torch.save([list(new), features], stream)
        return torch.stack([self._known[key] for key in keys])


@dataclass(frozen=True)
class Head:
    centre: Tensor
    weight: Tensor
    bias: Tensor

    def inputs(self, features: Tensor) -> Tensor:
        return normalize(features - self.centre)

    def __call__(self, features: Tensor) -> Tensor:
        return self.inputs(features) @ self.weight.T + self.bias

    def listed(self, classes: list[str]) -> tuple[Self, list[int]]:
        """Without the classes that it never answers, and the places of the others."""
        kept = [at for at in range(len(classes)) if self.weight[at].any() or self.bias[at] != NEVER]
        return replace(self, weight=self.weight[kept], bias=self.bias[kept]), kept

    def save(self, path: Path) -> None:
        save_file({name: one.float().contiguous() for name, one in vars(self).items()}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))
