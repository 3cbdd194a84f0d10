"""A private head and its encoder as one ordinary BERT classifier, which `pipeline` opens.

That classifier reads the first token, and the head reads the mean of all. So one more layer takes
the mean: with no queries or keys, its attention is even. Its two layer norms are the head's two
scalings to length 1.
"""

from typing import Any

import torch
import transformers
from torch import Tensor

from entleak.auditing.models.sentences import Head, SentenceEncoder

# The mean must drown the first token's own state, by a million to one, and the pooler's tanh must
# stay linear. In three steps of this size, no number leaves the range of float16.
_STEP = 2.0**10


def _averaging_layer(layer: Any, centre: Tensor) -> dict[str, Tensor]:
    weights = {name: torch.zeros_like(one) for name, one in layer.state_dict().items()}
    same, ones = torch.eye(width := len(centre)), torch.ones(len(centre))
    return weights | {
        "attention.self.value.weight": _STEP * same,
        "attention.output.dense.weight": _STEP * same,
        "attention.output.LayerNorm.weight": ones,
        "output.dense.bias": -centre * width**0.5,
        "output.LayerNorm.weight": ones.clone(),
    }


def as_classifier(head: Head, encoder: SentenceEncoder, classes: list[str]) -> Any:
    bert, width = encoder.model.bert, len(head.centre)
    depth, settings = bert.config.num_hidden_layers, bert.config.to_dict()
    settings |= {"num_hidden_layers": depth + 1, "id2label": dict(enumerate(classes))}
    settings["label2id"] = {name: place for place, name in enumerate(classes)}
    weights = {f"bert.{name}": one.cpu() for name, one in bert.state_dict().items()}
    for name in ("weight", "bias"):
        last = f"bert.encoder.layer.{depth - 1}.output.LayerNorm.{name}"
        weights[last] = weights[last] / _STEP
    added = _averaging_layer(bert.encoder.layer[0], head.centre)
    weights |= {f"bert.encoder.layer.{depth}.{name}": one for name, one in added.items()}
    weights |= {
        "bert.pooler.dense.weight": torch.eye(width) / _STEP,
        "bert.pooler.dense.bias": torch.zeros(width),
        "classifier.weight": head.weight * _STEP / width**0.5,
        "classifier.bias": head.bias,
    }
    model = transformers.BertForSequenceClassification(transformers.BertConfig(**settings))
    model.load_state_dict(weights)
    return model.eval()
