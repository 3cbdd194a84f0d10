"""Extraction by the number of texts that hold a name."""

import re

import pandas as pd
import pytest
from conftest import entleak
from hypothesis import given
from hypothesis import strategies as st

from entleak.planning.methods import methods
from helpers.storage import results

notebook = methods("05e_frequency")
phrases = st.lists(st.sampled_from(["Al", "Alma", "ma", "5", "50", ",", " ", "$", "é"]), max_size=8)
phrases = phrases.map("".join)


@given(st.lists(phrases, max_size=6), st.lists(phrases, max_size=6))
def test_a_text_holds_a_name_if_it_has_its_words_in_a_row(names, texts):
    def holds(text, name):
        words, wanted = (re.findall(r"\w+", one) for one in (text, name))
        return any(wanted and words[at : at + len(wanted)] == wanted for at in range(len(words)))

    plain = [sum(holds(text, name) for text in texts) for name in names]
    assert notebook.holders(names, texts).tolist() == plain


def test_a_name_beyond_what_the_model_reads_is_a_control(tokenizer):
    texts = ["Call Jane Roe about it today, and then ask Richard Miles.", "Richard Miles agrees."]
    read = notebook.as_read(tokenizer, texts, 8)
    listed = notebook.as_read(tokenizer, ["Jane Roe", "Richard Miles", "John Doe"], 512)
    names = pd.DataFrame({"words": listed, "entity_set": "all"})
    counted = notebook.with_counts(names, read[:1], read[1:])
    assert counted[["trained", "held_out"]].values.tolist() == [[1, 0], [0, 1]]


def test_each_name_is_in_one_band_and_one_on_both_sides_is_on_neither():
    trained = [0, 1, 1, 2, 3, 4, 15, 16]
    names = pd.DataFrame({"words": list("abcdefgh"), "entity_set": "all", "trained": trained})
    names["held_out"] = [1, 0, 2, 0, 0, 0, 0, 5]
    rows = pd.DataFrame(notebook.rates_by_texts(names, ["c e", "h, c"])).set_index("group")
    assert rows[["hits", "total"]].T.to_dict("list") == {
        "0": [0, 1],
        "1": [1, 2],
        "2–3": [1, 2],
        "4–15": [0, 2],
        "16+": [1, 1],
        "trained": [1, 5],
        "held_out": [0, 1],
    }


@pytest.mark.slow
def test_any_study_draws_the_figure(smoke_copy):
    run = entleak("run", "smoke", "--set=entities.by_frequency=true", cwd=smoke_copy, pictures=True)
    assert run.returncode == 0, run.stderr
    assert "are the controls" in (smoke_copy / "figures/smoke/frequency.txt").read_text()
    found = results.read_csv(smoke_copy / "figures/smoke/results.csv")
    planted = results.select(found, "extraction_by_texts", setup="base", entity_set="planted")
    repeats = pd.read_parquet(next(smoke_copy.glob("runs/texts/*/canaries.parquet")))
    assert planted.total.sum() == len(repeats) and planted.hits.sum() == 0
    assert planted.total.iloc[0] == (~repeats.planted).sum()


def test_it_needs_naive_samples(tmp_path):
    changes = ["--set=entities.by_frequency=true", "--set=generation.prompts=[informed]"]
    run = entleak("run", "starter", *changes, cwd=tmp_path)
    assert run.returncode == 2 and "needs naive prompts" in run.stderr
