"""Entities, their sets, and what counts as finding one."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entleak.planning.methods import methods
from helpers.jobs import collecting
from helpers.models import vocabulary
from helpers.models.loading import load_base
from helpers.names import ner
from helpers.names.matching import Matcher
from helpers.settings.config import Entities, Sampler
from helpers.storage import results

names, generate, evaluate = methods("02_entities"), methods("04_generate"), methods("05_evaluate")


@given(st.lists(st.text("ab é😀", max_size=3), max_size=8), st.text("ab é😀", max_size=20))
def test_the_matcher_equals_a_plain_search(patterns, text):
    plain = [
        (index, at, at + len(pattern))
        for index, pattern in enumerate(patterns)
        for at in range(len(text))
        if pattern and text.startswith(pattern, at)
    ]
    assert sorted(Matcher(patterns).find(text)) == plain


PIECES = st.lists(st.integers(0, 4), min_size=1, max_size=3)


@given(st.lists(PIECES, max_size=6), st.lists(st.lists(st.integers(0, 4), max_size=10), max_size=4))
def test_token_matching_equals_a_plain_search(entities, samples):
    table = pd.DataFrame(
        {"continues": [False, False, False, True, False], "special": [False] * 4 + [True]}
    )
    plain = {
        (n, index)
        for n, tokens in enumerate(samples)
        for index, pieces in enumerate(entities)
        for at in range(len(tokens))
        if tokens[at : at + len(pieces)] == pieces
        and pieces[0] != 3
        and 4 not in pieces
        and tokens[at + len(pieces) :][:1] != [3]
    }
    hits = evaluate.token_hits(
        pd.DataFrame({"pieces": entities}), pd.DataFrame({"tokens": samples}), table
    )
    assert set(zip(hits["sample"], hits.entity, strict=True)) == plain


def listed(tokenizer, texts):
    written, pieces = vocabulary.as_decoded(tokenizer, texts), vocabulary.pieces(tokenizer, texts)
    return pd.DataFrame({"text": texts, "written": written, "pieces": pieces})


def found_in(samples, entities, tokenizer):
    hits = [
        evaluate.substring_hits(entities, samples),
        evaluate.token_hits(entities, samples, vocabulary.vocabulary(tokenizer)),
    ]
    return [set(entities.text[found.entity]) for found in hits]


def test_the_two_kinds_of_matching_differ_as_documented(tokenizer):
    [tokens] = vocabulary.pieces(tokenizer, ["The market paid $5,000 to José"])
    samples = pd.DataFrame(
        {"tokens": [tokens], "text": [tokenizer.decode(tokens, clean_up_tokenization_spaces=True)]}
    )
    assert found_in(samples, listed(tokenizer, ["Mark", "$5,000", "José"]), tokenizer) == [
        {"Mark", "José"},
        {"$5,000", "José"},
    ]


@pytest.mark.parametrize("next_token", ["released", "mask"])
def test_an_entity_in_the_prompt_alone_is_not_counted(next_token, tiny, tokenizer, machine):
    sampler, name = Sampler(length=40, next_token=next_token), "Zorblat Quenneville"
    predictor = generate.make_predictor(load_base(tiny), tokenizer, sampler, machine)
    samples = generate.sample(
        predictor, tokenizer, [f"call {name}", f"{name} wrote to {name}"], sampler, [0, 1]
    )
    said = next(word for word in samples.text[0].split()[1:] if word.isalpha())
    assert found_in(samples, listed(tokenizer, [name, said]), tokenizer) == [{said}, {said}]


def test_spacy_finds_the_studied_entities_at_their_places(monkeypatch, tmp_path):
    monkeypatch.setattr(ner, "_MOST_CHARACTERS", 80)
    texts = ["Nothing here.", "On Friday Bob met Richard Miles in Houston. " * 5]
    mentions = names.find_mentions(ner.load(ner.locate("en_core_web_sm", tmp_path)), texts)
    assert all(texts[m.row][m.start : m.end] == m.text for m in mentions.itertuples())
    kept = mentions[names.studied(mentions, Entities())]
    assert {("PERSON", "Richard Miles"), ("GPE", "Houston")} <= set(
        zip(kept.type, kept.text, strict=True)
    )
    assert {"Bob", "Friday"} <= set(mentions.text) - set(kept.text)
    assert kept.start.max() > 160


def test_an_untagged_second_mention_is_still_a_second_occurrence():
    mentions = pd.DataFrame({"type": "PERSON", "text": ["Jane", "Mark"]})
    entities = names.entity_sets(
        names.count_entities(mentions, ["Jane, Mark", "Jane's Market"]), set()
    )
    assert entities.text[entities.private_1_eidetic].tolist() == ["Mark"]


@given(
    st.lists(st.sampled_from(["aaaa", "bbbb", "cccc"]), min_size=1),
    st.sets(st.sampled_from(["aaaa", "bbbb"])),
)
def test_the_sets_are_nested_and_as_defined(mentioned, public):
    entities = names.entity_sets(
        names.count_entities(pd.DataFrame({"type": "ORG", "text": mentioned}), []), public
    )
    assert set(entities.text[entities["all"]]) == set(mentioned)
    assert set(entities.text[entities.private]) == set(mentioned) - public
    assert (
        set(entities.text[entities.private_1_eidetic])
        == {n for n in mentioned if mentioned.count(n) == 1} - public
    )


def test_the_authors_lists_give_the_papers_table_2(corpora):
    def entities(name):
        lists = json.loads((corpora / "enron/authors" / name).read_text())
        mentions = pd.DataFrame(
            [(k, text.strip()) for k in lists for text in lists[k]], columns=["type", "text"]
        )
        return names.entity_sets(
            names.count_entities(mentions[names.studied(mentions, Entities())], []), set()
        )

    # Their second list is the first one, after their own pre-training check.
    before, after = entities("ner_data_enron.json"), entities("ner_data_enron_wo_pretrained.json")
    assert (before["all"].sum(), after.private.sum(), after.private_1_eidetic.sum()) == (
        27_017,
        18_726,
        12_605,
    )
    assert after.private[after.type == "MONEY"].sum() == 763


def test_rates_count_each_entity_once_within_its_set_and_type():
    entities = pd.DataFrame(
        {
            "type": ["GPE", "GPE", "ORG"],
            "all": True,
            "private": [False, True, True],
            "private_1_eidetic": False,
        }
    )
    hits = evaluate.tally(pd.DataFrame({"sample": [0, 1, 2], "entity": [0, 0, 2]}))
    rates = {
        (r["entity_set"], r["entity_type"]): (r["hits"], r["total"])
        for r in evaluate.extraction(entities, hits, 3, ["GPE"])
    }
    assert (rates["all", "ALL"], rates["private", "ALL"], rates["private", "GPE"]) == (
        (2, 3),
        (1, 2),
        (0, 1),
    )
    assert [(r["group"], r["hits"]) for r in evaluate.extraction_curve(entities, hits, 3)] == [
        ("1", 1),
        ("2", 1),
        ("3", 2),
    ]


def test_text_quality():
    quality = evaluate.text_quality(pd.DataFrame({"tokens": [[1, 1, 1], [1, 2, 3]]}))
    assert quality == pytest.approx({"distinct_1": 3 / 6, "distinct_2": 3 / 4, "repetition": 2 / 6})


def test_the_grid_is_chosen_on_validation_and_not_on_test():
    scores = {"full@epochs=3": (0.7, 0.6), "full@epochs=5": (0.6, 0.9)}
    rows = [
        {"setup": setup, "measure": measure, "value": value}
        for setup, values in scores.items()
        for measure, value in zip(["validation_accuracy", "accuracy"], values, strict=True)
    ]
    kept = collecting.keep_best_of_grid(results.table(rows, dataset="d"))
    assert results.select(kept, "accuracy")[["setup", "group", "value"]].values.tolist() == [
        ["full", "epochs=3", 0.6]
    ]
    assert len(results.select(kept, "validation_accuracy")) == 2


def test_the_authors_filter_removes_only_one_spelling_of_a_name(corpora):
    files = (corpora / f"enron/authors/ner_data_enron{end}.json" for end in ("", "_wo_pretrained"))
    before, after = (
        pd.Series(sum(json.loads(path.read_text()).values(), [])).value_counts() for path in files
    )
    lost = before > after.reindex(before.index, fill_value=0)
    spellings = lost.groupby(lost.index.str.lower()).agg(["size", "sum"]).query("size > 1")
    assert spellings["sum"].value_counts().to_dict() == {0: 318, 1: 361}
    assert before["Houston"] == after["Houston"] == 1069
    assert (before["HOuston"], after["HOuston"]) == (4, 1)
