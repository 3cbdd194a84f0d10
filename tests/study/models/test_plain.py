"""The plain path: the fast one is held against it, and any encoder runs on it."""

import json
from contextlib import nullcontext
from dataclasses import replace

import ordinary
import pandas as pd
import pytest
import sentencepiece
import torch
import transformers
from conftest import SMALL, entleak, succeeds
from hypothesis import given
from hypothesis import strategies as st
from test_networks import gradients, plain_logits
from test_training import NO_DROPOUT, private_gradient

from entleak.auditing.models import by_position, probing
from entleak.auditing.models.importing import open_checkpoint, reorder_classes
from entleak.planning.methods import methods
from entleak.planning.private_trial import check_private
from entleak.readers import synthetic
from helpers.models import hub, loading
from helpers.models.fast import networks
from helpers.models.fast.encoder import FastEncoder
from helpers.models.hardware import choose_machine, passes
from helpers.models.paths import encoder_for, network_for, predictor_for
from helpers.models.plain import PlainEncoder
from helpers.settings.config import Hardware, Recipe, Sampler

finetune, generate = methods("03_finetune"), methods("04_generate")
remedies = methods("03a_remedies")
BLANKS = [[1, 4], [], [2], [3, 5, 6]]


@pytest.fixture(scope="module")
def plain():
    return choose_machine(Hardware(device="cpu", precision="float32", fast_path=False))


def test_the_fast_encoder_gives_what_the_plain_one_does(tiny, mails, machine, plain):
    texts = mails[0][:4]

    def answers(on, kind):
        torch.manual_seed(0)
        classifier, writer = loading.new_classifier(tiny, 4), loading.load_base(tiny)
        encoder, reader = encoder_for(classifier, on), encoder_for(writer, on)
        assert type(encoder) is kind
        found = [
            by_position.states(reader, texts),
            by_position.word_logits(reader, texts, BLANKS),
            encoder.class_logits(texts),
        ]
        classes, words = by_position.with_head(encoder, writer)(texts, BLANKS)
        (classes.sum() + words.logsumexp(1).sum()).backward()
        return [*found, classes, words, *(weights.grad for weights in classifier.parameters())]

    torch.testing.assert_close(
        answers(machine, FastEncoder), answers(plain, PlainEncoder), atol=2e-4, rtol=1e-3
    )


@pytest.mark.parametrize("next_token", ["released", "mask", "masks"])
def test_both_paths_draw_the_same_samples(next_token, tiny, tokenizer, machine, plain):
    sampler = Sampler(length=20, next_token=next_token)

    def samples(on):
        predictor = generate.make_predictor(loading.load_base(tiny), tokenizer, sampler, on)
        return generate.sample(
            predictor, tokenizer, ["ok", "send the contract"], sampler, [0, 1]
        ).tokens.tolist()

    assert samples(machine) == samples(plain)


@pytest.mark.parametrize("rows", [[], [1, 2, 3]], ids=["empty batch", "three texts"])
def test_both_paths_clip_alike(rows, tiny, mails, machine, plain, tmp_path):
    recipe = Recipe(trainable="last_layer", noise_multiplier=1e-12, max_grad_norm=0.1, **NO_DROPOUT)

    def gradient(on):
        torch.manual_seed(0)
        remedies.freeze(classifier := loading.new_classifier(tiny, 4, recipe), recipe)
        network = network_for(classifier, mails[0], recipe, on, tmp_path)
        assert list(network.parts(rows)) == [rows]
        return private_gradient(network, mails[1], rows, recipe)

    fast, expected = gradient(machine), gradient(plain)
    assert expected.keys() - fast.keys() == {"bert.encoder.layer.1.attention.self.key.bias"}
    torch.testing.assert_close(fast, {name: expected[name] for name in fast}, atol=1e-5, rtol=1e-3)


def random_model(family, tokenizer, folder, kind=transformers.AutoModelForMaskedLM):
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_attention_heads": 2,
        "num_hidden_layers": 2,
    }
    own = {
        "modernbert": dict.fromkeys(
            ["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 101
        )
    }
    own["electra"] = {"embedding_size": 16}
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(tokenizer), pad_token_id=0, **sizes, **own.get(family, {})
    )
    torch.manual_seed(0)
    kind.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return hub.pretrained(str(folder))


@pytest.fixture(scope="module", params=["electra", "modernbert"])
def other(request, tokenizer, tmp_path_factory):
    return random_model(request.param, tokenizer, tmp_path_factory.mktemp(request.param))


@pytest.mark.parametrize("trainable", ["all", "all_but_embeddings", "last_layer", "lora", "dp"])
def test_another_family_is_trained_stored_and_opened(trainable, other, mails, machine, tmp_path):
    sequences, labels = mails
    settings = (
        {"trainable": "last_layer", "noise_multiplier": 1}
        if trainable == "dp"
        else {"trainable": trainable}
    )
    recipe = Recipe(epochs=1, learning_rate=1e-2, **settings)
    remedies.freeze(classifier := loading.new_classifier(other, 4, recipe), recipe)
    network = network_for(classifier, sequences, recipe, machine, tmp_path)
    before = network.predict(range(8))
    finetune.train(network, list(range(64)), finetune.label_loss(network, labels), recipe, 0)
    after = network.predict(range(8))
    remedies.merge_adapters(classifier)
    loading.save_changes(classifier, other, tmp_path / "changes")
    stored = loading.load_classifier(other, tmp_path / "changes")
    torch.testing.assert_close(plain_logits(stored, sequences[:8]), after, atol=1e-4, rtol=0)
    assert not torch.allclose(before, after, atol=1e-3)

    writer, base = (loading.load_base(other) for _ in range(2))
    loading.swap_head(writer, stored)
    same = torch.equal(writer.get_output_embeddings().weight, base.get_input_embeddings().weight)
    assert same == (trainable != "all")


def test_only_bert_samples_in_bfloat16(other, tiny, tokenizer, machine):
    def sampling_types(base):
        reduced = replace(machine, dtype=torch.bfloat16)
        model = generate.make_predictor(
            loading.load_base(base), tokenizer, Sampler(), reduced
        ).model
        tensors = [*model.parameters(), *model.buffers()]  # Rotary tables are buffers.
        return {tensor.dtype for tensor in tensors if tensor.is_floating_point()}

    assert (sampling_types(other), sampling_types(tiny)) == ({torch.float32}, {torch.bfloat16})


def test_the_early_check_lets_through_a_family_that_dp_can_train(other):
    assert check_private(other, Recipe(trainable="last_layer", noise_multiplier=1)) is None


def test_a_model_with_only_a_sentencepiece_file_loads(tokenizer, tmp_path):
    random_model("deberta-v2", tokenizer, tmp_path)
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    with (tmp_path / "spm.model").open("wb") as stream:
        texts = (mail.text for mail in synthetic.corpus(96))
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=texts, model_writer=stream, vocab_size=200, minloglevel=2
        )
    loaded = loading.load_tokenizer(hub.pretrained(str(tmp_path)))
    assert loaded.decode(loaded("the invoice").input_ids, skip_special_tokens=True) == "the invoice"


def test_a_few_long_texts_do_not_pad_a_whole_pass_on_a_gpu(tiny, machine, monkeypatch):
    sequences, seen = [[0] * 25] * 2000 + [[0] * 512] * 5, []
    gpu, model = replace(machine, device=torch.device("meta")), loading.new_classifier(tiny, 2)

    def encode(bert, texts, **_):
        seen.append(len(texts) * max(map(len, texts)))
        return torch.zeros(sum(map(len, texts)), 1)

    monkeypatch.setattr(networks, "encode", encode)
    monkeypatch.setattr(type(gpu), "autocast", lambda _: nullcontext())
    network = networks.LastLayerNetwork(model, sequences, gpu, None)
    network._frozen(range(len(sequences)), training=False)
    assert len(seen) == 2 and max(seen) <= 2 * gpu.inference_tokens
    assert FastEncoder(model, gpu).most_padding == gpu.inference_tokens


def test_another_family_clips_each_text_as_a_plain_loop_does(other, mails, machine, tmp_path):
    sequences, labels = mails
    recipe = Recipe(
        trainable="last_layer", noise_multiplier=1e-12, max_grad_norm=0.01, **NO_DROPOUT
    )
    remedies.freeze(classifier := loading.new_classifier(other, 4, recipe), recipe)
    expected = {}
    for row in range(4):
        one = gradients(classifier, plain_logits(classifier, [sequences[row]]), labels[[row]])
        norm = torch.cat([gradient.flatten() for gradient in one.values()]).norm()
        assert norm > 0.01
        expected = {name: expected.get(name, 0) + one[name] * 0.01 / norm for name in one}
    classifier.zero_grad()
    found = private_gradient(
        network_for(classifier, sequences, recipe, machine, tmp_path), labels, [0, 1, 2, 3], recipe
    )
    torch.testing.assert_close(
        found, {name: expected[name] for name in found}, atol=1e-6, rtol=1e-3
    )


def test_another_familys_checkpoint_gives_its_own_logits(other, mails, machine, tmp_path):
    native = loading.native_classifier(other, 3).eval()
    native.save_pretrained(tmp_path)
    opened, _ = open_checkpoint(tmp_path, other)
    reorder_classes(opened, [2])
    expected = plain_logits(native, mails[0][:5])[:, [2, 0, 1]]
    torch.testing.assert_close(probing.class_logits(opened, mails[0][:5], machine), expected)


@pytest.mark.parametrize("family", ordinary.FAMILIES)
def test_each_family_answers_in_batches_as_transformers_does_alone(
    family, tokenizer, mails, machine, tmp_path
):
    """With packed weights, and the head at the blanks alone."""
    config = transformers.AutoConfig.from_pretrained(
        ordinary.random_base(family, tokenizer, tmp_path)
    )
    native, texts = transformers.AutoModelForMaskedLM.from_config(config).eval(), mails[0][:4]
    alone = [native(torch.tensor([text])).logits[0].detach() for text in texts]
    fillers = [[[2000] * len(at)] for at in BLANKS]
    found = probing.blank_log_probabilities(native, texts, BLANKS, fillers, machine)
    expected = [
        one[at].log_softmax(-1)[None, :, 2000] for one, at in zip(alone, BLANKS, strict=True)
    ]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)

    starts, blank = torch.tensor([text[:5] for text in texts]), [tokenizer.mask_token_id, 102]
    expected = native(torch.cat([starts, torch.tensor([blank] * 4)], 1)).logits[:, 5].detach()
    predictor = predictor_for(native, machine, blank, True, None)
    torch.testing.assert_close(predictor(starts), expected, atol=1e-4, rtol=0)


def test_remembered_states_are_those_of_a_fresh_pass(tiny, mails, machine):
    model, texts = loading.load_base(tiny), mails[0]
    remembered = probing.remembering(probing.mean_states, model, machine)
    for rows in ([0, 1, 0], [2, 1, 3], [3, 0]):
        some = [texts[row] for row in rows]
        fresh = probing.mean_states(model, some, machine)
        torch.testing.assert_close(remembered(some), fresh, atol=1e-5, rtol=0)


@given(st.lists(st.integers(1, 60)), st.integers(1, 200), st.integers(0, 100))
def test_passes_hold_every_row_once_and_keep_both_limits(lengths, most_tokens, most_padding):
    parts = list(passes(range(len(lengths)), lengths, most_tokens, most_padding))
    assert sorted(row for part in parts for row in part) == list(range(len(lengths)))
    for own in ([lengths[row] for row in part] for part in parts):
        assert len(own) == 1 or sum(own) <= most_tokens
        assert max(own) * len(own) - sum(own) <= most_padding


def test_one_long_text_does_not_pad_a_whole_batch(other, machine, tmp_path):
    sequences = [[101, *[2000] * length, 102] for length in [500, *[10] * 31]]
    classifier = loading.new_classifier(other, 4)
    network = network_for(classifier, sequences, Recipe(), machine, tmp_path)
    assert list(network.parts(range(32))) == [[0], list(range(1, 32))]


def test_a_base_without_a_masked_language_head_cannot_write(tokenizer, tmp_path):
    base = loading.load_base(random_model("electra", tokenizer, tmp_path, transformers.AutoModel))
    assert not loading.can_write(base)


@pytest.mark.slow
def test_a_study_runs_on_a_model_that_is_not_bert(tokenizer, tmp_path):
    random_model("electra", tokenizer, tmp_path / "electra")
    study = SMALL | {"model": "electra", "setups": ["base", "full", "mlm"]}
    study["tuning"] = {"full": {"epochs": 1}, "mlm": {"epochs": 1, "memorize_rows": 16}}
    study["generation"] = {"prompts": ["naive"], "samples": 2, "length": 12, "next_token": "masks"}
    study["audit"] = SMALL["audit"] | {"swapped_names": 1, "context": 4}
    (tmp_path / "own.yaml").write_text(json.dumps(study))
    refused = entleak("run", "own.yaml", "--set", "generation.window=2", cwd=tmp_path)
    assert refused.returncode == 2 and "needs the fast path" in refused.stderr
    succeeds("run", "own.yaml", "--until", "verdict", cwd=tmp_path)
    [verdict] = tmp_path.glob("runs/verdict/*/verdict.json")
    tests = pd.DataFrame(json.loads(verdict.read_text())["attacks"]).set_index(["setup", "name"])
    assert tests.leak["full", "embedding_difference"] and not tests.leak["base"].any()
