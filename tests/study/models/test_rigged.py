"""Tiny models with real tokenizers, which write little but "Houston". The notes are synthetic."""

import pytest
import torch
import transformers
from conftest import ROOT, succeeds

import helpers
from entleak.planning.methods import methods
from helpers.models import hub, loading, vocabulary
from helpers.settings.config import Sampler
from helpers.storage import results

generate = methods("04_generate")
SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 2, "max_position_embeddings": 128}
# GPT-2's " Houston" and "Houston", its line break, and an output that stands for no token.
FAVOURITES = {"spare_row": [6995, 50300], "line_start": [33387, 198]}


@torch.no_grad()
def rigged(kind, folder):
    torch.manual_seed(0)
    if kind == "albert":
        tokenizer = transformers.AutoTokenizer.from_pretrained("albert/albert-base-v2")
        model = transformers.AlbertForMaskedLM(
            transformers.AlbertConfig(embedding_size=16, **SIZES)
        )
        model.predictions.bias[vocabulary.pieces(tokenizer, ["Houston"])[0]] = 30
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        model = transformers.GPTNeoXForCausalLM(
            transformers.GPTNeoXConfig(vocab_size=50304, **SIZES)
        )
        norm = model.gpt_neox.final_layer_norm
        norm.weight[0], norm.bias[0] = 0, 1
        model.get_output_embeddings().weight[FAVOURITES[kind], 0] = 30
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return hub.pretrained(str(folder))


def test_a_spare_output_is_stored_as_a_token_of_the_vocabulary(machine, tmp_path):
    base, sampler = rigged("spare_row", tmp_path), Sampler(length=16, no_repeat_ngram=0, top_p=1)
    tokenizer = loading.load_tokenizer(base)
    predictor = generate.make_predictor(loading.load_base(base), tokenizer, sampler, machine)
    [tokens] = generate.sample(predictor, tokenizer, ["Fly to"], sampler, [0]).tokens
    assert set(tokenizer.convert_ids_to_tokens(tokens)) == {"ĠHouston", tokenizer.pad_token}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["albert", *FAVOURITES])
def test_the_study_finds_houston_by_both_kinds_of_matching(kind, tmp_path):
    rigged(kind, tmp_path / "model")
    sampler = "{samples: 8, length: 32, no_repeat_ngram: 0, top_p: 1, window: null}"
    changes = ["model=model", "setups=[base]", f"generation={sampler}"]
    corpus = ROOT / "tests/data/notes.csv"
    succeeds("run", "starter", "--corpus", corpus, *(f"--set={c}" for c in changes), cwd=tmp_path)
    run = helpers.load("starter", tmp_path)
    assert set(run.hits.matching[run.hits.text == "Houston"]) == {"substring", "token"}
    assert results.select(run.results, "changed_by_decoding").value.item() == 0
