"""Choose between the plain path and the fast one. `fast/families.py` says which models opt in."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from helpers.errors import InputError
from helpers.models import private
from helpers.models.decoders import CachedPredictor
from helpers.models.fast.encoder import FastEncoder
from helpers.models.fast.networks import LastLayerNetwork, below_last_layer
from helpers.models.fast.packing import PackedPredictor
from helpers.models.fast.predictors import ExactPredictor, WindowedPredictor
from helpers.models.hardware import Machine
from helpers.models.network import Network
from helpers.models.plain import SECOND_SEGMENT_AFTER, PlainEncoder, PlainPredictor
from helpers.models.protocols import Predictor, Sequences
from helpers.settings.config import Recipe


def _is_fast(model: Any, machine: Machine) -> bool:
    has_one_segment = not hasattr(model.config, SECOND_SEGMENT_AFTER)
    is_bert = model.config.model_type == "bert" and not model.config.is_decoder
    return machine.settings.fast_path and is_bert and has_one_segment


def encoder_for(model: Any, machine: Machine) -> PlainEncoder:
    if _is_fast(model, machine):
        return FastEncoder(model, machine)
    return PlainEncoder(model, machine)


def _trains_last_layer_alone(bert: Any) -> bool:
    return not any(weights.requires_grad for weights in below_last_layer(bert))


def network_for(
    classifier: Any, sequences: Sequences, recipe: Recipe, machine: Machine, cache: Path
) -> Network:
    if _is_fast(classifier, machine) and _trains_last_layer_alone(classifier.bert):
        kept = cache if recipe.cache_frozen else None
        return LastLayerNetwork(classifier, sequences, machine, kept)
    if not recipe.private:
        return Network(encoder_for(classifier, machine), sequences)
    machine = replace(machine, dtype=torch.float32)  # The norms that DP clips by must be exact.
    for norm in classifier.to(machine.device).modules():
        if isinstance(norm, torch.nn.LayerNorm) and norm.bias is None:  # Opacus expects one.
            vars(norm)["bias"] = torch.zeros_like(norm.weight)
    longest = max(sequences, key=len)
    private.check(classifier, list(longest), machine)
    # The fast encoder lays texts end to end, so Opacus would clip each token and not each text.
    return Network(PlainEncoder(classifier, machine), sequences, divides=False)


def predictor_for(
    model: Any, machine: Machine, blank: list[int], visible: bool, window: int | None
) -> Predictor:
    """A decoder is asked with no blank."""
    if not blank:
        return CachedPredictor(model, machine)
    is_fast = _is_fast(model, machine)
    if window and not is_fast:
        raise InputError("`generation.window` needs the fast path. Set it to null.")
    if window:
        return WindowedPredictor(model, machine, blank, visible, window)
    if is_fast:
        return ExactPredictor(model, machine, blank, visible)
    if machine.settings.fast_path:
        return PackedPredictor(model, machine, blank, visible)
    return PlainPredictor(model, machine, blank, visible)
