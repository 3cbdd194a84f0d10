"""Classifiers made elsewhere: each family and way of saving, and each reason to refuse one."""

import json
import shutil
from dataclasses import replace

import numpy as np
import peft
import pytest
import torch
import transformers
from conftest import TINY
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import ByteLevelBPETokenizer

from entleak.auditing.models import native_form, probing, stated
from entleak.auditing.models.importing import open_checkpoint, reorder_classes
from entleak.auditing.study import build_study
from entleak.planning.methods import methods
from entleak.readers import synthetic
from helpers.errors import InputError
from helpers.models import foreign, hub, loading, vocabulary
from helpers.models.fast.networks import LastLayerNetwork
from helpers.settings.config import Recipe, Sampler

nb, generate = methods("01b_checkpoint"), methods("04_generate")
TEXTS = ["Please call Jane Roe (Houston).", "ok"]
SIZES = {"num_attention_heads": 2, "num_hidden_layers": 2, "hidden_size": 32}


@pytest.fixture(scope="module", params=["distilbert", "roberta", "xlm-roberta"])
def family(request, tokenizer, tmp_path_factory):
    """A small base model of the real architecture, with random weights."""
    folder = tmp_path_factory.mktemp(request.param)
    settings = {"hidden_dim": 48}
    if "roberta" in request.param:
        learner = ByteLevelBPETokenizer()
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        learner.train_from_iterator((m.text for m in synthetic.corpus()), 600, 2, False, special)
        learner.save_model(str(folder))
        tokenizer = transformers.RobertaTokenizer.from_pretrained(folder)
        settings = {"intermediate_size": 48, "layer_norm_eps": 1e-5, "type_vocab_size": 1}
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        request.param, vocab_size=len(tokenizer), initializer_range=0.3, **SIZES, **settings
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForMaskedLM.from_config(config)
    with torch.no_grad():
        for weights in model.parameters():  # Biases start at 0, where a mix-up would not show.
            weights += 0.1 * torch.randn_like(weights)
    model.save_pretrained(folder)
    return hub.pretrained(str(folder))


def classifier_of(base, **settings):
    torch.manual_seed(0)
    return loading.native_classifier(base, 3, **settings).eval()


def assert_same_logits(native, opened, tokenizer, machine, atol=1e-4):
    expected = native(**tokenizer(TEXTS, padding=True, return_tensors="pt")).logits.float()
    found = probing.class_logits(opened, tokenizer(TEXTS).input_ids, machine)
    torch.testing.assert_close(found, expected, atol=atol, rtol=0)


def test_each_family_gives_its_own_logits_as_a_bert(family, machine, tmp_path):
    tokenizer, native = loading.load_tokenizer(family), classifier_of(family)
    native.save_pretrained(tmp_path)
    opened, _ = open_checkpoint(tmp_path, family)
    assert_same_logits(native, opened, tokenizer, machine)
    loading.save_changes(opened, family, tmp_path / "changes")
    stored = loading.load_classifier(family, tmp_path / "changes")
    assert_same_logits(native, stored, tokenizer, machine)

    methods("03_finetune").freeze(stored, Recipe(trainable="last_layer"))
    sequences = tokenizer(TEXTS).input_ids
    last_layer = LastLayerNetwork(stored, sequences, machine, tmp_path).predict([0, 1])
    torch.testing.assert_close(
        last_layer, probing.class_logits(opened, sequences, machine), atol=1e-4, rtol=0
    )

    native_form.export(stored, family, ["a", "b", "c"], 64, tmp_path / "released")
    released = transformers.AutoModelForSequenceClassification.from_pretrained(
        tmp_path / "released"
    )
    assert released.config.id2label[2] == "c"
    cutting = transformers.AutoTokenizer.from_pretrained(tmp_path / "released")
    assert len(cutting("parcel " * 700, truncation=True).input_ids) == 64
    assert_same_logits(released, opened, tokenizer, machine)


@pytest.mark.parametrize("window", [None, 99])
def test_the_masks_sampler_asks_each_family_as_its_own_model_does(window, family, machine):
    tokenizer, sampler = loading.load_tokenizer(family), Sampler(next_token="masks", window=window)
    [tokens] = generate.encode_prompts(TEXTS[:1], tokenizer, sampler)
    asked = torch.tensor([[*tokens, *[tokenizer.mask_token_id] * 3, tokenizer.sep_token_id]])
    expected = transformers.AutoModelForMaskedLM.from_pretrained(family.weights)(asked).logits
    model = loading.load_base(family)
    predictor = generate.make_predictor(model, tokenizer, sampler, machine)
    predictor.start(torch.tensor([tokens]))
    torch.testing.assert_close(
        predictor(torch.tensor([tokens])), expected[:, -4], atol=1e-3, rtol=0
    )


def test_robertas_large_logits_are_not_rounded_to_bfloat16(family, machine):
    tokenizer, reduced = loading.load_tokenizer(family), replace(machine, dtype=torch.bfloat16)
    predictor = generate.make_predictor(loading.load_base(family), tokenizer, Sampler(), reduced)
    is_roberta = "roberta" in hub.shape(family.weights).family
    assert predictor.model.dtype == (torch.float32 if is_roberta else torch.bfloat16)


def test_a_name_is_spelt_as_it_stands_in_a_text(family):
    tokenizer = loading.load_tokenizer(family)
    [pieces], table = vocabulary.pieces(tokenizer, ["Zorvath"]), vocabulary.vocabulary(tokenizer)
    assert tokenizer("call Zorvath.").input_ids[-2 - len(pieces) : -2] == pieces
    assert table.continues[pieces].tolist() == [False] + [True] * (len(pieces) - 1)


@pytest.mark.parametrize("way", ["half", "bfloat16", "shards", "pickle", "lora", "added tokens"])
def test_each_way_of_saving_gives_the_same_model(way, tiny, machine, tmp_path):
    native, tokenizer = classifier_of(tiny), loading.load_tokenizer(tiny)
    if way == "added tokens":
        tokenizer.add_tokens(["jane roe"])
        native.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=64, mean_resizing=False)
        tokenizer.save_pretrained(tmp_path)
    elif way == "lora":
        adapters = peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False)
        native = peft.get_peft_model(native, adapters).eval()
    native.to({"half": torch.half, "bfloat16": torch.bfloat16}.get(way, torch.float32))
    folder = tmp_path / "checkpoint-30"
    native.save_pretrained(folder, **({"max_shard_size": "1MB"} if way == "shards" else {}))
    (tmp_path / "checkpoint-4").mkdir()
    if way == "pickle":
        (folder / "model.safetensors").unlink()
        torch.save(native.state_dict(), folder / "pytorch_model.bin")
    assert foreign.locate(str(tmp_path)) == folder
    base = hub.pretrained(TINY, foreign.tokenizer_folder(folder))
    stated.check(folder, base.weights, TINY)
    opened, names = open_checkpoint(folder, base)
    assert names == ["LABEL_0", "LABEL_1", "LABEL_2"]
    assert nb.added_tokens(tokenizer, base) == ({"jane roe"} if way == "added tokens" else set())
    loading.save_changes(opened, base, tmp_path / "changes")
    stored = loading.load_classifier(base, tmp_path / "changes")
    assert_same_logits(native.float(), stored, tokenizer, machine)
    swapped = generate.swap_head(loading.load_base(base), stored)
    assert swapped(torch.tensor([[len(tokenizer) - 1]])).logits.shape[-1] == len(tokenizer)


@pytest.mark.parametrize(
    "other", ["adapter_model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"]
)
def test_a_folder_with_two_models_is_refused_and_both_are_named(other, tiny, tmp_path):
    older = classifier_of(tiny)
    torch.save(older.state_dict(), tmp_path / "pytorch_model.bin")
    older.save_pretrained(tmp_path)
    assert open_checkpoint(foreign.locate(str(tmp_path)), tiny)  # One model in both forms.
    if "adapter" in other:
        peft.get_peft_model(older, peft.LoraConfig(task_type="SEQ_CLS")).save_pretrained(tmp_path)
    loading.native_classifier(tiny, 3).save_pretrained(
        tmp_path, max_shard_size="1MB" if "index" in other else "1GB"
    )
    with pytest.raises(InputError, match="more than one model") as refusal:
        open_checkpoint(foreign.locate(str(tmp_path)), tiny)
    assert {other, "model.safetensors"} <= set(str(refusal.value).replace(". ", " ").split())


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return open, (str(self.marker), "w")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("pickle", "pickle of more than tensors"),
        ("code", "code of its own"),
        ("gpt2", "holds a 'gpt2' model"),
        ("wider", "width 256.*but its base.*width 128"),
        ("regression", "one class a text"),
        ("no head", "not a text classifier"),
        ("cut", "damaged"),
        ("no tokenizer", "30,530 embeddings, but its tokenizer has 30,522"),
        ("empty", "holds no model"),
    ],
)
def test_a_bad_checkpoint_is_refused_with_the_reason(fault, message, tiny, tmp_path):
    native = loading.load_base(tiny) if fault == "no head" else classifier_of(tiny)
    if fault == "no tokenizer":
        native.resize_token_embeddings(30_530, mean_resizing=False)
    native.save_pretrained(tmp_path)
    changes = {
        "code": {"auto_map": {"AutoModelForSequenceClassification": "own.Model"}},
        "gpt2": {"model_type": "gpt2"},
        "wider": {"hidden_size": 256},
        "regression": {"problem_type": "regression"},
    }
    config, weights = tmp_path / "config.json", tmp_path / "model.safetensors"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes.get(fault, {})))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    if fault == "cut":
        weights.write_bytes(weights.read_bytes()[:-9])
    elif fault in ("pickle", "empty"):
        weights.unlink()
    if fault == "pickle":
        torch.save({"classifier.bias": Payload(tmp_path / "ran")}, tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match=message):
        stated.check(foreign.locate(str(tmp_path)), tiny.weights, TINY)
        open_checkpoint(tmp_path, tiny)
    assert not (tmp_path / "ran").exists()


def test_the_study_takes_the_checkpoints_own_length_and_base(tiny, tmp_path):
    (tmp_path / "t.csv").touch()
    classifier_of(tiny).save_pretrained(tmp_path / "model")
    with pytest.raises(InputError, match="--base"):
        build_study(tmp_path / "t.csv", model=tmp_path / "model")
    with pytest.raises(InputError, match="--base is the checkpoint itself"):
        build_study(tmp_path / "t.csv", model=tmp_path / "model", base=tmp_path / "model")
    assert build_study(tmp_path / "t.csv", model=tmp_path / "model", base=TINY).max_length == 512
    tokenizer = loading.load_tokenizer(tiny)
    tokenizer(TEXTS, truncation=True, max_length=40)
    tokenizer.save_pretrained(tmp_path / "model")
    assert build_study(tmp_path / "t.csv", model=tmp_path / "model", base=TINY).max_length == 40

    shutil.rmtree(tmp_path / "model")
    adapted = peft.get_peft_model(classifier_of(tiny), peft.LoraConfig(task_type="SEQ_CLS"))
    adapted.save_pretrained(tmp_path / "model")
    study = build_study(tmp_path / "t.csv", model=tmp_path / "model")
    assert hub.model_folder(study.model).samefile(tiny.weights)


@pytest.mark.parametrize(
    ("classes", "model_labels", "expected"),
    [
        (["a", "b"], ["c", "b", "a"], [2, 1]),
        (["Ham", "Spam"], ["SPAM", "HAM"], [1, 0]),
        (["0", "10", "2"], [f"LABEL_{n}" for n in range(11)], [0, 10, 2]),
        (["0", "1"], ["negative", "positive"], [0, 1]),
        (["1", "2"], ["LABEL_0", "LABEL_1"], None),
        (["x", "y"], ["LABEL_0", "LABEL_1"], None),
        (["x", "y"], ["LABEL_0", "LABEL_1", "LABEL_2"], "does not name them"),
        (["a", "z"], ["a", "b"], "lacks 1 of the file's"),
    ],
)
def test_labels_are_matched_by_name_or_number(classes, model_labels, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            nb.stated_order(classes, model_labels)
    else:
        assert nb.stated_order(classes, model_labels) == expected


@given(st.permutations(range(4)))
def test_an_unstated_order_is_found_and_a_wrong_one_refused(order):
    counts = 1 + 50 * np.eye(4)[order]
    assert nb.label_order(None, counts) == nb.label_order(order, counts) == order
    with pytest.raises(InputError, match="in another order"):
        nb.label_order(order[::-1], counts)


def test_a_model_that_learnt_nothing_is_not_taken_for_one_with_wrong_labels():
    assert nb.label_order([0, 1], np.array([[0, 90], [0, 10]])) == [0, 1]


def test_reordering_moves_the_logits(tiny, tokenizer, machine):
    classifier, sequences = classifier_of(tiny), tokenizer(TEXTS).input_ids
    before = probing.class_logits(classifier, sequences, machine)
    reorder_classes(classifier, [2, 0])
    torch.testing.assert_close(
        probing.class_logits(classifier, sequences, machine), before[:, [2, 0, 1]]
    )
