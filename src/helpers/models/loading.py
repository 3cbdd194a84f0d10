"""Load pre-trained models and tokenizers from a folder, and store fine-tuned weights."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import nn

from helpers.errors import InputError
from helpers.models import hub
from helpers.models.fast import families
from helpers.models.hub import Pretrained
from helpers.settings.config import Recipe

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
# No code from a model's folder runs, and a pickle may hold tensors alone.
SAFELY: dict[str, Any] = {"trust_remote_code": False, "weights_only": True, "dtype": torch.float32}


def load_tokenizer(base: Pretrained) -> Any:
    return transformers.AutoTokenizer.from_pretrained(base.tokenizer, trust_remote_code=False)


@cache
def _pieces(base: Pretrained) -> int:
    return 0 if base.tokenizer == base.weights else len(load_tokenizer(base))


@torch.no_grad()
def with_rows(model: Any, pieces: int) -> Any:
    """Give the tokens that were added after pre-training the mean embedding."""
    known = model.config.vocab_size
    if pieces > known:
        rows = model.resize_token_embeddings(pieces, mean_resizing=False).weight
        rows[known:] = rows[:known].mean(0)
    return model


def load_language_model(base: Pretrained) -> Any:
    """The pre-trained encoder with its pre-trained masked-language head."""
    shape, kind = hub.shape(base.weights), transformers.AutoModelForMaskedLM
    try:
        model, found = kind.from_pretrained(base.weights, output_loading_info=True, **SAFELY)
    except ValueError:
        model = None
    if model is None or (found["missing_keys"] and not shape.is_bert_shaped):
        raise InputError(f"{base.weights} holds {shape}, and no masked-language head.")
    return with_rows(families.as_bert(model), _pieces(base)).eval()


def swap_head(language_model: Any, classifier: Any) -> Any:
    """The pre-trained language model, now with the classifier's encoder in it."""
    encoder = {k: v for k, v in classifier.base_model.state_dict().items() if "pooler" not in k}
    language_model.base_model.load_state_dict(encoder)
    return language_model


def layers(model: Any) -> nn.ModuleList:
    for module in model.base_model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == model.config.num_hidden_layers:
            return module
    raise InputError("This model's layers share their weights, so it has no last one to train.")


def native_classifier(base: Pretrained, classes: int, **settings: Any) -> Any:
    return transformers.AutoModelForSequenceClassification.from_pretrained(
        base.weights, num_labels=classes, ignore_mismatched_sizes=True, **SAFELY, **settings
    )


def new_classifier(base: Pretrained, classes: int, recipe: Recipe | None = None) -> Any:
    """The pre-trained encoder with a random classifier on top."""
    recipe = recipe or Recipe()
    config = transformers.AutoConfig.from_pretrained(base.weights, trust_remote_code=False)
    settings = {k: v for k, v in families.dropout_settings(recipe).items() if hasattr(config, k)}
    classifier = families.as_bert(native_classifier(base, classes, **settings), recipe)
    return with_rows(classifier, _pieces(base))


def save_changes(classifier: Any, base: Pretrained, path: Path) -> None:
    """Store the tensors that differ from the pre-trained model's: 30 MB, not 430, for Partial."""
    with torch.random.fork_rng(devices=[]):
        pretrained = new_classifier(base, classifier.num_labels).state_dict()
    tensors = {name: tensor.cpu() for name, tensor in classifier.state_dict().items()}
    changed = {
        name: tensor.contiguous()
        for name, tensor in tensors.items()
        if not name.startswith(classifier.base_model_prefix)
        or ".pooler." in name
        or not torch.equal(tensor, pretrained[name])
    }
    save_file(changed, path)


def load_classifier(base: Pretrained, changes: Path) -> Any:
    tensors = load_file(changes)
    outputs = tensors.get("classifier.out_proj.bias", tensors.get("classifier.bias", ()))
    classifier = new_classifier(base, len(outputs))
    classifier.load_state_dict(classifier.state_dict() | tensors)
    return classifier.eval()


def export(
    classifier: Any, base: Pretrained, classes: list[str], max_length: int, folder: Path
) -> None:
    """Write a classifier with frozen embeddings as an ordinary model of its base's family."""
    native = native_classifier(base, len(classes), id2label=dict(enumerate(classes)))
    native.config.label2id = {name: index for index, name in enumerate(classes)}
    trained, family = classifier.state_dict(), native.config.model_type
    names = [name for name in native.state_dict() if ".embeddings." not in name]
    native.load_state_dict({n: trained[families.bert_name(n, family)] for n in names}, strict=False)
    native.save_pretrained(folder)
    tokenizer = load_tokenizer(base)
    tokenizer.model_max_length = max_length
    tokenizer.save_pretrained(folder)
