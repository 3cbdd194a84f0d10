"""Find a pre-trained model on disk, fetching it once. Imports no torch."""

import json
from pathlib import Path

from helpers.errors import InputError

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_SMALL_FILES = ["*.json", "vocab.txt"]


def _has_weights(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any((folder / w).is_file() for w in _WEIGHTS)


def cached_folder(model: str) -> Path | None:
    local = Path(model).expanduser()
    if local.is_dir():
        if not _has_weights(local):
            raise InputError(f"Model folder {local} needs config.json and model.safetensors.")
        return local
    from huggingface_hub import try_to_load_from_cache

    try:
        found = try_to_load_from_cache(model, "config.json")
    except ValueError:
        raise InputError(f"`model`: {model} is neither a folder nor a hub name.") from None
    folder = Path(found).parent if isinstance(found, str) else None
    return folder if folder and _has_weights(folder) else None


def model_folder(model: str) -> Path:
    """The model's files. The network is used only if they are not on disk yet."""
    if folder := cached_folder(model):
        return folder
    from huggingface_hub import snapshot_download

    try:
        for weights in _WEIGHTS:
            folder = Path(snapshot_download(model, allow_patterns=[*_SMALL_FILES, weights]))
            if _has_weights(folder):
                return folder
        cause = "it has no weights"
    except Exception as error:  # The hub's client raises many unrelated types.
        cause = type(error).__name__
    raise InputError(
        f"Cannot download the model `{model}` from huggingface.co ({cause}). "
        "Check its name and the network, or give a folder: --set model=PATH."
    )


def model_config(folder: Path) -> dict:
    return dict(json.loads((folder / "config.json").read_text(encoding="utf-8")))
