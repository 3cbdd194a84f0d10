"""Try DP on a model that is not of BERT's shape, before the first job starts."""

from pathlib import Path

from helpers.models import loading
from helpers.models.hardware import choose_machine
from helpers.models.hub import Pretrained
from helpers.models.paths import network_for
from helpers.settings.config import Hardware, Recipe


def check_private(base: Pretrained, recipe: Recipe) -> None:
    """Refuse now a family that `network_for` would refuse when DP's turn came."""
    classifier = loading.new_classifier(base, 2, recipe)
    classifier.base_model.requires_grad_(False)
    loading.layers(classifier)[-1].requires_grad_(True)
    text = loading.load_tokenizer(base)("This text is longer than three tokens.").input_ids
    machine = choose_machine(Hardware(device="cpu", fast_path=False))
    network_for(classifier, [text], recipe, machine, Path())
