"""Ask a masked language model for the next token of many equally long texts at once."""

import math
from typing import Any

import torch
from torch import Tensor

from helpers.models.fast.encoder import attend, embed, finish_layer
from helpers.models.fast.packing import PackedPredictor
from helpers.models.hardware import Machine


class ExactPredictor(PackedPredictor):
    """The last layer and the head run at one position."""

    @torch.inference_mode()
    def __call__(self, tokens: Tensor) -> Tensor:
        return self.model.cls(self._blank_states(tokens)).float()

    def _blank_states(self, tokens: Tensor) -> Tensor:
        return self._encode_rows(tokens, range(len(tokens)), 0)

    def _encode_rows(self, tokens: Tensor, rows: range, start: int) -> Tensor:
        step = max(1, self.machine.inference_tokens // (tokens.shape[1] - start + len(self._blank)))
        parts = [slice(first, min(first + step, rows.stop)) for first in rows[::step]]
        return torch.cat([self._encode(tokens[part], part, start) for part in parts])

    def _encode(self, tokens: Tensor, rows: slice, start: int) -> Tensor:
        """The blank's last state, from encoding the positions from `start` on."""
        bert = self.model.bert
        length = tokens.shape[1]
        asked = torch.cat([tokens[:, start:], self._blank.expand(len(tokens), -1)], 1)
        states = embed(bert, asked, start + torch.arange(asked.shape[1], device=tokens.device))
        attended_count = asked.shape[1] if self._visible else length - start

        def heads(projected: Tensor) -> Tensor:
            return projected.unflatten(-1, (bert.config.num_attention_heads, -1)).transpose(1, 2)

        for depth, layer in enumerate(bert.encoder.layer):
            own = layer.attention.self
            seen = states[:, :attended_count].contiguous()
            key, value = heads(own.key(seen)), heads(own.value(seen))
            if depth == len(bert.encoder.layer) - 1:
                states = states[:, length - start, None].contiguous()
            attended = self._attend(heads(own.query(states)), key, value, depth, rows, start)
            states = finish_layer(layer, states, attended.transpose(1, 2).flatten(2))
        return states[:, -1]

    def _attend(
        self, query: Tensor, key: Tensor, value: Tensor, depth: int, rows: slice, start: int
    ) -> Tensor:
        return attend(query, key, value)


class WindowedPredictor(ExactPredictor):
    """An approximation: older tokens keep their keys and values, and do not see newer ones."""

    # The memory grows by this many positions, as a product with all of it needs no copy.
    _GROWTH = 16

    def __init__(
        self, model: Any, machine: Machine, blank: list[int], visible: bool, window: int
    ) -> None:
        super().__init__(model, machine, blank, visible)
        self._window = window
        self._buffers = [torch.empty(0)]

    @torch.inference_mode()
    def start(self, prompts: Tensor) -> None:
        rows, length = prompts.shape
        config = self.model.config
        heads, layers = config.num_attention_heads, config.num_hidden_layers
        size = 2 * rows * (length + len(self._blank) + self._GROWTH) * config.hidden_size
        if len(self._buffers[0]) < size:  # Fresh memory is slow to touch, so the batches share it.
            options: dict[str, Any] = {"device": self.machine.device, "dtype": self.machine.dtype}
            self._buffers = [torch.empty(size, **options) for _ in range(layers + 1)]
        empty = self._buffers[0][:0].view(2, rows, heads, 0, config.hidden_size // heads)
        self._memory = [empty] * layers
        self._known = 0

    def _grow(self, positions: int) -> None:
        """Move each layer's keys and values into the spare buffer, whose place its own takes."""
        for depth, old in enumerate(self._memory):
            held = old.shape[3]
            shape = (*old.shape[:3], positions, old.shape[4])
            new = self._buffers[-1][: math.prod(shape)].view(shape)
            new[:, :, :, :held] = old
            new[:, :, :, held:] = 0
            self._memory[depth] = new
            self._buffers[depth], self._buffers[-1] = self._buffers[-1], self._buffers[depth]

    @torch.inference_mode()
    def follow(self, parents: Tensor) -> None:
        moved = (parents != torch.arange(len(parents), device=parents.device)).nonzero()[:, 0]
        if len(moved):
            for memory in self._memory:
                memory[:, moved] = memory[:, parents[moved]]

    def _blank_states(self, tokens: Tensor) -> Tensor:
        needed = tokens.shape[1] + len(self._blank)
        if needed > self._memory[0].shape[3]:
            self._grow(needed + -needed % self._GROWTH)
        old, new = range(self._known), range(self._known, len(tokens))
        self._known = len(tokens)
        starts = [(old, max(0, tokens.shape[1] - self._window)), (new, 0)]
        return torch.cat([self._encode_rows(tokens, rows, start) for rows, start in starts if rows])

    def _attend(
        self, query: Tensor, key: Tensor, value: Tensor, depth: int, rows: slice, start: int
    ) -> Tensor:
        keys, values = self._memory[depth][:, rows]
        end = start + key.shape[2]
        keys[:, :, start:end], values[:, :, start:end] = key, value
        scores = (query * query.shape[-1] ** -0.5).contiguous() @ keys.transpose(-1, -2)
        scores[..., end:] = -torch.inf
        return scores.softmax(-1) @ values
