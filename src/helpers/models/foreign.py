"""What the files of a checkpoint made elsewhere say about it. Imports no torch."""

import math
import re
from dataclasses import replace
from pathlib import Path

from helpers.errors import InputError
from helpers.models import hub

ADAPTER = "adapter_config.json"
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "sentencepiece.bpe.model")
_MODEL_FILE = re.compile(
    r"(adapter_)?config\.json|(adapter_|pytorch_)?model(-\d+-of-\d+)?\.(safetensors|bin)(\.index\.json)?"
)
_TOKENIZER_FILES = (*_VOCABULARIES, "merges.txt", "tokenizer_config.json", "added_tokens.json")


def is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER).is_file()


def locate(checkpoint: str) -> Path:
    """The folder itself, or the last `checkpoint-N` that a Trainer wrote below it."""
    folder = Path(checkpoint).expanduser()
    if not folder.is_dir():
        cause = "is a file; give the folder that holds it" if folder.exists() else "does not exist"
        raise InputError(f"The checkpoint {folder} {cause}.")
    steps = [path for path in folder.glob("checkpoint-*") if path.name[11:].isdecimal()]
    for candidate in [folder, *sorted(steps, key=lambda path: -int(path.name[11:]))]:
        adapter = is_adapter(candidate) and any((candidate / n).is_file() for n in _ADAPTER_WEIGHTS)
        if adapter or hub.has_weights(candidate):
            return candidate
    raise InputError(
        f"{folder} holds no model. It needs config.json and model.safetensors, or a LoRA "
        "adapter's two files, as `save_pretrained` writes them."
    )


def tokenizer_folder(folder: Path) -> Path | None:
    """A Trainer's checkpoint may leave its tokenizer one folder up, or have none."""
    places = [folder, folder.parent] if folder.name.startswith("checkpoint-") else [folder]
    return next((at for at in places if any((at / n).is_file() for n in _VOCABULARIES)), None)


def is_model_file(path: Path) -> bool:
    return bool(_MODEL_FILE.fullmatch(path.name))


def files(folder: Path) -> list[Path]:
    """Those that are read. The optimizer's state and the pickled arguments never are."""
    tokenizer = [(tokenizer_folder(folder) or folder) / name for name in _TOKENIZER_FILES]
    return sorted(filter(Path.is_file, [*filter(is_model_file, folder.iterdir()), *tokenizer]))


def named_base(folder: Path) -> str | None:
    """The base model, if the checkpoint records it."""
    if is_adapter(folder):
        name = hub.read_json(folder / ADAPTER).get("base_model_name_or_path")
    else:
        name = hub.read_json(folder / "config.json").get("_name_or_path")
    itself = isinstance(name, str) and Path(name).resolve() in (folder, folder.parent)
    return name if name and isinstance(name, str) and not itself else None


def stated_length(folder: Path) -> int | None:
    """The length that its tokenizer last cut texts to, or else the most that it allows."""
    place = tokenizer_folder(folder) or folder
    tokenizer, settings = (
        hub.read_json(place / name) if (place / name).is_file() else {}
        for name in ("tokenizer.json", "tokenizer_config.json")
    )
    cut = tokenizer.get("truncation")
    stated = [cut.get("max_length") if isinstance(cut, dict) else None]
    stated += [settings.get("max_length"), settings.get("model_max_length")]
    return next((n for n in stated if isinstance(n, int) and 8 <= n <= 100_000), None)


def stated_recipe(folder: Path) -> dict[str, float]:
    """What a Trainer's log says of how the model was trained."""
    path = folder / "trainer_state.json"
    state = hub.read_json(path) if path.is_file() else {}
    log = state.get("log_history")
    steps = [step for step in log if isinstance(step, dict)] if isinstance(log, list) else []
    rates = [r for step in steps if isinstance(r := step.get("learning_rate"), float) and 0 < r < 1]
    epochs, batch = state.get("epoch"), state.get("train_batch_size")
    found = {
        "epochs": isinstance(epochs, int | float) and 0 < epochs < 1e4 and math.ceil(epochs),
        "batch_size": isinstance(batch, int) and max(batch, 0),
        # Ours is constant. A few logged steps say too little about a schedule.
        "learning_rate": len(rates) >= 5 and float(f"{sum(rates) / len(rates):.2g}"),
    }
    return {key: value for key, value in found.items() if value}


def check(folder: Path, base: Path, base_name: str) -> None:
    """Refuse what the configuration alone shows to be the wrong kind, or from another base."""
    if is_adapter(folder):
        kind = hub.read_json(folder / ADAPTER).get("peft_type")
        if kind != "LORA":
            raise InputError(f"{folder} is a {kind!r} adapter. Of adapters, entleak reads LoRA.")
        return
    own, expected = hub.shape(folder), hub.shape(base)
    if replace(own, vocabulary=min(own.vocabulary, expected.vocabulary)) != expected:
        raise InputError(
            f"The checkpoint holds {own}, but its base {base_name} is {expected}. "
            "Give the model that it was fine-tuned from as --base."
        )
    problem = hub.read_json(folder / "config.json").get("problem_type")
    if problem not in (None, "single_label_classification"):
        raise InputError(f"The checkpoint is for {problem!r}. The audit needs one class a text.")
