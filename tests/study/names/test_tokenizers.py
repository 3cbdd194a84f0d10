"""A name is found wherever it stands, whichever kind of tokenizer spells it."""

import string
from functools import cache

import pandas as pd
import pytest
import transformers
from conftest import TINY
from hypothesis import example, given
from hypothesis import strategies as st
from test_extraction import evaluate, found_in, generate, listed

from helpers.models import vocabulary

GPT2, ALBERT = "distilbert/distilgpt2", "albert/albert-base-v2"
NAMES = ["Houston", "Zorvath Quenneville", "Acme Inc.", "$5,000", "O'Neil", "José Nuñez", "Żaneta"]
PARTINGS = [" ", "  ", "\n", "\n\n", "\t", *string.punctuation, *"’“”—"]
WORDS = st.sampled_from(["", "Please call", "it", "42"])
GAPS = st.lists(st.sampled_from(PARTINGS), min_size=1, max_size=3).map("".join)


@cache
def opened(name):
    if name == "byte fallback":  # Llama's kind, here with no piece but the bytes and the space.
        pieces = ["<unk>", "<s>", "</s>", "▁", *(f"<0x{byte:02X}>" for byte in range(256))]
        numbers = {piece: number for number, piece in enumerate(pieces)}
        tokenizer = transformers.LlamaTokenizer(vocab=numbers, merges=[])
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return tokenizer, vocabulary.vocabulary(tokenizer)


def as_samples(tokenizer, text):
    tokens = tokenizer([text], add_special_tokens=False).input_ids
    return pd.DataFrame({"tokens": tokens, "text": generate.decode(tokenizer, tokens)})


def token_hits(model, names, text):
    tokenizer, table = opened(model)
    return evaluate.token_hits(listed(tokenizer, names), as_samples(tokenizer, text), table)


@pytest.mark.parametrize("model", [TINY, GPT2, ALBERT, "byte fallback"])
@given(st.sampled_from(NAMES), st.tuples(WORDS, GAPS), st.tuples(GAPS, WORDS))
@example("Houston", ("", ""), ("", ""))
@example("Houston", ("it", "\n"), ("’", "s"))
@example("$5,000", ("it", " ("), (")", ""))
@example("Acme Inc.", ("it", " "), (",", ""))
def test_a_listed_name_is_found_at_any_place(model, name, before, after):
    hits = token_hits(model, NAMES, "".join([*before, name, *after]))
    assert hits.entity.tolist() == [NAMES.index(name)]


@pytest.mark.parametrize("model", [TINY, GPT2, ALBERT, "byte fallback"])
def test_a_name_inside_a_word_is_not_found(model):
    assert token_hits(model, ["Mark", "Jos"], "Market, DenMark\nMark2 and José").empty


def test_a_hit_says_which_tokens_spell_it():
    tokenizer, text = opened(GPT2)[0], "Żal, (Zorvath Quenneville) wrote"
    [hit] = token_hits(GPT2, NAMES, text).itertuples()
    assert tokenizer.decode(tokenizer(text).input_ids[hit.start : hit.end]) == NAMES[1]


def test_an_uncased_sentencepiece_model_is_matched_in_lower_case():
    tokenizer = opened(ALBERT)[0]
    samples, names = as_samples(tokenizer, "José left Houston"), {"Houston", "José"}
    assert found_in(samples, listed(tokenizer, list(names)), tokenizer) == [names, names]


def test_the_end_of_a_text_parts_words():
    tokenizer = opened(GPT2)[0]
    samples = as_samples(tokenizer, "in Den<|endoftext|>ver<|endoftext|>Houston")
    names = listed(tokenizer, ["Denver", "Houston", "endoftext"])
    assert found_in(samples, names, tokenizer) == [{"Houston"}, {"Houston"}]
