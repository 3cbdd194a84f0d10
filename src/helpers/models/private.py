"""Check that DP-SGD's guarantee can hold for a family of models, before any time is spent."""

import copy
import warnings
from typing import Any

import torch
from torch.utils.data import DataLoader

from helpers.errors import InputError
from helpers.models.hardware import Machine
from helpers.models.plain import PlainEncoder

_CLIP = 1e-3


def _clipped_sum(encoder: PlainEncoder, texts: list[list[int]]) -> float:
    """The length of one batch's summed gradients, with each text's clipped as in training."""
    from opacus import PrivacyEngine

    weights = [weight for weight in encoder.model.parameters() if weight.requires_grad]
    _, optimizer, criterion, _ = PrivacyEngine().make_private(
        module=encoder.model.train(),
        optimizer=torch.optim.SGD(weights, lr=0),
        criterion=torch.nn.CrossEntropyLoss(),
        data_loader=DataLoader(texts, len(texts)),  # type: ignore[arg-type]
        noise_multiplier=0,
        max_grad_norm=_CLIP,
        grad_sample_mode="ghost",
    )
    logits = encoder.class_logits(texts)
    criterion(logits, logits.new_zeros(len(texts), dtype=torch.long)).backward()
    optimizer.step()
    gradients = [weight.grad.flatten() for weight in weights if weight.grad is not None]
    return float((torch.cat(gradients) * len(texts)).norm())


def check(classifier: Any, text: list[int], machine: Machine) -> None:
    encoder = PlainEncoder(copy.deepcopy(classifier).eval(), machine)
    short = [*text[:2], text[-1]]
    refusal = f"DP cannot be used with a {classifier.config.model_type!r} model"
    with torch.no_grad():
        alone = encoder.class_logits([short])[0]
        padded = encoder.class_logits([short, text])[0]
    if not torch.allclose(alone, padded, atol=1e-4):
        raise InputError(f"{refusal}: padding changes its output, so one text bears on the others.")
    try:
        with torch.random.fork_rng(), warnings.catch_warnings(action="ignore"):
            holds = _clipped_sum(encoder, [short, text]) <= 2.01 * _CLIP
    except (
        RuntimeError,
        ValueError,
        NotImplementedError,
        AttributeError,
        AssertionError,
        IndexError,
    ):
        holds = False
    if not holds:
        raise InputError(f"{refusal}: Opacus cannot clip each text's gradient in those weights.")
