"""A causal language model writes with a cache of what it has read, whatever its family."""

import inspect
from typing import Any

import torch
from torch import Tensor

from helpers.models.hardware import Machine


class CachedPredictor:
    """No token's state depends on later ones, so a step reads only the newest, and is exact.

    Rows that are still in their prompts read along, since a cache cannot take in rows later.
    """

    def __init__(self, model: Any, machine: Machine) -> None:
        self.model = model.to(machine.device, machine.dtype).eval()
        self.machine = machine
        accepted = inspect.signature(model.forward).parameters
        self._options = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        # Its name depends on the release of transformers, and a model ignores the wrong one.
        self._cache_name = "cache" if "cache" in accepted else "past_key_values"
        self.start(torch.zeros(0, 0))

    def start(self, prompts: Tensor) -> None:
        self._prompts = prompts.clone()
        self._read = 0
        self._cache: Any = None

    @torch.inference_mode()
    def follow(self, parents: Tensor) -> None:
        rows = torch.arange(len(self._prompts), device=parents.device)
        if self._cache is not None and not torch.equal(parents, rows[: len(parents)]):
            self._cache.reorder_cache(torch.cat([parents, rows[len(parents) :]]))

    @torch.inference_mode()
    def __call__(self, tokens: Tensor) -> Tensor:
        every = torch.cat([tokens, self._prompts[len(tokens) :, : tokens.shape[1]]])
        known = {} if self._cache is None else {self._cache_name: self._cache}
        unread = every[:, self._read :]
        output = self.model(input_ids=unread, use_cache=True, **known | self._options)
        # A model that keeps no such cache reads the whole text again.
        self._cache = output.get(self._cache_name)
        self._read = 0 if self._cache is None else tokens.shape[1]
        return output.logits[: len(tokens), -1].float()
