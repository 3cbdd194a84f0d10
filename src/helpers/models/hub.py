"""Find a pre-trained model on disk, fetching it once. Imports no torch."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helpers.errors import InputError

BERT_SHAPED = ("bert", "distilbert", "roberta", "xlm-roberta")
WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_SENTENCEPIECE = ("sentencepiece.bpe.model", "spm.model", "spiece.model")
VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", *_SENTENCEPIECE)
ADAPTER = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_SMALL_FILES = ["*.json", "vocab.txt", "merges.txt", "*.model"]
# What the families call their width, depth and length.
_WIDTH = "hidden_size dim d_model emb_dim n_embd n_embed"
_DEPTH = "num_hidden_layers n_layers n_layer num_layers"
_POSITIONS = "max_position_embeddings n_positions"


@dataclass(frozen=True)
class Pretrained:
    """A model's folder, and that of the tokenizer to read with. A checkpoint may bring its own."""

    weights: Path
    tokenizer: Path
    task: str = "classification"
    cut: str = "head"

    @property
    def is_decoder(self) -> bool:
        return is_decoder(self.weights)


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


def has_weights(folder: Path) -> bool:
    names = [*WEIGHTS, *(f"{name}.index.json" for name in WEIGHTS)]
    return (folder / "config.json").is_file() and any((folder / name).is_file() for name in names)


def _is_downloaded(folder: Path) -> bool:
    """An index of shards arrives before they do, and also when they are of the other form."""
    forms = [[name] for name in WEIGHTS]
    for index in (folder / f"{name}.index.json" for name in WEIGHTS):
        if index.is_file():
            forms.append(list(read_json(index)["weight_map"].values()))
    is_whole = any(all((folder / name).is_file() for name in names) for names in forms)
    return has_weights(folder) and is_whole


def has_tokenizer(folder: Path) -> bool:
    return any((folder / name).is_file() for name in VOCABULARIES)


def is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER).is_file()


def is_decoder(folder: Path) -> bool:
    """Whether it was saved as a causal language model. XLM's `WithLMHeadModel` is a masked one."""
    saved_as = read_json(folder / "config.json").get("architectures") or []
    return any(re.search(r"(ForCausalLM|(?<!With)LMHeadModel)$", str(name)) for name in saved_as)


def revision(folder: Path) -> str | None:
    """`NAME@COMMIT`, for a folder of the hub's cache."""
    if folder.parent.name != "snapshots":
        return None
    name = folder.parents[1].name.removeprefix("models--").replace("--", "/")
    return f"{name}@{folder.name}"


def cached_folder(model: str) -> Path | None:
    local = Path(model).expanduser()
    if local.is_dir():
        if not has_weights(local):
            raise InputError(f"Model folder {local} needs config.json and model.safetensors.")
        return local
    from huggingface_hub import try_to_load_from_cache

    name, _, commit = model.partition("@")
    try:
        config = try_to_load_from_cache(name, "config.json", revision=commit or None)
    except ValueError:
        raise InputError(f"The model {model} is neither a folder nor a hub name.") from None
    folder = Path(config).parent if isinstance(config, str) else None
    return folder if folder and _is_downloaded(folder) and has_tokenizer(folder) else None


def model_folder(model: str) -> Path:
    """The model's files. The network is used only if they are not on disk yet."""
    return cached_folder(model) or download(*model.split("@", 1))


def download(model: str, commit: str | None = None) -> Path:
    """The hub's present version. Its client alone would fall back on an older one on disk."""
    from huggingface_hub import model_info, snapshot_download

    try:
        is_pinned = re.fullmatch("[0-9a-f]{40}", commit or "")
        present = commit if is_pinned else model_info(model, revision=commit).sha
        for form in ("safetensors", "bin"):
            names = [f"{stem}.{form}" for stem in ("model", "pytorch_model", "adapter_model")]
            wanted = [*_SMALL_FILES, *names, f"model-*-of-*.{form}", f"pytorch_model-*.{form}"]
            folder = Path(snapshot_download(model, revision=commit, allow_patterns=wanted))
            if folder.name != present:
                raise ConnectionError
            if _is_downloaded(folder) or any((folder / name).is_file() for name in ADAPTER_WEIGHTS):
                return folder
        cause = "it has no weights"
    except Exception as error:  # The hub's client raises many unrelated types.
        cause = type(error).__name__
    advice = "Check its name and the network, or give a folder in its place."
    earlier = cached_folder(f"{model}@{commit or ''}")
    if earlier:
        advice += f" To go on with the version that was read before, give {revision(earlier)}."
    raise InputError(f"Cannot download the model `{model}` from huggingface.co ({cause}). {advice}")


def pretrained(model: str, tokenizer: Path | None = None, **reading: str) -> Pretrained:
    folder = model_folder(model)
    if not has_tokenizer(folder):
        # transformers would build an empty one, and read every word as [UNK].
        raise InputError(
            f"The model `{model}` has no tokenizer files. Save its tokenizer into its folder."
        )
    return Pretrained(folder, tokenizer or folder, **reading)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path} cannot be read as a JSON object.")
    return content


def shape(folder: Path) -> Shape:
    """Refuses a model that is neither an encoder nor a decoder, or that needs code of its own."""
    config = read_json(folder / "config.json")
    family = config.get("model_type")
    if not isinstance(family, str):
        raise InputError(
            f"{folder / 'config.json'} has no `model_type`, so transformers cannot load it. "
            'Add one, such as "model_type": "bert".'
        )
    if "auto_map" in config:
        raise InputError(f"{folder} comes with code of its own, which entleak never runs.")
    for key in ("quantization_config", "pruned_heads", "is_decoder", "is_encoder_decoder"):
        if config.get(key) and not (key == "is_decoder" and is_decoder(folder)):
            raise InputError(f"{folder} sets `{key}`, which entleak does not support.")
    if family in BERT_SHAPED and config.get("position_embedding_type", "absolute") != "absolute":
        raise InputError(f"{folder} has relative positions, which transformers no longer reads.")

    def size(names: str) -> Any:
        return next((config[name] for name in names.split() if name in config), None)

    try:
        width, layers, vocabulary = (int(size(names)) for names in (_WIDTH, _DEPTH, "vocab_size"))
        positions = int(size(_POSITIONS) or 512)
    except (TypeError, ValueError):
        raise InputError(f"{folder} holds a {family!r} model with no encoder's sizes.") from None
    # RoBERTa and its kin pad with token 1, and number their positions from 2.
    is_like_roberta = "roberta" in family or (family != "bert" and config.get("pad_token_id") == 1)
    if is_like_roberta and not is_decoder(folder):
        positions -= 2
    return Shape(family, width, layers, vocabulary, positions)
