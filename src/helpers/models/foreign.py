"""Find the files of a checkpoint that was made elsewhere. Imports no torch."""

import re
from pathlib import Path

from helpers.errors import InputError
from helpers.models import hub
from helpers.models.hub import ADAPTER, is_adapter

_MODEL_FILE = re.compile(
    r"(adapter_)?config\.json|(adapter_|pytorch_)?model(-\d+-of-\d+)?\.(safetensors|bin)(\.index\.json)?"
)
_TOKENIZER_FILES = (*hub.VOCABULARIES, "merges.txt", "tokenizer_config.json", "added_tokens.json")


def trainer_state(folder: Path) -> dict:
    path = folder / "trainer_state.json"
    return hub.read_json(path) if path.is_file() else {}


def best_name(folder: Path) -> str | None:
    """The checkpoint that a Trainer's log calls its best."""
    best = trainer_state(folder).get("best_model_checkpoint")
    return re.split(r"[/\\]", best.rstrip("/"))[-1] if isinstance(best, str) else None


def _holding_one_model(folder: Path) -> Path:
    """Saving leaves an earlier model's files if they have other names. Both would be shared."""
    forms = [hub.ADAPTER_WEIGHTS, hub.WEIGHTS, [f"{name}.index.json" for name in hub.WEIGHTS]]
    present = [[name for name in names if (folder / name).is_file()] for names in forms]
    models = [names[0] for names in present if names]
    if len(models) > 1:
        raise two_models(folder, models)
    if is_adapter(folder) and models[0] not in hub.ADAPTER_WEIGHTS:
        raise two_models(folder, [ADAPTER, *models])
    return folder


def two_models(folder: Path, names: list[str]) -> InputError:
    return InputError(
        f"{folder} holds the files of more than one model: {' and '.join(names)}. Move away those "
        "of the one that you do not mean to audit or share."
    )


def locate(checkpoint: str) -> Path:
    """The folder itself, or the best `checkpoint-N` that a Trainer wrote below it, or the last."""
    folder = Path(checkpoint).expanduser()
    if not folder.is_dir():
        cause = "is a file; give the folder that holds it" if folder.exists() else "does not exist"
        raise InputError(f"The checkpoint {folder} {cause}.")
    steps = [path for path in folder.glob("checkpoint-*") if path.name[11:].isdecimal()]
    steps.sort(key=lambda path: -int(path.name[11:]))
    best = next(filter(None, map(best_name, steps)), None)
    for candidate in [folder, *(path for path in steps if path.name == best), *steps]:
        weights = (candidate / name for name in hub.ADAPTER_WEIGHTS)
        adapter = is_adapter(candidate) and any(map(Path.is_file, weights))
        if adapter or hub.has_weights(candidate):
            return _holding_one_model(candidate)
    raise InputError(
        f"{folder} holds no model. It needs config.json and model.safetensors, or a LoRA "
        "adapter's two files, as `save_pretrained` writes them."
    )


def tokenizer_folder(folder: Path) -> Path | None:
    """A Trainer's checkpoint may leave its tokenizer one folder up, or have none."""
    places = [folder, folder.parent] if folder.name.startswith("checkpoint-") else [folder]
    return next(filter(hub.has_tokenizer, places), None)


def is_model_file(path: Path) -> bool:
    return bool(_MODEL_FILE.fullmatch(path.name))


def files(folder: Path) -> list[Path]:
    """Those that are read. The optimizer's state and the pickled arguments never are."""
    tokenizer = [(tokenizer_folder(folder) or folder) / name for name in _TOKENIZER_FILES]
    return sorted(filter(Path.is_file, [*filter(is_model_file, folder.iterdir()), *tokenizer]))
