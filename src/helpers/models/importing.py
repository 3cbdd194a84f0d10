"""Open a classifier that was fine-tuned elsewhere, without running or unpickling any code."""

import pickle
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn

from helpers.errors import InputError
from helpers.models import foreign, hub, loading
from helpers.models.fast import families
from helpers.models.hub import Pretrained


@contextmanager
def _opening(folder: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except pickle.UnpicklingError:
        raise InputError(
            f"The weights in {folder} are a pickle of more than tensors, which entleak will not "
            "open. Save the model with `save_pretrained`, as safetensors."
        ) from None
    except Exception as error:  # The three libraries raise many unrelated types.
        raise InputError(
            f"Cannot load {folder} ({type(error).__name__}). Its files are damaged, or they do not "
            "fit its base."
        ) from None


def _whole(folder: Path) -> Any:
    model, found = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, output_loading_info=True, **loading.SAFELY
    )
    if missing := sorted(found["missing_keys"]):
        raise InputError(
            f"{folder} is not a text classifier as transformers builds it: it lacks {missing[0]}."
        )
    return model


def _adapter_weights(folder: Path) -> dict[str, Tensor]:
    if (path := folder / "adapter_model.safetensors").is_file():
        return load_file(path)
    return dict(torch.load(folder / "adapter_model.bin", "cpu", weights_only=True))


def _merged(folder: Path, base: Pretrained) -> Any:
    import peft

    weights = _adapter_weights(folder)

    def rows(*endings: str) -> int:
        return next((len(w) for name, w in weights.items() if name.endswith(endings)), 0)

    if not (classes := rows(".classifier.weight", ".out_proj.weight")):
        raise InputError(
            f"The adapter {folder} holds no classifier. Train it with `task_type='SEQ_CLS'`, or "
            "merge it and save the whole model."
        )
    model = loading.native_classifier(base, classes)
    if (folder / "config.json").is_file():
        names = hub.read_json(folder / "config.json").get("id2label") or {}
        if len(names) == classes:
            model.config.id2label = {int(index): name for index, name in names.items()}
    loading.with_rows(model, rows("word_embeddings.weight"))
    adapted = peft.get_peft_model(model, peft.LoraConfig.from_pretrained(str(folder)))
    if peft.get_peft_model_state_dict(adapted, save_embedding_layers=False).keys() - weights.keys():
        raise KeyError("the base has weights to adapt that the adapter lacks")
    if peft.set_peft_model_state_dict(adapted, weights).unexpected_keys:
        raise KeyError("the adapter has weights that the base lacks")
    return adapted.merge_and_unload()


def open_checkpoint(folder: Path, base: Pretrained) -> tuple[Any, list[str]]:
    """The classifier in float32, and its names for its classes."""
    with _opening(folder):
        model = _merged(folder, base) if foreign.is_adapter(folder) else _whole(folder)
        names = [str(model.config.id2label[index]) for index in range(model.config.num_labels)]
        pieces = len(loading.load_tokenizer(base))
    if len(names) < 2:
        raise InputError("The checkpoint has one output. The audit needs a logit for each class.")
    if not all(weights.isfinite().all() for weights in model.parameters()):
        raise InputError("The checkpoint's weights are not all finite: its training diverged.")
    rows, known = model.config.vocab_size, hub.shape(base.weights).vocabulary
    # Tables are often padded to a multiple of 64 or 128 rows.
    if pieces > rows or rows > max(pieces, known) + 128 * (base.tokenizer != base.weights):
        raise InputError(
            f"The checkpoint has {rows:,} embeddings, but its tokenizer has {pieces:,} tokens. "
            "Save the tokenizer that it was trained with into its folder, and check --base."
        )
    classifier = families.as_bert(model)
    if rows > max(pieces, known):
        classifier.resize_token_embeddings(max(pieces, known))
    return classifier.eval(), names


@torch.no_grad()
def reorder_classes(classifier: Any, first: list[int]) -> None:
    """Put these outputs first, in this order. The others follow."""
    order = first + [index for index in range(classifier.num_labels) if index not in first]
    head = getattr(classifier.classifier, "out_proj", classifier.classifier)
    head.weight, head.bias = nn.Parameter(head.weight[order]), nn.Parameter(head.bias[order])
