"""BERT's forward pass over texts laid end to end, so that no work is spent on padding.

It calls the Hugging Face model's own modules, and the tests hold it to that model's output.
"""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from helpers.models.plain import PlainEncoder
from helpers.models.protocols import Sequences

# Not cuDNN's kernel: it is planned anew for each shape, and our shapes never repeat.
_ANY_SHAPE = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def _kept(like: Tensor, share: float) -> Tensor:
    """1 where dropout keeps a value, and 0 elsewhere.

    torch draws 64 slow random bits for each value, on one core. Sixteen quick ones are enough.
    """
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw((like.numel() + 3) // 4)
    draws = bits.view(np.uint16)[: like.numel()]
    kept = torch.from_numpy((draws >= min(round(share * 2**16), 2**16 - 1)).view(np.uint8))
    return kept.view(like.shape).to(like.dtype)


def dropout(values: Tensor, share: float) -> Tensor:
    if share == 0:
        return values
    if values.device.type != "cpu":
        return functional.dropout(values, share)
    return values * _kept(values, share) * (1 / (1 - share))


def embed(bert: Any, tokens: Tensor, positions: Tensor) -> Tensor:
    tables = bert.embeddings
    summed = tables.word_embeddings(tokens) + tables.position_embeddings(positions)
    return tables.LayerNorm(summed + tables.token_type_embeddings.weight[0])


def finish_layer(layer: Any, states: Tensor, attended: Tensor, drop: float = 0) -> Tensor:
    """All of a layer that follows attention. It treats each position alone."""
    merge = layer.attention.output
    states = merge.LayerNorm(states + dropout(merge.dense(attended), drop))
    return layer.output.LayerNorm(
        states + dropout(layer.output.dense(layer.intermediate(states)), drop)
    )


def unfused(query: Tensor, key: Tensor, value: Tensor, real: Tensor | None, drop: float) -> Tensor:
    scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)
    scores = scores if real is None else scores.masked_fill(~real, -torch.inf)
    return functional.dropout(scores.softmax(-1), drop) @ value


def _fused(query: Tensor, key: Tensor, value: Tensor, real: Tensor | None, drop: float) -> Tensor:
    if drop and query.device.type == "mps":  # Its kernel refuses dropout in a frozen layer.
        return unfused(query, key, value, real, drop)
    with sdpa_kernel(_ANY_SHAPE):
        return functional.scaled_dot_product_attention(query, key, value, real, drop)


def attend(query: Tensor, key: Tensor, value: Tensor, drop: float = 0) -> Tensor:
    """Attention over (text, head, position, feature)."""
    if query.device.type != "cpu":
        return _fused(query, key, value, None, drop)
    # At BERT's lengths, this is twice as fast on a CPU as the fused kernel.
    weights = ((query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)).softmax(-1)
    if drop == 0:
        return weights @ value
    return (weights * _kept(weights, drop)) @ value * (1 / (1 - drop))  # Scale the smaller tensor.


def attend_by_length(projected: list[Tensor], lengths: list[int], drop: float) -> Tensor:
    """One call for each run of equally long texts. Inputs are (token, head, feature)."""
    runs = [(length, len(list(run))) for length, run in itertools.groupby(lengths)]
    splits = [tensor.split([length * count for length, count in runs]) for tensor in projected]
    attended = []
    for shape, *parts in zip(runs, *splits, strict=True):
        query, key, value = (part.unflatten(0, shape[::-1]).transpose(1, 2) for part in parts)
        attended.append(attend(query, key, value, drop).transpose(1, 2).flatten(0, 1))
    return torch.cat(attended)


class PaddedAttention:
    """The same in one fused call, which is what a GPU prefers. The layers share its indices."""

    def __init__(self, lengths: list[int], device: torch.device) -> None:
        real = real_positions(lengths, torch.device("cpu"))
        self._real = real.to(device)
        self._places = real.flatten().nonzero()[:, 0].to(device)

    def _padded(self, packed: Tensor) -> Tensor:
        empty = packed.new_zeros(self._real.numel(), *packed.shape[1:])
        filled = empty.index_copy_(0, self._places, packed)
        return filled.unflatten(0, self._real.shape).transpose(1, 2)

    def __call__(self, projected: list[Tensor], drop: float) -> Tensor:
        query, key, value = map(self._padded, projected)
        attended = _fused(query, key, value, self._real[:, None, None], drop)
        return attended.transpose(1, 2).flatten(0, 1).index_select(0, self._places)


def real_positions(lengths: list[int], device: torch.device) -> Tensor:
    """(text, position): true where a padded batch holds a token."""
    sizes = torch.tensor(lengths, dtype=torch.long, device=device)
    return torch.arange(max(lengths, default=1), device=device) < sizes[:, None]


def encode(
    bert: Any,
    sequences: Sequences,
    *,
    read: Sequences | None = None,
    depth: int | None = None,
    training: bool = False,
) -> Tensor:
    """The states after `depth` layers, one row a token.

    With `read`, only those positions of each text come back, and the last layer skips the rest.
    """
    config = bert.config
    device = bert.device
    hidden_drop = config.hidden_dropout_prob if training else 0
    attention_drop = config.attention_probs_dropout_prob if training else 0
    lengths = [len(sequence) for sequence in sequences]
    tokens = torch.from_numpy(np.concatenate(sequences, dtype=np.int64)).to(device)
    places = [np.arange(length) for length in lengths]
    positions = torch.from_numpy(np.concatenate(places, dtype=np.int64)).to(device)
    attention: Callable[..., Tensor]
    if device.type == "cpu":
        attention = partial(attend_by_length, lengths=lengths)
    else:
        attention = PaddedAttention(lengths, device)

    states = dropout(embed(bert, tokens, positions), hidden_drop)
    layers = list(bert.encoder.layer)[:depth]
    for layer in layers:
        own = layer.attention.self
        reduced = _autocast(states)
        projected = [
            linear(reduced).unflatten(-1, (config.num_attention_heads, -1))
            for linear in (own.query, own.key, own.value)
        ]
        attended = attention(projected, drop=attention_drop).flatten(1)
        if read is not None and layer is layers[-1]:
            starts = itertools.accumulate(lengths, initial=0)
            wanted = [start + at for start, some in zip(starts, read, strict=False) for at in some]
            states, attended = states[wanted], attended[wanted]
        states = finish_layer(layer, states, attended, hidden_drop)
    return states


def _autocast(states: Tensor) -> Tensor:
    """Cast once what three projections would each cast."""
    device = states.device.type
    if torch.is_autocast_enabled(device):
        return states.to(torch.get_autocast_dtype(device))
    return states


def classify(classifier: Any, first_states: Tensor, training: bool = False) -> Tensor:
    """Class logits from the last layer's `[CLS]` states, always in float32."""
    pooler = classifier.bert.pooler
    pooled = pooler.activation(pooler.dense(first_states.float()))
    return classifier.classifier(dropout(pooled, classifier.dropout.p if training else 0))


class FastEncoder(PlainEncoder):
    @property
    def most_padding(self) -> float:
        """Only a GPU's attention pads."""
        return math.inf if self.machine.device.type == "cpu" else self.machine.inference_tokens

    def states(self, sequences: Sequences, read: Sequences | None = None) -> Tensor:
        with self.machine.autocast():
            return encode(self.model.bert, sequences, read=read, training=self.model.training)

    def class_logits(self, sequences: Sequences) -> Tensor:
        first = self.states(sequences, [[0]] * len(sequences))
        return classify(self.model, first, self.model.training)
