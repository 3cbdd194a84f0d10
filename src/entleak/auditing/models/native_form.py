"""Save a classifier as an ordinary model of its base's family."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from helpers.models.fast.families import POSITIONS, bert_name
from helpers.models.hub import Pretrained
from helpers.models.loading import load_tokenizer, native_classifier, with_rows


def native_weights(weights: dict[str, Tensor], native: Any) -> dict[str, Tensor]:
    """The reverse of `bert_weights`."""
    renamed = {}
    for name, own in native.state_dict().items():
        in_bert = bert_name(name, native.config.model_type)
        tensor = weights[in_bert].cpu()
        if in_bert == POSITIONS:
            tensor = torch.cat([own[: len(own) - len(tensor)], tensor])
        renamed[name] = tensor
    return renamed


def as_native(classifier: Any, base: Pretrained, classes: list[str]) -> Any:
    """The classifier as an ordinary model of its base's family, with these output names."""
    settings = getattr(classifier, "own_settings", {})
    native = native_classifier(base, len(classes), id2label=dict(enumerate(classes)), **settings)
    native.config.label2id = {name: index for index, name in enumerate(classes)}
    trained = classifier.state_dict()
    if classifier.config.model_type != native.config.model_type:
        trained = native_weights(trained, native)
    with_rows(native, classifier.config.vocab_size).load_state_dict(trained)
    return native


def export(
    classifier: Any, base: Pretrained, classes: list[str], max_length: int, folder: Path
) -> None:
    as_native(classifier, base, classes).save_pretrained(folder)
    save_tokenizer(base, max_length, folder)
    # sentence-transformers would answer with the encoder's states. Without modules, it refuses.
    (folder / "modules.json").write_text("[]\n")


def save_tokenizer(base: Pretrained, max_length: int, folder: Path) -> None:
    tokenizer = load_tokenizer(base)
    tokenizer.model_max_length = max_length
    # Length and side may stand in the settings that it was loaded with too.
    tokenizer.init_kwargs.pop("max_length", None)
    tokenizer.init_kwargs["truncation_side"] = tokenizer.truncation_side
    tokenizer.backend_tokenizer.no_truncation()
    tokenizer.save_pretrained(folder)
