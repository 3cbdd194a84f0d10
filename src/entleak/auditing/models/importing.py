"""Open a model that was fine-tuned elsewhere, without running or unpickling any code."""

import pickle
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import nn

from entleak.auditing.models import by_position
from entleak.auditing.models.tasks import TASKS
from helpers.errors import InputError
from helpers.models import foreign, hub, loading, vocabulary
from helpers.models.hardware import choose_machine
from helpers.models.hub import Pretrained
from helpers.models.paths import encoder_for
from helpers.settings.config import Hardware

# Opacus, torch.compile and DataParallel put these before every weight's name.
_WRAPPERS = {r"^(?:(?:_module|_orig_mod|module)\.)+": ""}
# Settings that we set ourselves, or that change no output.
_NOT_ITS_OWN = "architectures dtype id2label label2id problem_type transformers_version vocab_size"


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


def _whole(folder: Path, base: Pretrained) -> Any:
    model, found = loading.model_class(base).from_pretrained(
        folder, output_loading_info=True, key_mapping=_WRAPPERS, **loading.SAFELY
    )
    if missing := sorted(found["missing_keys"]):
        raise InputError(
            f"{folder} is not a {TASKS[base.task].title} as transformers builds it: "
            f"it lacks {missing[0]}."
        )
    return model


def _adapted(folder: Path, base: Pretrained, seed: int) -> Any:
    import peft

    weights = peft.load_peft_weights(str(folder), device="cpu")

    def rows(*endings: str) -> int:
        return next((len(w) for name, w in weights.items() if name.endswith(endings)), 0)

    classes = rows(".classifier.weight", ".out_proj.weight", ".score.weight")
    if not classes and base.task != "masked_lm":
        raise InputError(
            f"The adapter {folder} holds no classifier. Train it with `task_type='SEQ_CLS'`, or "
            "merge it and save the whole model."
        )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = loading.native_classifier(base, classes or 2)
        if (folder / "config.json").is_file():
            names = hub.read_json(folder / "config.json").get("id2label") or {}
            if len(names) == classes:
                model.config.id2label = {int(index): name for index, name in names.items()}
        tables = ("_embeddings.weight", "_embeddings.base_layer.weight")
        loading.with_rows(model, max(rows(f"{k}{t}") for k in ("word", "tok") for t in tables))
        return peft.PeftModel.from_pretrained(model, str(folder)).eval()


def _merged(folder: Path, base: Pretrained, seed: int) -> Any:
    adapted = _adapted(folder, base, seed)
    # Replicated layers share their base's weights, so peft would refuse to add each one's adapter.
    if adapted.active_peft_config.layer_replication:
        adapted.active_peft_config.layer_replication = None
        for module in loading.layers(adapted.get_base_model()).modules():
            for name, weights in list(module.named_parameters(recurse=False)):
                setattr(module, name, nn.Parameter(weights.detach().clone()))
    return adapted.merge_and_unload()


def _from_adapter(folder: Path, base: Pretrained) -> Any:
    model, again = (_merged(folder, base, seed) for seed in (0, 1))
    other = again.state_dict()
    for name, weights in model.state_dict().items():
        if not torch.allclose(weights, other[name], atol=1e-6, equal_nan=True):
            raise InputError(
                f"peft gives another model each time that it loads {folder}: {name} starts at "
                "random, and the adapter does not hold it. In the script that trained it, call "
                "`merge_and_unload()` and save the whole model."
            )
    return model


def _own_settings(model: Any, base: Pretrained) -> dict[str, Any]:
    """Where the checkpoint's configuration departs from its base's, as in its way of pooling."""
    usual = transformers.AutoConfig.from_pretrained(base.weights, trust_remote_code=False).to_dict()
    return {
        key: value
        for key, value in model.config.to_dict().items()
        if usual.get(key, value) != value and key[0] != "_" and key not in _NOT_ITS_OWN.split()
    }


def _as_two_classes(model: Any) -> list[str]:
    """One logit is the second class's lead over the first, whose own is then zero."""
    head = output_layer(model)
    for name, weights in list(head.named_parameters()):
        setattr(head, name, nn.Parameter(torch.cat([torch.zeros_like(weights), weights]).detach()))
    head.out_features = model.num_labels = model.config.num_labels = 2
    return ["LABEL_0", "LABEL_1"]


def _check_forms_agree(folder: Path) -> None:
    """A folder often has one model in both forms. Only the first is opened."""
    for names in (hub.WEIGHTS, hub.ADAPTER_WEIGHTS):
        if all((folder / name).is_file() for name in names):
            opened, other = (
                load_file(folder / names[0]),
                torch.load(folder / names[1], "cpu", weights_only=True),
            )
            shared = [(one, other[name]) for name, one in opened.items() if name in other]
            if not (shared and all(torch.equal(a, b.to(a.dtype)) for a, b in shared)):
                raise foreign.two_models(folder, list(names))


def open_checkpoint(folder: Path, base: Pretrained) -> tuple[Any, list[str]]:
    """The model in float32, and its names for its outputs."""
    with _opening(folder):
        _check_forms_agree(folder)
        model = _from_adapter(folder, base) if hub.is_adapter(folder) else _whole(folder, base)
        names = [str(model.config.id2label[index]) for index in range(model.config.num_labels)]
        pieces = len(loading.load_tokenizer(base))
    if len(names) == 1 and base.task != "multi_label":
        names = _as_two_classes(model)
    if not all(weights.isfinite().all() for weights in model.parameters()):
        raise InputError("The checkpoint's weights are not all finite: its training diverged.")
    rows, known = model.config.vocab_size, hub.shape(base.weights).vocabulary
    # Tables are often padded to a multiple of 64 or 128 rows.
    if pieces > rows or rows > max(pieces, known) + 128 * (base.tokenizer != base.weights):
        raise InputError(
            f"The checkpoint has {rows:,} embeddings, but its tokenizer has {pieces:,} tokens. "
            "Save the tokenizer that it was trained with into its folder, and check --base."
        )
    settings, classifier = _own_settings(model, base), loading.ready(model, base)
    classifier.own_settings = settings
    if rows > max(pieces, known):
        classifier.resize_token_embeddings(max(pieces, known))
    return classifier.eval(), names


@torch.no_grad()
def check_faithful(
    folder: Path, base: Pretrained, stored: Path, texts: Sequence[str], max_length: int
) -> None:
    """Refuse unless what we stored, run our way, gives what the libraries give for the folder."""
    with _opening(folder):
        theirs = _adapted(folder, base, 0) if hub.is_adapter(folder) else _whole(folder, base)
    tokenizer, machine = loading.load_tokenizer(base), Hardware(device="cpu", precision="float32")
    ours = encoder_for(loading.load_classifier(base, stored), choose_machine(machine))
    sequences = vocabulary.tokenize(tokenizer, texts, max_length)
    by_token = base.task in ("tagging", "masked_lm")
    answers = (
        by_position.token_logits(ours, sequences) if by_token else ours.class_logits(sequences)
    )
    for text, found in zip(texts, answers, strict=True):
        expected = theirs(**vocabulary.encode(tokenizer, [text], max_length, return_tensors="pt"))
        # Our outputs may be in another order.
        wanted = expected.logits[0][..., : found.shape[-1]]
        wanted = nn.functional.pad(wanted, (found.shape[-1] - wanted.shape[-1], 0))
        if not torch.allclose(found.sort().values, wanted.sort().values, atol=0.01, rtol=0.01):
            raise InputError(
                f"entleak cannot run {folder} as transformers does: their logits differ. "
                "`helpers.audit(predict=…)` can still audit its outputs."
            )


@torch.no_grad()
def reorder_classes(classifier: Any, first: list[int]) -> None:
    """Put these outputs first, in this order. The others follow."""
    order = first + [index for index in range(classifier.config.num_labels) if index not in first]
    head = output_layer(classifier)
    head.weight = nn.Parameter(head.weight[order])
    head.bias = head.bias if head.bias is None else nn.Parameter(head.bias[order])


def output_layer(classifier: Any) -> nn.Linear:
    inside = set(classifier.base_model.modules())
    return [m for m in classifier.modules() if isinstance(m, nn.Linear) and m not in inside][-1]
