"""What the files of a checkpoint made elsewhere say about it. Imports no torch."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from helpers.errors import InputError
from helpers.models import hub
from helpers.models.foreign import locate, tokenizer_folder, trainer_state
from helpers.models.hub import ADAPTER, is_adapter

_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?")


def fetch(checkpoint: str) -> Path:
    """As `locate`, or else the download of a hub id: `OWNER/NAME` or `OWNER/NAME@REVISION`."""
    found = _HUB_ID.fullmatch(checkpoint)
    # A slip in the name of a folder of the user's own must not go out to the hub.
    if found and not Path(checkpoint).parent.exists():
        return hub.download(*found.groups())
    return locate(checkpoint)


def named_base(folder: Path) -> str | None:
    """The base model, if the checkpoint records it."""
    if is_adapter(folder):
        name = hub.read_json(folder / ADAPTER).get("base_model_name_or_path")
    else:
        name = hub.read_json(folder / "config.json").get("_name_or_path")
    itself = isinstance(name, str) and Path(name).resolve() in (folder, folder.parent)
    return name if name and isinstance(name, str) and not itself else None


def tag_names(checkpoint: str | None) -> dict[str, str]:
    """By their numbers. Empty if the checkpoint does not name them."""
    path = locate(checkpoint) / "config.json" if checkpoint else None
    names = hub.read_json(path).get("id2label", {}) if path and path.is_file() else {}
    return dict(names) if "O" in names.values() else {}


def with_named_tags(rows: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    if not names:
        return rows
    named = [[names.get(tag, tag) for tag in json.loads(truth)] for truth in rows.truth]
    kinds = ["tagged" if set(tags) - {"O"} else "untagged" for tags in named]
    return rows.assign(truth=list(map(json.dumps, named)), label=kinds)


def task(folder: Path) -> str:
    if is_adapter(folder):
        is_tagger = hub.read_json(folder / ADAPTER).get("task_type") == "TOKEN_CLS"
        return "tagging" if is_tagger else "classification"
    config = hub.read_json(folder / "config.json")
    kinds = {"ForTokenClassification": "tagging", "ForMaskedLM": "masked_lm"}
    for ending, task in (kinds | {"ForPreTraining": "masked_lm"}).items():
        if ending in str(config.get("architectures")):
            return task
    has_several = len(config.get("id2label") or "01") > 1  # One output is a choice of two classes.
    is_multiple = config.get("problem_type") == "multi_label_classification" and has_several
    return "multi_label" if is_multiple else "classification"


def _tokenizer_settings(folder: Path) -> tuple[dict, dict]:
    """How it last cut texts, and its configuration."""
    place = tokenizer_folder(folder) or folder
    tokenizer, settings = (
        hub.read_json(place / name) if (place / name).is_file() else {}
        for name in ("tokenizer.json", "tokenizer_config.json")
    )
    cut = tokenizer.get("truncation")
    return cut if isinstance(cut, dict) else {}, settings


def cut(folder: Path) -> dict[str, str | int]:
    """As the study's settings `cut` and `stride`."""
    cut, settings = _tokenizer_settings(folder)
    if isinstance(stride := cut.get("stride"), int) and stride > 0:
        return {"cut": "windows", "stride": stride}
    side = cut.get("direction") or settings.get("truncation_side")
    return {"cut": "tail" if str(side).lower() == "left" else "head"}


def length(folder: Path) -> int | None:
    """The length that its tokenizer last cut texts to, or else the most that it allows."""
    cut, settings = _tokenizer_settings(folder)
    stated = [cut.get("max_length"), settings.get("max_length"), settings.get("model_max_length")]
    return next((n for n in stated if isinstance(n, int) and 8 <= n <= 100_000), None)


def recipe(folder: Path) -> dict[str, float]:
    """What a Trainer's log says of how the model was trained."""
    state = trainer_state(folder)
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


def fewest_rows(folder: Path) -> int:
    """The rows that an epoch had at least, by a Trainer's log. 0 if there is none."""
    state = trainer_state(folder)
    keys = ("global_step", "epoch", "train_batch_size", "num_train_epochs")
    if not all(isinstance(state.get(key), int | float) and state[key] > 0 for key in keys):
        return 0
    if state["num_train_epochs"] > 1e4:  # The Trainer's mark for a stream, which has no epochs.
        return 0
    steps = round(state["global_step"] / state["epoch"])
    return int((steps - 1) * state["train_batch_size"] + 1)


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
    config = hub.read_json(folder / "config.json")
    if not all(isinstance(name, str) for name in (config.get("id2label") or {}).values()):
        raise InputError(
            f"In {folder / 'config.json'}, the values of `id2label` must be text, as in "
            '{"0": "1"}. transformers cannot load it otherwise.'
        )
    if config.get("problem_type") == "regression":
        raise InputError(
            "The checkpoint is for regression. The audit needs one class a text, several, a tag "
            "for each word, or a masked language model."
        )
