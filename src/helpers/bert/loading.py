"""Load pre-trained models and tokenizers from a folder, and store fine-tuned weights."""

from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

from helpers.config import Recipe

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def load_tokenizer(folder: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder)


def load_language_model(folder: Path) -> Any:
    """The pre-trained encoder with its pre-trained masked-language head."""
    return transformers.AutoModelForMaskedLM.from_pretrained(folder, dtype=torch.float32).eval()


def new_classifier(folder: Path, classes: int, recipe: Recipe | None = None) -> Any:
    """The pre-trained encoder with a random classifier on top."""
    recipe = recipe or Recipe()
    return transformers.AutoModelForSequenceClassification.from_pretrained(
        folder,
        dtype=torch.float32,
        num_labels=classes,
        hidden_dropout_prob=recipe.hidden_dropout,
        attention_probs_dropout_prob=recipe.attention_dropout,
        classifier_dropout=recipe.classifier_dropout,
    )


def save_changes(classifier: Any, folder: Path, path: Path) -> None:
    """Store the tensors that differ from the pre-trained model's: 30 MB, not 430, for Partial."""
    with torch.random.fork_rng(devices=[]):
        pretrained = new_classifier(folder, classifier.num_labels).state_dict()
    tensors = {name: tensor.cpu() for name, tensor in classifier.state_dict().items()}
    changed = {
        name: tensor.contiguous()
        for name, tensor in tensors.items()
        if name.startswith("classifier.") or not torch.equal(tensor, pretrained[name])
    }
    save_file(changed, path)


def load_classifier(folder: Path, changes: Path) -> Any:
    tensors = load_file(changes)
    classifier = new_classifier(folder, len(tensors["classifier.bias"]))
    classifier.load_state_dict(classifier.state_dict() | tensors)
    return classifier.eval()
