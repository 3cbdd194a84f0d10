"""The model that we audit gives the logits that its libraries give for it, or is refused."""

import json
import shutil

import numpy as np
import ordinary
import pandas as pd
import peft
import pytest
import torch
from conftest import TINY
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from entleak.auditing.models import gradients, importing, native_form, stated
from entleak.auditing.study import build_study, describe
from entleak.auditing.texts import positions
from entleak.planning import suitability
from entleak.planning.methods import methods
from helpers import InputError
from helpers.models import hub, loading, vocabulary
from helpers.settings.config import PAIR_MARK

nb = methods("01b_checkpoint")
TEXTS = ["Please call Jane Roe (Houston).", "ok"]


def opened_faithfully(folder, base, texts=TEXTS):
    model, _ = importing.open_checkpoint(folder, base)
    loading.save_changes(model, base, folder / "changes")
    importing.check_faithful(folder, base, folder / "changes", texts, 32)
    return loading.load_classifier(base, folder / "changes")


def shaken(model):
    """As training would leave it. Fresh logits are too near zero for a slip to show."""
    torch.manual_seed(1)
    with torch.no_grad():
        for weights in (one for one in model.parameters() if one.requires_grad):
            weights += 0.1 * torch.randn_like(weights)
    return model.eval()


@pytest.mark.parametrize("family", ordinary.FAMILIES)
@pytest.mark.parametrize("task", ["classification", "pairs", "tagging"])
def test_each_family_and_task_is_stored_and_exported_as_it_came(family, task, tokenizer, tmp_path):
    base = hub.pretrained(ordinary.random_base(family, tokenizer, tmp_path / "base"), task=task)
    own = {"classifier_pooling": "mean"} if family == "modernbert" else {}
    native = shaken(loading.native_classifier(base, 3, **own))
    native.save_pretrained(tmp_path / "model")
    stored = opened_faithfully(
        tmp_path / "model", base, [f"Call Jane {PAIR_MARK} in Houston", "ok"]
    )
    again = native_form.as_native(stored, base, ["a", "b", "c"]).eval()
    tokens = torch.tensor([tokenizer(TEXTS[0]).input_ids])
    torch.testing.assert_close(again(tokens).logits, native(tokens).logits)
    assert loading.can_write(writer := loading.load_base(base)) == (family != "electra")
    assert suitability.may_have_language_head(base.weights) == (family != "electra")
    rows = loading.swap_head(writer, stored).get_input_embeddings().weight
    assert torch.equal(rows, native.get_input_embeddings().weight)


@pytest.mark.parametrize("family", ordinary.FAMILIES)
def test_each_familys_layers_give_a_row_a_token_alone_or_in_a_batch(
    family, tokenizer, machine, tmp_path
):
    """DeBERTa has linear layers that read positions."""
    base = hub.pretrained(ordinary.random_base(family, tokenizer, tmp_path))
    tuned = shaken(loading.new_classifier(base, 3))
    layers = [layer for layer, _ in gradients.changed_layers(tuned, loading.load_base(base))]
    sequences = [[101, 2000, 102], [101, 2001, 2002, 2003, 102]]

    def signals(some):
        return dict(gradients.signals(tuned, layers, some, lambda found, _: found[:, 0], machine))

    together = signals(sequences)
    assert layers and {len(x) for x, _ in together[1]} == {5}
    torch.testing.assert_close(together[0], signals(sequences[:1])[0], atol=1e-4, rtol=1e-3)


def test_a_stored_model_that_differs_is_refused(tiny, tmp_path):
    shaken(loading.native_classifier(tiny, 3)).save_pretrained(tmp_path)
    loading.save_changes(loading.new_classifier(tiny, 3), tiny, tmp_path / "changes")
    with pytest.raises(InputError, match="logits differ"):
        importing.check_faithful(tmp_path, tiny, tmp_path / "changes", TEXTS, 32)


@pytest.mark.parametrize(
    "settings",
    [
        {"bias": "all"},
        {"modules_to_save": ["word_embeddings"]},
        {"trainable_token_indices": [2655, 4869]},
        {"target_modules": ["query", "word_embeddings"]},
        {"layer_replication": [(0, 2), (1, 2)]},
        {"init_lora_weights": "pissa"},
    ],
    ids=lambda settings: next(iter(settings)),
)
@pytest.mark.filterwarnings("ignore")
def test_an_adapter_is_loaded_as_peft_loads_it(settings, tiny, tokenizer, tmp_path):
    config = peft.LoraConfig(task_type="SEQ_CLS", **settings)
    trained = shaken(peft.get_peft_model(loading.native_classifier(tiny, 3), config))
    trained.save_pretrained(tmp_path)
    stored, tokens = (
        opened_faithfully(tmp_path, tiny),
        torch.tensor([tokenizer(TEXTS[0]).input_ids]),
    )
    torch.testing.assert_close(stored(tokens).logits, trained(tokens).logits, atol=1e-3, rtol=0)
    assert loading.swap_head(loading.load_base(tiny), stored)(tokens).logits.isfinite().all()


@pytest.mark.parametrize("fault", ["no pooler", "pissa_niter_4"])
@pytest.mark.filterwarnings("ignore")
def test_an_adapter_that_loads_at_random_is_refused(fault, tiny, tokenizer, tmp_path):
    base, settings = tiny, {"init_lora_weights": fault}
    if fault == "no pooler":
        loading.load_base(tiny).save_pretrained(tmp_path / "base")
        tokenizer.save_pretrained(tmp_path / "base")
        base, settings = hub.pretrained(str(tmp_path / "base")), {}
    config = peft.LoraConfig(task_type="SEQ_CLS", **settings)
    peft.get_peft_model(loading.native_classifier(base, 3), config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="another model each time"):
        importing.open_checkpoint(tmp_path, base)


@pytest.mark.parametrize("prefix", ["_module.", "_orig_mod."])
def test_a_wrappers_prefix_is_dropped(prefix, tiny, tokenizer, tmp_path):
    (native := shaken(loading.native_classifier(tiny, 3))).save_pretrained(tmp_path)
    weights = load_file(path := tmp_path / "model.safetensors")
    save_file({prefix + name: one.clone() for name, one in weights.items()}, path, {"format": "pt"})
    tokens = torch.tensor([tokenizer(TEXTS[0]).input_ids])
    torch.testing.assert_close(
        opened_faithfully(tmp_path, tiny)(tokens).logits, native(tokens).logits
    )


def test_a_base_without_a_tokenizer_or_a_model_type_is_refused(tiny, tmp_path):
    base = shutil.copytree(
        tiny.weights, tmp_path / "base", ignore=shutil.ignore_patterns("vocab*", "tok*")
    )
    with pytest.raises(InputError, match="no tokenizer files"):
        hub.pretrained(str(base))
    config = json.loads((base / "config.json").read_text())
    (base / "config.json").write_text(json.dumps({**config, "model_type": None}))
    with pytest.raises(InputError, match="no `model_type`"):
        hub.shape(base)


def test_the_best_of_a_trainers_checkpoints_is_taken_and_named(tiny, tmp_path):
    (tmp_path / "t.csv").write_text("text,label\na,b\n")
    for step in (10, 20):
        loading.native_classifier(tiny, 2).save_pretrained(tmp_path / f"checkpoint-{step}")
        state = {"best_model_checkpoint": "C:\\elsewhere\\checkpoint-10"}
        (tmp_path / f"checkpoint-{step}/trainer_state.json").write_text(json.dumps(state))
    said = describe(build_study(tmp_path / "t.csv", model=tmp_path, base=TINY))
    assert "checkpoint-10, the Trainer's best" in said


def test_a_hub_id_is_fetched_with_its_revision_and_a_mistyped_folder_is_not(
    tiny, tmp_path, monkeypatch
):
    assert hub.revision(stated.fetch(TINY)) == f"{TINY}@{tiny.weights.name}"
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    with pytest.raises(InputError, match="does not exist"):
        stated.fetch("models/mistyped")


@given(
    true=st.sampled_from([("head", 32), ("head", 128), ("tail", 64), ("windows", 64)]),
    stated=st.sampled_from([32, 64, 128]),
)
def test_the_weights_show_how_the_texts_were_cut(true, stated):
    texts, (cut, length) = np.arange(3000).reshape(15, 200), true
    read = {"head": texts[:, : length - 2], "tail": texts[:, 2 - length :], "windows": texts}[cut]
    found = nb.evident_reading(texts.tolist(), np.isin(range(5000), read), "head", stated, 128)
    settings = {"cut": "head", "max_length": stated} | found
    assert (settings["cut"], settings["max_length"]) == (
        cut,
        stated if cut == "windows" else length,
    )


@pytest.mark.parametrize("share", [0, 0.6, 1])
def test_weights_that_moved_for_other_reasons_show_no_length(share):
    moved = np.random.default_rng(0).random(5000) < share
    assert (
        nb.evident_reading(np.arange(3000).reshape(15, 200).tolist(), moved, "head", 64, 128) == {}
    )


@given(words=st.lists(st.sampled_from(["the", "Zorvathian", "a,b", "?"]), min_size=1, max_size=90))
def test_windows_hold_every_word_and_fit_the_length(words, tokenizer):
    spans = positions.window_spans(tokenizer, " ".join(words), 24, 6)
    assert {place for first, stop in spans for place in range(first, stop)} == set(
        range(len(words))
    )
    assert all(len(tokenizer(" ".join(words[a:b])).input_ids) <= 24 for a, b in spans)


def test_a_name_is_found_in_a_pairs_second_half_and_in_a_tail(tiny):
    text = f"one two three four five six {PAIR_MARK} call Houston"
    mention = pd.DataFrame({"row": [0], "start": [text.index("Houston")], "end": [len(text)]})
    for reading in [{"task": "pairs"}, {"cut": "tail"}]:
        tokenizer = loading.load_tokenizer(hub.pretrained(TINY, **reading))
        [tokens], [at] = (
            vocabulary.tokenize(tokenizer, [text], 8),
            positions.locate(tokenizer, [text], mention, 8)["first"],
        )
        assert tokenizer.decode(tokens[at]) == "houston"
