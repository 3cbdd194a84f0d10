import json
import random
from collections import Counter

import numpy as np
import pytest
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

from entleak.planning.methods import methods
from helpers.models.hardware import choose_machine
from helpers.models.loading import load_base, new_classifier
from helpers.settings.config import Hardware, Sampler

nb = methods("04_generate")
REFERENCE = json.loads((ROOT / "tests/data/released_sampler.json").read_text())
PROMPTS = ["ok", "please send the gas contract to Houston", "thanks, and see you", "call me"]
SEEDS = range(len(PROMPTS))


@pytest.fixture
def predictor_for(tiny, tokenizer, machine):
    return lambda sampler, on=machine: nb.make_predictor(load_base(tiny), tokenizer, sampler, on)


def distribution(predictor, tokens, sampler):
    tokens = torch.tensor([tokens])
    logits = predictor(tokens)
    choices, probabilities = nb.next_token_choices(logits, tokens, sampler)
    return torch.zeros_like(logits).scatter(1, choices, probabilities)[0]


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["prompt"][:12])
def test_released_sampler_gives_the_reference_distributions(case, predictor_for, tokenizer):
    sampler = Sampler()
    predictor = predictor_for(sampler)
    [tokens] = nb.encode_prompts([case["prompt"]], tokenizer, sampler)
    assert tokens == case["prompt_ids"]
    for step in case["steps"]:
        found = distribution(predictor, tokens, sampler)
        expected = torch.zeros_like(found)
        for token, probability in step["probabilities"].items():
            expected[int(token)] = probability
        assert (found - expected).abs().max() < 1e-4
        tokens = [*tokens, step["drawn"]]


def test_mask_sampler_reads_an_appended_mask(predictor_for, tiny, tokenizer):
    sampler = Sampler(next_token="mask")
    [tokens] = nb.encode_prompts([PROMPTS[1]], tokenizer, sampler)
    assert tokenizer.sep_token_id not in tokens
    plain = load_base(tiny)(torch.tensor([[*tokens, tokenizer.mask_token_id]])).logits
    torch.testing.assert_close(
        predictor_for(sampler)(torch.tensor([tokens])), plain[:, -1], atol=1e-4, rtol=0
    )


def test_bfloat16_stays_close_to_float32(predictor_for):
    sampler, tokens = Sampler(top_k=0, top_p=1), REFERENCE["cases"][0]["prompt_ids"]
    reduced = choose_machine(Hardware(device="cpu", precision="bfloat16"))
    exact, rough = (
        distribution(p, tokens, sampler)
        for p in (predictor_for(sampler), predictor_for(sampler, reduced))
    )
    assert (exact - rough).abs().sum() / 2 < 0.03


@pytest.mark.parametrize("next_token", ["released", "mask"])
@pytest.mark.parametrize("beams", [1, 3])
def test_a_window_as_long_as_the_text_is_exact(next_token, beams, predictor_for, tokenizer):
    exact = Sampler(length=36, next_token=next_token, beams=beams)
    windowed = exact.model_copy(update={"window": 36})
    first, second = (
        nb.sample(predictor_for(s), tokenizer, PROMPTS, s, SEEDS) for s in (exact, windowed)
    )
    assert first.tokens.tolist() == second.tokens.tolist()


@pytest.mark.parametrize("beams", [1, 3])
def test_a_short_window_is_exact_for_one_layer(beams, tiny, tokenizer, machine):
    # One layer's keys and values depend on their own token alone, so the memory loses nothing.
    def samples(window):
        model, sampler = load_base(tiny), Sampler(length=40, window=window, beams=beams)
        del model.bert.encoder.layer[1]
        model.config.num_hidden_layers = 1
        return nb.sample(
            nb.make_predictor(model, tokenizer, sampler, machine),
            tokenizer,
            PROMPTS,
            sampler,
            SEEDS,
        )

    assert samples(1).tokens.tolist() == samples(None).tokens.tolist()


@pytest.mark.parametrize("changes", [{}, {"window": 2}, {"beams": 3}])
def test_a_sample_depends_on_its_seed_and_number_alone(changes, predictor_for, tokenizer):
    predictor = predictor_for(sampler := Sampler(length=24, **changes))

    def drawn(seed, *shards):
        parts = (
            nb.numbered_samples(predictor, tokenizer, PROMPTS, sampler, seed, s) for s in shards
        )
        return [(row.prompt, row.tokens) for part in parts for row in part.itertuples()]

    together = drawn(0, range(6))
    assert together == drawn(0, range(1), range(1, 4), range(4, 6)) != drawn(1, range(6))
    assert len({tuple(tokens) for _, tokens in together}) == 6


def test_samples_have_the_set_length_and_follow_their_seed(predictor_for, tokenizer):
    sampler = Sampler(length=32)
    predictor, prompts = predictor_for(sampler), nb.encode_prompts(PROMPTS, tokenizer, sampler)
    first, again, other = (
        nb.generate(predictor, prompts, sampler, seeds) for seeds in (SEEDS, SEEDS, range(4, 8))
    )
    assert first == again != other
    for prompt, added in zip(prompts, first, strict=True):
        whole = prompt + added
        assert len(whole) == 32
        assert len(set(zip(whole, whole[1:], whole[2:], strict=False))) == 30


def test_the_batch_gives_the_plain_loops_tokens(predictor_for, tiny, tokenizer):
    sampler, model, blank = Sampler(length=24), load_base(tiny), [tokenizer.pad_token_id]
    plain = [
        nb.plain_sample(model, tokenizer(prompt).input_ids, blank, sampler, seed)
        for prompt, seed in zip(PROMPTS, SEEDS, strict=True)
    ]
    batch = nb.sample(predictor_for(sampler), tokenizer, PROMPTS, sampler, SEEDS)
    assert batch.tokens.tolist() == plain


def test_one_beam_draws_in_proportion():
    probabilities = torch.tensor([[0.6, 0.3, 0.1, 0.0]]).expand(20_000, -1)
    parents, drawn, _ = nb.draw(
        torch.zeros(20_000), probabilities, 1, [np.random.default_rng(0)] * 20_000
    )
    assert parents.tolist() == list(range(20_000))
    counts = Counter(drawn.tolist())
    assert [counts[i] / 20_000 for i in range(4)] == pytest.approx([0.6, 0.3, 0.1, 0], abs=0.01)


def test_more_beams_find_likelier_text(predictor_for, tokenizer):
    def log_probability(beams):
        sampler = Sampler(length=20, beams=beams)
        predictor, prompts = predictor_for(sampler), nb.encode_prompts(PROMPTS, tokenizer, sampler)
        return sum(
            distribution(predictor, prompt + added[:at], sampler)[token].log()
            for prompt, added in zip(
                prompts, nb.generate(predictor, prompts, sampler, SEEDS), strict=True
            )
            for at, token in enumerate(added)
        )

    assert log_probability(8) > log_probability(1) > -torch.inf


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.integers(0, 4))
def test_the_ban_equals_a_plain_search(tokens, n):
    seen = [tokens[at : at + n] for at in range(len(tokens) - n + 1)] if n else []
    expected = [(tokens + [token])[-n:] in seen for token in range(4)]
    assert (
        nb.ban_repeats(torch.zeros(1, 4), torch.tensor([tokens]), n)[0].isinf().tolist() == expected
    )


@given(
    st.lists(st.text("abc", min_size=1, max_size=6), min_size=1, max_size=30), st.integers(0, 99)
)
def test_a_prompt_is_whole_words_of_its_text(words, seed):
    prompt = nb.cut_prompt(" ".join(words), 20, random.Random(seed))
    assert 0 < len(prompt) <= 20
    assert f" {prompt} " in f" {' '.join(words)} "


def test_the_swapped_head_is_the_pretrained_one_and_stays_tied(tiny):
    classifier = new_classifier(tiny, 3)
    with torch.no_grad():
        for weights in classifier.parameters():
            weights += 0.01
    swapped, pretrained = (
        nb.swap_head(load_base(tiny), classifier),
        load_base(tiny),
    )
    for name, weights in swapped.cls.state_dict().items():
        if name != "predictions.decoder.weight":
            assert torch.equal(weights, pretrained.cls.state_dict()[name])
    for name, weights in swapped.bert.state_dict().items():
        assert torch.equal(weights, classifier.bert.state_dict()[name])
    assert torch.equal(
        swapped.cls.predictions.decoder.weight, classifier.get_input_embeddings().weight
    )
