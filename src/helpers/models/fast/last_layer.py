"""BERT's last layer and classifier, computed for `[CLS]` alone, in a form that Opacus can clip.

With one query a head, no token needs its key or value: `q . (W x)` is `(W' q) . x`, and a weighted
mean of `W x` is `W` of the weighted mean. The weights are shared with the Hugging Face model.
"""

from typing import Any

import torch
from opacus.grad_sample.utils import register_norm_sampler
from torch import Tensor, nn

from helpers.models.fast.encoder import dropout, finish_layer


class KeySide(nn.Module):
    """Carries each head's query back through the key weights. Softmax cancels the key bias."""

    def __init__(self, key: nn.Linear) -> None:
        super().__init__()
        self.weight = key.weight

    def forward(self, queries: Tensor) -> Tensor:
        return torch.einsum("bhd,hdw->bhw", queries, self.weight.unflatten(0, queries.shape[1:]))


class ValueSide(nn.Module):
    """Applies each head's value weights to its weighted sum of states."""

    def __init__(self, value: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = value.weight, value.bias

    def forward(self, sums: Tensor, total_weights: Tensor) -> Tensor:
        by_head = (sums.shape[1], -1)
        values = torch.einsum("bhw,hdw->bhd", sums, self.weight.unflatten(0, by_head))
        return values + total_weights * self.bias.unflatten(0, by_head)


def _outer_product_norms(inputs: Tensor, gradients: Tensor) -> Tensor:
    """A text's gradient is one outer product for each head, whose norm is a product of norms."""
    return (inputs.square().sum(-1) * gradients.square().sum(-1)).sum(-1).sqrt()


@register_norm_sampler(KeySide)
def _key_norms(layer: KeySide, inputs: list[Tensor], gradients: Tensor) -> dict[Any, Tensor]:
    return {layer.weight: _outer_product_norms(inputs[0], gradients)}


@register_norm_sampler(ValueSide)
def _value_norms(layer: ValueSide, inputs: list[Tensor], gradients: Tensor) -> dict[Any, Tensor]:
    return {
        layer.weight: _outer_product_norms(inputs[0], gradients),
        layer.bias: _outer_product_norms(inputs[1], gradients),
    }


class LastLayer(nn.Module):
    """Runs in float32, so that the norms which DP clips by are exact."""

    def __init__(self, classifier: Any) -> None:
        super().__init__()
        self.config = classifier.config
        layer = classifier.bert.encoder.layer[-1]
        own = layer.attention.self
        self.query, self.key, self.value = own.query, KeySide(own.key), ValueSide(own.value)
        self.rest = nn.ModuleDict(
            {
                "attention": nn.ModuleDict({"output": layer.attention.output}),
                "intermediate": layer.intermediate,
                "output": layer.output,
            }
        )
        self.pooler, self.classifier = classifier.bert.pooler, classifier.classifier
        self.classifier_dropout = classifier.dropout.p

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        """Class logits from padded states (text, position, feature) and their real positions."""
        config = self.config
        attention_drop = config.attention_probs_dropout_prob if self.training else 0
        hidden_drop = config.hidden_dropout_prob if self.training else 0
        classifier_drop = self.classifier_dropout if self.training else 0
        first = states[:, 0]
        queries = self.query(first).unflatten(1, (config.num_attention_heads, -1))
        scores = self.key(queries) @ states.transpose(1, 2) * queries.shape[-1] ** -0.5
        weights = scores.masked_fill(~real[:, None], -torch.inf).softmax(-1)
        weights = dropout(weights, attention_drop)
        attended = self.value(weights @ states, weights.sum(-1, keepdim=True)).flatten(1)
        first = finish_layer(self.rest, first, attended, hidden_drop)
        return self.classifier(dropout(self.pooler(first[:, None]), classifier_drop))
