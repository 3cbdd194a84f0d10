"""Whether a model or a tagger can do what is asked of it. Imports no torch."""

import json
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from helpers.errors import InputError
from helpers.models import hub
from helpers.models.hub import WEIGHTS, is_decoder
from helpers.names import token_classifier
from helpers.names.ner import package_revision

_HEAD = re.compile(
    r"(^|\.)(predictions|lm_head|generator_lm_head|lm_predictions|vocab_transform|decoder|mlm_head"
    r"|pred_layer)\."
)


def refuse_decoder(folder: Path) -> None:
    if is_decoder(folder):
        raise InputError(
            "That model is a decoder, like GPT-2, and the audit and repair are for encoders. The "
            "paper's study takes a decoder, as in: entleak run starter --set model=NAME"
        )


def may_have_language_head(folder: Path) -> bool:
    """From the names of its weights, where those can be read without torch."""
    from safetensors import SafetensorError, safe_open

    if is_decoder(folder):
        return True
    try:
        with safe_open(folder / WEIGHTS[0], "numpy") as stored:
            return any(map(_HEAD.search, stored.keys()))
    except (OSError, SafetensorError):
        return True


def check_tagger(model: str, types: Sequence[str]) -> None:
    """Refuse a missing model, and an entity type that the model does not know."""
    folder = Path(model)
    if token_classifier.is_named_by(model):  # It may know only some of spaCy's types.
        cached = hub.cached_folder(model)
        known = token_classifier.types(cached) if cached and types else []
        if cached and types and set(types).isdisjoint(known):
            raise InputError(f"`entities.types`: {model} knows none. It has: {', '.join(known)}.")
        return
    if not folder.is_dir():
        package_revision(model)
        module = find_spec(model) if model.isidentifier() else None
        if module is None or module.origin is None:
            return
        folder = Path(module.origin).parent
    if not (folder / "meta.json").is_file():
        raise InputError(f"The tagger's folder {folder} holds no spaCy model.")
    labels = json.loads((folder / "meta.json").read_text(encoding="utf-8")).get("labels", {})
    known = sorted({*labels.get("ner", []), *labels.get("entity_ruler", [])})
    unknown = [kind for kind in types if kind not in known]
    if unknown:
        raise InputError(
            f"`entities.types`: {model} knows no {unknown[0]}. It has: {', '.join(known)}."
        )
