"""Find a pre-trained model on disk, fetching it once. Imports no torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helpers.errors import InputError

BERT_SHAPED = ("bert", "distilbert", "roberta", "xlm-roberta")
WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_SMALL_FILES = ["*.json", "vocab.txt", "merges.txt", "*.model"]


@dataclass(frozen=True)
class Pretrained:
    """A model's folder, and that of the tokenizer to read with. A checkpoint may bring its own."""

    weights: Path
    tokenizer: Path


@dataclass(frozen=True)
class Shape:
    family: str
    width: int
    layers: int
    vocabulary: int
    positions: int

    @property
    def is_bert_shaped(self) -> bool:
        return self.family in BERT_SHAPED

    def __str__(self) -> str:
        sizes = f"{self.layers} layers of width {self.width} and {self.vocabulary:,} word pieces"
        return f"a {self.family!r} model with {sizes}"


BERT_BASE = Shape("bert", 768, 12, 28_996, 512)


def has_weights(folder: Path) -> bool:
    names = [*WEIGHTS, *(f"{name}.index.json" for name in WEIGHTS)]
    return (folder / "config.json").is_file() and any((folder / name).is_file() for name in names)


def cached_folder(model: str) -> Path | None:
    local = Path(model).expanduser()
    if local.is_dir():
        if not has_weights(local):
            raise InputError(f"Model folder {local} needs config.json and model.safetensors.")
        return local
    from huggingface_hub import try_to_load_from_cache

    try:
        found = try_to_load_from_cache(model, "config.json")
    except ValueError:
        raise InputError(f"The model {model} is neither a folder nor a hub name.") from None
    folder = Path(found).parent if isinstance(found, str) else None
    return folder if folder and has_weights(folder) else None


def model_folder(model: str) -> Path:
    """The model's files. The network is used only if they are not on disk yet."""
    if folder := cached_folder(model):
        return folder
    from huggingface_hub import snapshot_download

    try:
        for weights in WEIGHTS:
            folder = Path(snapshot_download(model, allow_patterns=[*_SMALL_FILES, weights]))
            if has_weights(folder):
                return folder
        cause = "it has no weights"
    except Exception as error:  # The hub's client raises many unrelated types.
        cause = type(error).__name__
    raise InputError(
        f"Cannot download the model `{model}` from huggingface.co ({cause}). "
        "Check its name and the network, or give a folder in its place."
    )


def pretrained(model: str, tokenizer: Path | None = None) -> Pretrained:
    folder = model_folder(model)
    return Pretrained(folder, tokenizer or folder)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path} cannot be read as a JSON object.")
    return content


def shape(folder: Path) -> Shape:
    """Refuses a model that is no encoder, or that needs code of its own."""
    config = read_json(folder / "config.json")
    family = str(config.get("model_type", "bert"))
    if "auto_map" in config:
        raise InputError(f"{folder} comes with code of its own, which entleak never runs.")
    for key in ("quantization_config", "pruned_heads", "is_decoder", "sinusoidal_pos_embds"):
        if config.get(key):
            raise InputError(f"{folder} sets `{key}`, which entleak does not support.")
    if config.get("position_embedding_type", "absolute") != "absolute":
        raise InputError(f"{folder} has relative positions, which entleak does not support.")
    sizes = ("dim", "n_layers") if family == "distilbert" else ("hidden_size", "num_hidden_layers")
    try:
        width, layers, vocabulary, positions = (
            int(config[key]) for key in (*sizes, "vocab_size", "max_position_embeddings")
        )
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{folder} holds a {family!r} model with no encoder's sizes.") from None
    # RoBERTa and its kin pad with token 1, and number their positions from 2.
    skipped = 2 * ("roberta" in family or (family != "bert" and config.get("pad_token_id") == 1))
    return Shape(family, width, layers, vocabulary, positions - skipped)
