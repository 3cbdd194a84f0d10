"""DistilBERT, RoBERTa and XLM-R as BERTs: the same arithmetic, under other names.

A family opts into the fast path by its renames here, and its entry in `hub.BERT_SHAPED`.
"""

import re
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from helpers.settings.config import Recipe

_HEAD = "cls.predictions."
_ROBERTA = {
    r"^roberta\.": "bert.",
    r"^classifier\.dense": "bert.pooler.dense",
    r"^classifier\.out_proj": "classifier",
    r"^lm_head\.dense": _HEAD + "transform.dense",
    r"^lm_head\.layer_norm": _HEAD + "transform.LayerNorm",
    r"^lm_head\.": _HEAD,
}
_DISTILBERT = {
    r"^distilbert\.": "bert.",
    r"\.transformer\.": ".encoder.",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    r"ffn\.lin1": "intermediate.dense",
    r"ffn\.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "^pre_classifier": "bert.pooler.dense",
    "^vocab_transform": _HEAD + "transform.dense",
    "^vocab_layer_norm": _HEAD + "transform.LayerNorm",
    "^vocab_projector": _HEAD + "decoder",
}
_RENAMES = {"distilbert": _DISTILBERT, "roberta": _ROBERTA, "xlm-roberta": _ROBERTA}
POSITIONS = "bert.embeddings.position_embeddings.weight"


def bert_name(name: str, family: str) -> str:
    for pattern, replacement in _RENAMES.get(family, {}).items():
        name = re.sub(pattern, replacement, name)
    return name


def bert_weights(model: Any) -> dict[str, Tensor]:
    config = model.config
    family = config.model_type
    weights = {bert_name(name, family): tensor for name, tensor in model.state_dict().items()}
    if "roberta" in family:
        weights[POSITIONS] = weights[POSITIONS][config.pad_token_id + 1 :].clone()
    if family == "distilbert":
        weights["bert.embeddings.token_type_embeddings.weight"] = torch.zeros(1, config.dim)
        if _HEAD + "decoder.bias" in weights:
            weights[_HEAD + "bias"] = weights[_HEAD + "decoder.bias"]
    return weights


def _bert_config(config: Any, positions: int, recipe: Recipe) -> Any:
    distilled = config.model_type == "distilbert"
    return transformers.BertConfig(
        vocab_size=config.vocab_size,
        hidden_size=config.hidden_size,
        num_hidden_layers=config.num_hidden_layers,
        num_attention_heads=config.num_attention_heads,
        intermediate_size=config.hidden_dim if distilled else config.intermediate_size,
        hidden_act=config.activation if distilled else config.hidden_act,
        layer_norm_eps=1e-12 if distilled else config.layer_norm_eps,
        type_vocab_size=1 if distilled else config.type_vocab_size,
        max_position_embeddings=positions,
        pad_token_id=config.pad_token_id,
        num_labels=config.num_labels,
        **dropout_settings(recipe),
    )


def dropout_settings(recipe: Recipe) -> dict[str, float]:
    return {
        "hidden_dropout_prob": recipe.hidden_dropout,
        "attention_probs_dropout_prob": recipe.attention_dropout,
        "classifier_dropout": recipe.classifier_dropout,
    }


def as_bert(model: Any, recipe: Recipe | None = None) -> Any:
    """A masked language model or a classifier as a BERT, if it opts in. Otherwise as it is."""
    if model.config.model_type not in _RENAMES:
        return model
    weights = bert_weights(model)
    config = _bert_config(model.config, len(weights[POSITIONS]), recipe or Recipe())
    classifies = "classifier.bias" in weights
    kind = (
        transformers.BertForSequenceClassification if classifies else transformers.BertForMaskedLM
    )
    bert = kind.from_pretrained(None, config=config, state_dict=weights)
    if model.config.model_type == "distilbert":
        bert.bert.embeddings.token_type_embeddings.requires_grad_(False)
        if classifies:
            bert.bert.pooler.activation = nn.ReLU()
    return bert
