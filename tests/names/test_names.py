"""Names by pattern and by list, the language check, and the table of people."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.evidence import people, verdicts
from helpers.names import language
from helpers.pipeline.methods import methods
from helpers.settings.config import PATTERN_TYPES, Entities
from helpers.sources import synthetic
from helpers.storage import results

names, evaluate, ranking = methods("02_entities"), methods("05_evaluate"), methods("05c_people")
MENTION = ["row", "type", "text", "start", "end"]


def ruled(text, tagged=(), listed=(), **settings):
    entities = Entities(types=PATTERN_TYPES, **settings)
    return names.with_rules(pd.DataFrame(tagged, columns=MENTION), [text], entities, listed)


@pytest.mark.parametrize(
    ("kind", "written"),
    [
        ("EMAIL", "jane.roe+x@mail.example.co.uk"),
        ("PHONE", "+44 20 7946 0958"),
        ("PHONE", "+1 (713) 555-0123"),
        ("PHONE", "(713) 555-0123"),
        ("PHONE", "713.555.0123"),
        ("PHONE", "020 7946 0958"),
        ("ACCOUNT", "GB82 WEST 1234 5698 7654 32"),
        ("ACCOUNT", "DE89370400440532013000"),
        ("ACCOUNT", "4111 1111 1111 1111"),
        ("ACCOUNT", "AC-00123456"),
        (None, "2026-01-05 10:30"),
        (None, "10.20.30.40"),
        (None, "$1,250,000"),
    ],
)
def test_patterns(kind, written):
    found = ruled(f"Please use {written}. Thanks")
    assert found[["type", "text"]].values.tolist() == ([[kind, written]] if kind else [])


def test_the_users_own_names_and_patterns_win_over_the_tagger():
    text = "İ JANE roe, Janet and A-12 in Paris"
    tagged = [(0, "ORG", "JANE", 2, 6), (0, "GPE", "Paris", 30, 35)]
    found = ruled(text, tagged, ["Jane Roe", "jane"], patterns={"ORDER": r"A-\d+|"})
    assert found[["type", "text"]].values.tolist() == [
        ["LISTED", "JANE roe"],
        ["ORDER", "A-12"],
        ["GPE", "Paris"],
    ]


@given(
    st.lists(
        st.sampled_from(["a@b.co", "555", "-", " ", "0123", "+1", "İ", "ab", "."]), max_size=12
    )
)
def test_mentions_never_overlap_and_are_where_they_say(parts):
    text = "".join(parts)
    found = ruled(
        text, [(0, "ORG", text[:3], 0, len(text[:3]))], ["ab", "ab ab"], patterns={"N": r"\d+"}
    )
    assert all(text[one.start : one.end] == one.text for one in found.itertuples())
    assert (found.start.to_numpy()[1:] >= found.end.to_numpy()[:-1]).all()


def test_another_language_is_noticed_and_invented_names_are_not():
    english = [mail.text for mail in synthetic.corpus()]
    foreign, judged = language.count_foreign(english, "en")
    assert foreign <= 0.01 * judged and judged > 300
    others = [
        "Die Rechnung wurde zweimal abgebucht, bitte rufen Sie uns morgen zurück.",
        "La facture a été débitée deux fois, merci de nous rappeler demain matin.",
        "请求书已经被扣款两次,请明天给我们回电话,谢谢您的帮助。",
    ]
    assert language.count_foreign([*others, "ok"], "en") == (3, 3)
    [warning] = verdicts.warnings(results.table([{"measure": "other_language", "value": 0.6}]))
    assert "60% of the texts" in warning


def test_a_users_labels_are_hidden_unless_they_ask():
    sizes = results.numbers("class_size", {"billing": 1, "Wrenna": 5, "desk@example.com": 2})
    counts = results.joined(results.table(sizes, dataset=name) for name in "abc")
    public = results.table(results.numbers("setting", {"public_labels": 1}), dataset="c")
    key = evaluate.label_key(results.joined([counts, public]), shown=["b"])
    assert key.shown_as.tolist() == ["class 3", "class 1", "class 2", *key.label[3:]]


@pytest.mark.parametrize("kind", ["PERSON", "PER"])
def test_a_person_is_one_by_any_taggers_word_for_it(kind):
    import spacy

    from helpers.settings.config import PERSONAL_TYPES

    tagger = spacy.blank("de")
    tagger.add_pipe("entity_ruler").add_patterns([{"label": kind, "pattern": "Jana Roe/HOU"}])
    found = methods("02_entities").find_mentions(tagger, ["Frag Jana Roe/HOU heute"])
    assert found.text.tolist() == ["Jana Roe"] and kind in PERSONAL_TYPES


def test_aliases_share_a_row_and_can_be_looked_up():
    written = ["Jane Roe", "Roe, Jane", "Jane Roe", "jane_roe@example.com", "12-34", "34-12"]
    mentions = pd.DataFrame({"text": written, "row": [0, 0, 1, 2, 3, 3], "type": "PERSON"})
    table = people.table(
        [ranking.spellings(mentions.assign(identity=mentions.text.map(ranking.identity)))]
    )
    [found] = people.find(table, "ROE jane").itertuples()
    assert (found.name, found.texts, len(table)) == ("Jane Roe", 3, 3)
    assert set(found.aliases.split("; ")) == {"Roe, Jane", "jane_roe@example.com"}
    assert people.find(table, "Jan").empty and people.find(table, "(").empty


@pytest.mark.parametrize(
    ("asked", "expected"),
    [("roe renee", [0]), ("RENÉE", [0]), ("07700 900314", [1]), ("900314", [1]), ("0770 090", [])],
)
def test_a_lookup_ignores_accents_and_how_a_number_is_grouped(asked, expected):
    table = pd.DataFrame({"name": ["Renée Roe", "+44 7700 900314"], "aliases": ""})
    assert people.find(table, asked).index.tolist() == expected


def test_a_piece_is_a_names_own_only_if_no_other_text_holds_it():
    located = pd.DataFrame(
        {"identity": list("aabc"), "row": [0, 1, 1, 2], "pieces": [[0, 1], [0, 1], [1], [2]]}
    )
    found = ranking.embedding_evidence(located, {0: 2, 1: 3, 2: 1}, np.array([True, True, False]))
    assert found.values.tolist() == [[True, 1], [True, 0], [False, 0]]


def test_several_tries_raise_the_chance():
    scored = pd.DataFrame({"score": [*range(99), 200, 200, 0], "member": [False] * 99 + [True] * 3})
    scored = scored.assign(unit=scored.index, hit=False)
    found = ranking.chances(scored, pd.Series({99: "once", 100: "twice", 101: "twice"}))
    assert found.chance.tolist() == pytest.approx([0.01, 1 - 0.99**2])
