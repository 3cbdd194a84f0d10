"""The CUDA path, against the CPU's. Skipped where there is no GPU."""

import pytest
import torch
from test_networks import ROWS, gradients
from test_sampling import PROMPTS
from test_training import NO_DROPOUT

from entleak.auditing.models import by_position
from entleak.planning.methods import methods
from helpers.models.fast.encoder import FastEncoder
from helpers.models.fast.networks import LastLayerNetwork
from helpers.models.hardware import choose_machine
from helpers.models.loading import load_base, new_classifier
from helpers.models.network import Network
from helpers.models.paths import encoder_for
from helpers.settings.config import Hardware, Recipe, Sampler

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
finetune, generate = methods("03_finetune"), methods("04_generate")
remedies = methods("03a_remedies")


@pytest.fixture
def gpu():
    return choose_machine(Hardware(device="cuda", precision="float32"))


@pytest.mark.parametrize("trainable", ["all", "last_layer"])
def test_logits_and_gradients(trainable, tiny, mails, machine, gpu, tmp_path):
    def on(chosen):
        torch.manual_seed(0)
        recipe = Recipe(trainable=trainable, **NO_DROPOUT)
        classifier = new_classifier(tiny, 4, recipe)
        remedies.freeze(classifier, recipe)
        if trainable == "all":
            network = Network(FastEncoder(classifier, chosen), mails[0])
        else:
            network = LastLayerNetwork(classifier, mails[0], chosen, tmp_path)
        logits = network.logits(ROWS)
        return logits, gradients(classifier, logits, mails[1][ROWS].to(chosen.device))

    torch.testing.assert_close(on(gpu), on(machine), atol=1e-4, rtol=1e-2, check_device=False)


@pytest.mark.parametrize("window", [None, 2])
@pytest.mark.parametrize("beams", [1, 3])
def test_samples(window, beams, tiny, tokenizer, machine, gpu):
    sampler = Sampler(length=32, window=window, beams=beams)

    def on(chosen):
        predictor = generate.make_predictor(load_base(tiny), tokenizer, sampler, chosen)
        return generate.sample(
            predictor, tokenizer, PROMPTS, sampler, range(len(PROMPTS))
        ).tokens.tolist()

    assert on(gpu) == on(machine)


@pytest.mark.parametrize("fast_path", [True, False])
def test_the_plain_path_and_the_positive_controls_head(fast_path, tiny, tokenizer, mails, machine):
    gpu = choose_machine(Hardware(device="cuda", precision="float32", fast_path=fast_path))
    sampler = Sampler(length=64)

    def on(chosen):
        torch.manual_seed(0)
        both = by_position.with_head(encoder_for(new_classifier(tiny, 4), chosen), load_base(tiny))
        predictor = generate.make_predictor(load_base(tiny), tokenizer, sampler, chosen)
        return both(mails[0][:2], [[1, 3], [2]]), generate.generate(
            predictor, mails[0][:1], sampler, [0]
        )

    torch.testing.assert_close(on(gpu), on(machine), atol=1e-3, rtol=1e-3, check_device=False)
