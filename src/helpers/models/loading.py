"""Load pre-trained models and tokenizers from a folder, and store fine-tuned weights."""

import fnmatch
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from helpers.errors import InputError
from helpers.models.fast import families
from helpers.models.hub import Pretrained
from helpers.models.plain import SECOND_SEGMENT_AFTER
from helpers.settings.config import Recipe

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
# No code from a model's folder runs, and a pickle may hold tensors alone.
SAFELY: dict[str, Any] = {"trust_remote_code": False, "weights_only": True, "dtype": torch.float32}


def model_class(base: Pretrained) -> Any:
    if base.task == "tagging":
        return transformers.AutoModelForTokenClassification
    if base.task == "masked_lm":
        return transformers.AutoModelForMaskedLM
    return transformers.AutoModelForSequenceClassification


def load_tokenizer(base: Pretrained) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(base.tokenizer, trust_remote_code=False)
    tokenizer.truncation_side = "left" if base.cut == "tail" else "right"
    # Ours, and not transformers': `vocabulary.encode` then splits each text at its `PAIR_MARK`.
    tokenizer.reads_pairs = base.task == "pairs"
    if base.is_decoder and tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token  # Its classifier reads the last other token.
    return tokenizer


@cache
def _pieces(base: Pretrained) -> int:
    return 0 if base.tokenizer == base.weights else len(load_tokenizer(base))


@torch.no_grad()
def with_rows(model: Any, pieces: int) -> Any:
    """Give the tokens that were added after pre-training the mean embedding."""
    known = model.config.vocab_size
    if pieces > known:
        rows = model.resize_token_embeddings(pieces, mean_resizing=False).weight
        rows[known:] = rows[:known].mean(0)
    return model


def ready(model: Any, base: Pretrained, recipe: Recipe | None = None) -> Any:
    """A model as transformers builds it, in the form in which we run it."""
    if base.is_decoder:
        model.config.pad_token_id = load_tokenizer(base).pad_token_id
        model.config.use_cache = False  # Only sampling has a use for it.
    elif base.task != "tagging":  # The fast path has no head for that.
        model = families.as_bert(model, recipe)
    if base.task == "pairs" and getattr(model.config, "type_vocab_size", 0) > 1:
        tokenizer = load_tokenizer(base)
        if any(tokenizer("a", "b").get("token_type_ids", [])):
            setattr(model.config, SECOND_SEGMENT_AFTER, tokenizer.sep_token_id)
    return with_rows(model, _pieces(base))


def _dropouts(base: Pretrained, recipe: Recipe) -> dict[str, float]:
    """The recipe's, under the names that the family's configuration has for them."""
    config = transformers.AutoConfig.from_pretrained(base.weights, trust_remote_code=False)
    wanted = families.dropout_settings(recipe)
    named = {key: share for key, share in wanted.items() if hasattr(config, key)}
    others = [key for key, value in vars(config).items() if "drop" in key and type(value) is float]
    if recipe.release:
        return named | dict.fromkeys(others, 0.0)
    if base.is_decoder:
        for key in others:
            if "layerdrop" not in key:
                share = recipe.attention_dropout if "att" in key else recipe.hidden_dropout
                named.setdefault(key, share)
    return named


def _language_model(base: Pretrained, **settings: Any) -> tuple[Any, bool]:
    """None if the family has none, and whether the folder held all of its weights."""
    kind = (
        transformers.AutoModelForCausalLM if base.is_decoder else transformers.AutoModelForMaskedLM
    )
    try:
        model, report = kind.from_pretrained(
            base.weights, output_loading_info=True, **SAFELY, **settings
        )
    except ValueError:
        return None, False
    return model, not report["missing_keys"]


def load_base(base: Pretrained, recipe: Recipe | None = None) -> Any:
    """The pre-trained model, with its language head if it has one. A recipe sets its dropout."""
    dropouts = _dropouts(base, recipe) if recipe else {}
    model, is_whole = _language_model(base, **dropouts)
    if not is_whole:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = transformers.AutoModelForSequenceClassification.from_pretrained(
                base.weights, **SAFELY
            )
    return ready(model, base, recipe).eval()


def can_write(model: Any) -> bool:
    return model.get_output_embeddings() is not None


def swap_head(language_model: Any, classifier: Any) -> Any:
    """The pre-trained language model, now with the classifier's encoder in it."""
    if can_write(classifier):  # It was trained as a language model, and has a head of its own.
        return classifier
    if classifier.config.num_hidden_layers != language_model.config.num_hidden_layers:
        setattr(language_model, language_model.base_model_prefix, classifier.base_model)
        return language_model
    own = language_model.base_model.state_dict()
    tuned = classifier.base_model.state_dict()
    encoder = {name: tensor for name, tensor in tuned.items() if name in own}
    language_model.base_model.load_state_dict(own | encoder)
    return language_model


def layers(model: Any) -> nn.ModuleList:
    """If the layers share their weights, as ALBERT's do, the one that stands for all."""
    stacks = [part for part in model.base_model.modules() if isinstance(part, nn.ModuleList)]
    depth = model.config.num_hidden_layers
    return next((stack for stack in stacks if len(stack) == depth), stacks[0])


def weights_named(model: Any, pattern: str) -> list[nn.Parameter]:
    """Those whose names match the pattern, in which `*` stands for anything."""
    named = dict(model.named_parameters())
    matching = [named[name] for name in fnmatch.filter(named, pattern)]
    if not matching:
        kinds = dict.fromkeys(re.sub(r"\.\d+\.", ".N.", name, count=1) for name in named)
        raise InputError(
            f"`trainable`: no weight's name matches `{pattern}`. With N from 0 to "
            f"{len(layers(model)) - 1}, the names are: {', '.join(kinds)}."
        )
    return matching


def native_classifier(base: Pretrained, classes: int, **settings: Any) -> Any:
    kind = model_class(base)
    return kind.from_pretrained(
        base.weights, num_labels=classes, ignore_mismatched_sizes=True, **SAFELY, **settings
    )


def new_classifier(
    base: Pretrained, classes: int, recipe: Recipe | None = None, **settings: Any
) -> Any:
    """The pre-trained encoder with a random classifier on top."""
    recipe = recipe or Recipe()
    try:
        native = native_classifier(base, classes, **_dropouts(base, recipe) | settings)
    except ValueError:
        if not base.is_decoder:
            raise
        raise InputError(
            "transformers has no classifier for this family. Set `setups` to [base, language]."
        ) from None
    classifier = ready(native, base, recipe)
    classifier.own_settings = settings  # `save_changes` stores them, to build it again alike.
    return classifier


def _untrained(base: Pretrained, facts: dict[str, Any]) -> Any:
    if facts.get("writes"):
        return load_base(base)
    return new_classifier(base, facts["classes"], **facts.get("settings", {}))


def save_changes(classifier: Any, base: Pretrained, path: Path) -> None:
    """Store the tensors that differ from the pre-trained model's: 30 MB, not 430, for Partial."""
    settings = getattr(classifier, "own_settings", {})
    facts = {"classes": classifier.config.num_labels, "settings": settings}
    if can_write(classifier) and base.task != "masked_lm":
        facts["writes"] = True
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(2**62 + 1)  # So that no random start matches.
        pretrained = _untrained(base, facts).state_dict()
    changed = {
        name: tensor.cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in classifier.state_dict().items()
        if not name.startswith(classifier.base_model_prefix)
        or not torch.equal(tensor.cpu(), pretrained[name])
    }
    save_file(changed, path, {"model": json.dumps(facts)})


def load_classifier(base: Pretrained, changes: Path) -> Any:
    tensors = load_file(changes)
    with safe_open(changes, "pt") as stored:
        facts = json.loads((stored.metadata() or {}).get("model", "{}"))
    classes = facts.get("classes") or len(tensors["classifier.bias"])
    classifier = _untrained(base, facts | {"classes": classes})
    classifier.load_state_dict(classifier.state_dict() | tensors)
    return classifier.eval()
