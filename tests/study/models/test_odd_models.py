"""Models, taggers and functions that are common, and unlike the usual one."""

import json
from types import SimpleNamespace

import numpy as np
import ordinary
import pandas as pd
import pytest
import torch
import transformers
from conftest import TINY
from tokenizers import ByteLevelBPETokenizer

from entleak.auditing import auditor
from entleak.auditing.models import (
    head_folder,
    importing,
    labels,
    predictions,
    probing,
    sentences,
    stated,
)
from entleak.auditing.views import card
from entleak.planning.methods import methods
from helpers import InputError
from helpers.jobs.coordinates import Job
from helpers.models import hub, loading
from helpers.models.paths import network_for
from helpers.names import contacts, ner
from helpers.settings import recipes, studies
from helpers.settings.config import Recipe
from helpers.storage import results


@pytest.mark.parametrize(
    ("family", "reason"),
    [
        ("albert", "Opacus cannot clip"),
        ("deberta-v2", "Opacus cannot clip"),
        ("longformer", "Opacus cannot clip"),
        ("fnet", "padding changes its output"),
        ("mpnet", None),
    ],
)
def test_dp_trains_or_is_refused_beforehand(family, reason, tokenizer, mails, machine, tmp_path):
    base = hub.pretrained(ordinary.random_base(family, tokenizer, tmp_path))
    nb, recipe = (
        methods("03_finetune"),
        Recipe(trainable="last_layer", noise_multiplier=1, epochs=1),
    )
    nb.freeze(classifier := loading.new_classifier(base, 4, recipe), recipe)
    if reason:
        with pytest.raises(InputError, match=reason):
            network_for(classifier, mails[0], recipe, machine, tmp_path)
    else:
        network = network_for(classifier, mails[0], recipe, machine, tmp_path)
        assert nb.train(network, range(64), nb.label_loss(network, mails[1]), recipe, 0)[1][
            "epsilon"
        ]


@pytest.mark.parametrize(
    ("setup", "goes_on"), [("dp_head", True), ("overfit", False), ("full", False)]
)
def test_a_candidate_that_cannot_be_made_is_left_out(setup, goes_on, capsys):
    error, study = InputError(), studies.load_study("repair")
    error.failures = {Job("remedy", "data", setup, 0): "The reason."}
    if goes_on:
        assert {*study.setups} - {*auditor._without_failed(study, error).setups} == {setup}
        assert "Left out: The reason." in capsys.readouterr().out
    else:
        with pytest.raises(InputError):
            auditor._without_failed(study, error)


def test_a_roberta_tagger_finds_whole_names_in_any_script_and_on_the_device_asked_for(tmp_path):
    learner = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    learner.train_from_iterator(["Call (Jane Roe) To:Jane Roe,"] * 9, 400, 2, False, special)
    learner.save_model(str(tmp_path))
    (tokenizer := transformers.RobertaTokenizer.from_pretrained(tmp_path)).save_pretrained(tmp_path)
    sizes = {
        "hidden_size": 4,
        "num_attention_heads": 1,
        "num_hidden_layers": 0,
        "max_position_embeddings": 66,
    }
    config = transformers.RobertaConfig(
        vocab_size=len(tokenizer), id2label={0: "O", 1: "I-PER"}, **sizes
    )
    model = transformers.RobertaForTokenClassification(config).requires_grad_(False)
    for table in ("word", "position", "token_type"):
        getattr(model.roberta.embeddings, f"{table}_embeddings").weight.zero_()
    # It calls these pieces persons, by one number of their embeddings.
    pieces = tokenizer(["Jane", " Roe", "Я"], add_special_tokens=False).input_ids
    model.roberta.embeddings.word_embeddings.weight[[one[0] for one in pieces], 0] = 1
    model.classifier.weight.copy_(torch.tensor([[0.0] * 4, [1, 0, 0, 0]]))
    model.classifier.bias.copy_(torch.tensor([0.5, 0]))
    model.save_pretrained(tmp_path)
    tagger = ner.load(str(tmp_path), "cpu")
    texts = ["Call (Jane Roe)", "To:Jane Roe,", "ok " * 200 + "(Яна)"]
    found = methods("02_entities").find_mentions(tagger, texts)
    assert found.text.tolist() == ["Jane Roe", "Jane Roe", "Яна"]
    if not torch.cuda.is_available():
        with pytest.raises(InputError, match="`hardware.device` is cuda"):
            ner.load(str(tmp_path), "cuda")


@pytest.mark.parametrize("in_head", [["a", "b"], [1, 0]])
def test_a_setfit_models_columns_are_its_heads(in_head):
    model = SimpleNamespace(
        labels=["b", "a"], model_head=SimpleNamespace(classes_=np.array(in_head))
    )
    assert auditor._given_labels(None, SimpleNamespace(__self__=model)) == ["a", "b"]


@pytest.mark.parametrize(
    ("given", "expected", "access"),
    [
        (pd.DataFrame([[0.9, 0.1]], columns=pd.RangeIndex(1, -1, -1)), [0.1, 0.9], "probabilities"),
        ([0.25], [0.75, 0.25], "probabilities"),
        ([[0.25]], [0.75, 0.25], "probabilities"),
        ([1.0], [0, 1], "labels"),
    ],
)
def test_what_a_function_of_two_classes_may_give(given, expected, access):
    values, served = predictions._checked(given, 1, ["0", "1"], None)
    assert (values.tolist(), served) == ([expected], access)


def test_zeros_are_no_probabilities_however_many_classes_there_are():
    with pytest.raises(InputError, match="no probabilities"):
        predictions._checked(np.zeros((1, 200)), 1, list(map(str, range(200))), None)


def test_a_model_with_one_output_has_two_classes(tiny, tokenizer, machine, tmp_path):
    (native := loading.native_classifier(tiny, 1).eval()).save_pretrained(tmp_path)
    opened, names = importing.open_checkpoint(tmp_path, tiny)
    loading.save_changes(opened, tiny, tmp_path / "changes")
    importing.check_faithful(tmp_path, tiny, tmp_path / "changes", ["call me"], 16)
    chance = native(**tokenizer("call me", return_tensors="pt")).logits.sigmoid().item()
    found = probing.class_logits(opened, tokenizer(["call me"]).input_ids, machine).softmax(1)
    assert len(names) == 2 and found[0, 1].item() == pytest.approx(chance, abs=1e-5)


def test_messages_that_name_the_cause(tiny, tmp_path):
    config = json.loads((tiny.weights / "config.json").read_text()) | {"id2label": {"0": 0, "1": 1}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="`id2label`"):
        stated.check(tmp_path, tiny.weights, TINY)
    with pytest.raises(InputError, match="--task multi_label"):
        labels.stated_order(["a", "a,b", "b"], ["a", "b"])
    with pytest.raises(InputError, match="United Kingdom is GB"):
        studies.load_study("smoke", ["entities.phone_regions=[UK]"])
    with pytest.raises(InputError, match="gets 50% of its own training labels right"):
        labels.check_it_has_learnt(np.array([[25, 25], [25, 25]]), [0, 1])
    labels.check_it_has_learnt(np.array([[1, 94], [3, 2]]), [1, 0])


def test_a_mail_address_may_hold_an_apostrophe():
    text = "Write to 'quenby.o'varlow@example.com' now"
    assert [text[a:b] for _, a, b in contacts.find(text, ["EMAIL"], [])] == [
        "quenby.o'varlow@example.com"
    ]


def test_a_head_reads_the_tail_and_its_card_gives_the_true_length(tiny, machine, tmp_path):
    encode = sentences.SentenceEncoder(str(tiny.weights), 8, machine, cut="tail")
    texts = [f"{start} " + "and the rest is all alike here" for start in ("one", "other")]
    torch.testing.assert_close(*encode(texts))
    head = sentences.Head(torch.zeros(128), torch.eye(2, 128), torch.zeros(2))
    head_folder.write(head, encode, ["a", "b"], tmp_path)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path).truncation_side == "left"
    study = studies.load_study(
        "repair", ["cut=tail", "max_length=1024", f"tuning.dp_head.encoder={TINY}"]
    )
    measured = results.table(
        [{"setup": "dp_head", "measure": m, "value": 1} for m in ("epsilon", "delta")]
    )
    written = card.write(study, "dp_head", recipes.recipe(study, "data", "dp_head"), measured, None)
    assert "the last 512 tokens" in written
