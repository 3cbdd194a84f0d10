"""Ask a masked language model for the next token of many equally long texts at once."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from helpers.bert.encoder import attend, embed, finish_layer
from helpers.bert.hardware import Machine


class ExactPredictor:
    """Appends the `blank` tokens to each text, and reads the logits at the first of them.

    With `visible` false, no position attends to the blank, not even the blank itself.
    """

    def __init__(self, model: Any, machine: Machine, blank: list[int], visible: bool) -> None:
        self.model = model.to(machine.device, machine.dtype).eval()
        self.machine, self._visible = machine, visible
        self._blank = torch.tensor(blank, device=machine.device)

    def start(self, rows: int) -> None:
        """A new batch of so many texts begins."""

    def follow(self, parents: Tensor) -> None:
        """Beam sampling has replaced row `i` by a copy of row `parents[i]`."""

    @torch.inference_mode()
    def __call__(self, tokens: Tensor) -> Tensor:
        """Rows may join at the end of the batch from one call to the next."""
        return self.model.cls(self._blank_states(tokens)).float()

    def _blank_states(self, tokens: Tensor) -> Tensor:
        return self._encode_rows(tokens, range(len(tokens)), 0)

    def _encode_rows(self, tokens: Tensor, rows: range, start: int) -> Tensor:
        step = max(1, self.machine.inference_tokens // (tokens.shape[1] - start + len(self._blank)))
        parts = [slice(first, min(first + step, rows.stop)) for first in rows[::step]]
        return torch.cat([self._encode(tokens[part], part, start) for part in parts])

    def _encode(self, tokens: Tensor, rows: slice, start: int) -> Tensor:
        """The blank's last state, from encoding the positions from `start` on."""
        bert, length = self.model.bert, tokens.shape[1]
        asked = torch.cat([tokens[:, start:], self._blank.expand(len(tokens), -1)], 1)
        states = embed(bert, asked, start + torch.arange(asked.shape[1], device=tokens.device))
        attended_count = asked.shape[1] if self._visible else length - start

        def heads(projected: Tensor) -> Tensor:
            return projected.unflatten(-1, (bert.config.num_attention_heads, -1)).transpose(1, 2)

        for depth, layer in enumerate(bert.encoder.layer):
            own, seen = layer.attention.self, states[:, :attended_count].contiguous()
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
        self.start(0)

    def start(self, rows: int) -> None:
        config, machine = self.model.config, self.machine
        heads = config.num_attention_heads
        empty = torch.zeros(2, rows, heads, 0, config.hidden_size // heads)
        self._memory = [empty.to(machine.device, machine.dtype)] * config.num_hidden_layers
        self._known = 0

    @torch.inference_mode()
    def follow(self, parents: Tensor) -> None:
        moved = (parents != torch.arange(len(parents), device=parents.device)).nonzero()[:, 0]
        for memory in self._memory if len(moved) else []:
            memory[:, moved] = memory[:, parents[moved]]

    def _blank_states(self, tokens: Tensor) -> Tensor:
        for depth, memory in enumerate(self._memory):
            if (lacking := tokens.shape[1] + len(self._blank) - memory.shape[3]) > 0:
                growth = lacking + -lacking % self._GROWTH
                self._memory[depth] = functional.pad(memory, (0, 0, 0, growth))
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
