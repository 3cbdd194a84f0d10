"""Names by tagger, pattern and list, what stands in for them, and the language check."""

import re

import pandas as pd
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForTokenClassification

from entleak.auditing.evidence import verdicts
from entleak.auditing.texts import language
from entleak.auditing.texts.remedies import as_trained, pseudonym
from entleak.planning import suitability
from entleak.planning.methods import methods
from entleak.readers import synthetic
from helpers import InputError
from helpers.jobs import collecting
from helpers.names import ner
from helpers.settings.config import ENTITY_TYPES, PATTERN_TYPES, Entities
from helpers.storage import results

names, evaluate = methods("02_entities"), methods("05_evaluate")
checks = methods("02a_tagger")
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
        *(("PHONE", one) for one in ["01.99.00.12.34", "01 99 00 12 34", "(202)5550143"]),
        *(("PHONE", one) for one in ["202-555-0143x12", "(020) 7946 0958", "+1.202.555.0143"]),
        *(("ACCOUNT", one) for one in ["3782 822463 10005", "4111.1111.1111.1111", "000 12 3456"]),
        ("ACCOUNT", "gb82 west 1234 5698 7654 32"),
        ("HANDLE", "@dana_whitlock"),
        ("HANDLE", "@phalloran77"),
        (None, "@10"),
        (None, "1999 2000 2001"),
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
    key = collecting.label_key(results.joined([counts, public]), shown=["b"])
    assert key.shown_as.tolist() == ["class 3", "class 1", "class 2", *key.label[3:]]


@pytest.mark.parametrize("kind", ["PERSON", "PER"])
def test_a_person_is_one_by_any_taggers_word_for_it(kind):
    import spacy

    from helpers.settings.config import PERSONAL_TYPES

    tagger = spacy.blank("de")
    tagger.add_pipe("entity_ruler").add_patterns([{"label": kind, "pattern": "Jana Roe/HOU"}])
    found = methods("02_entities").find_mentions(tagger, ["Frag Jana Roe/HOU heute"])
    assert found.text.tolist() == ["Jana Roe"] and kind in PERSONAL_TYPES


@pytest.mark.parametrize("before", ["tel", "Tel."])
def test_a_phone_number_may_touch_a_word(before):
    assert ruled(f"Reach me on {before}202-555-0143 later").text.tolist() == ["202-555-0143"]


def scrubbed(text, listed=()):
    settings = Entities(types=[*ENTITY_TYPES, *PATTERN_TYPES], names="names")
    tagged = names.find_mentions(ner.load(ner.DEFAULT_MODEL), [text])
    found = names.with_rules(tagged, [text], settings, listed)
    return as_trained([text], found[names.studied(found, settings)], "scrub")[0]


@pytest.mark.parametrize(
    ("text", "listed", "private"),
    [
        ("Dana Whitlock - dwhitlock@example.com", [], "dana|whitlock"),
        ("Please write to Peter Halloran - phalloran@example.org about it.", [], "peter|halloran"),
        ("Thanks, Laura Benning 202-555-0143", [], r"laura|benning|\d"),
        ("Please call Dana Whitlock about the refund.", ["Dana"], "dana|whitlock"),
        ("We met Peter Halloran in the lobby.", ["Halloran"], "peter|halloran"),
        ("We met Richard Roe in the lobby.", ["Richard"], "richard|roe"),
    ],
)
def test_a_rule_never_uncovers_the_rest_of_a_name(text, listed, private):
    assert not re.search(private, scrubbed(text, listed).lower())


@pytest.mark.parametrize(
    "written",
    ["renée dubosc", "rene\u0301e dubosc", "renee dubosc", "niamh o'dowd", "niamh o’dowd"],
)
def test_a_listed_name_is_found_whatever_its_accents_and_apostrophes(written):
    found = ruled(f"é we wrote to {written}, today.", listed=["Renée Dubosc", "Niamh O'Dowd"])
    assert found.text.tolist() == [written]


def test_a_pseudonym_keeps_the_possessive_and_replaces_a_sum_in_words():
    plain = pseudonym("secret", "PERSON", "Peter Halloran")
    assert pseudonym("secret", "PERSON", "Peter Halloran's") == f"{plain}'s"
    assert pseudonym("secret", "PERSON", "PETER HALLORAN’S") == f"{plain}’S"
    assert re.fullmatch(r"[\d,]+", pseudonym("secret", "MONEY", "five million dollars"))


def test_names_that_the_tagger_missed_are_found_and_counted(tokenizer):
    texts = ["Thanks, Jane Roe met Trabe Kolbin on Friday.", "Transmittal: a transmittal for Roe"]
    texts[1] += " at trabe.kolbin@example.com"
    tagged = pd.DataFrame([(0, "PERSON", "Jane Roe", 8, 16)], columns=MENTION)
    words = checks.name_like(texts, tagged, tokenizer)
    assert checks.missed_names(texts, tagged, words).text.tolist() == ["Trabe Kolbin", "Roe"]
    share = checks.missed_share(checks.missed_names(texts, tagged[:0], words), tagged, texts)
    assert (share["hits"], share["total"]) == (2, 3)


def test_texts_without_capitals_get_a_warning():
    [warning] = verdicts.warnings(results.table([{"measure": "lower_case", "value": 1}]))
    assert "100% of the texts have no capital" in warning


def test_a_token_classifier_can_be_the_tagger(tiny, tokenizer, tmp_path):
    """This one calls every word a person, which shows that it reads past its 512 positions."""
    labels = dict(enumerate(["O", "B-PER", "I-PER"]))
    model = AutoModelForTokenClassification.from_pretrained(tiny.weights, id2label=labels)
    model.classifier.bias.data[1] = 99
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    suitability.check_tagger(str(tmp_path), ENTITY_TYPES)
    with pytest.raises(InputError, match="It has: PERSON"):
        suitability.check_tagger(str(tmp_path), ["ORG"])
    tagger = ner.load(ner.locate(str(tmp_path), tmp_path))
    found = names.find_mentions(tagger, ["", "word " * 700 + "Zorva"])
    assert (len(found), set(found.type), found.text.iloc[-1]) == (701, {"PERSON"}, "Zorva")
    assert not ner.needs_capitals(tagger)  # The two-layer BERT is uncased.
    assert ner.needs_capitals(ner.load(ner.locate(ner.DEFAULT_MODEL, tmp_path)))


def test_the_lean_tagger_finds_what_spacys_whole_pipeline_does():
    texts = [row.text for row in synthetic.corpus(60)]
    documents = enumerate(spacy.load(ner.DEFAULT_MODEL).pipe(texts))
    plain = [(n, e.label_, e.start_char, e.end_char) for n, one in documents for e in one.ents]
    assert len(plain) > 60 and list(ner.recognize(ner.load(ner.DEFAULT_MODEL), texts)) == plain


def test_tagging_that_was_stopped_goes_on_from_its_finished_batches(tmp_path):
    import spacy

    tagger, read = spacy.blank("en"), []
    tagger.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "Jane Roe"}])
    texts = [f"{'Mail ' * (row % 7)}{row} is for Jane Roe" for row in range(600)]
    expected = [(row, "PERSON", len(text) - 8, len(text)) for row, text in enumerate(texts)]
    assert list(ner.recognize(tagger, texts)) == expected

    assert next(ner.recognize(tagger, texts, tmp_path)) == expected[0]
    split = tagger.tokenizer
    tagger.tokenizer = lambda text: read.append(text) or split(text)
    assert list(ner.recognize(tagger, texts, tmp_path)) == expected
    assert read == texts[256:]

    for batch in tmp_path.glob("*.json"):
        batch.write_text("[]")
    assert list(ner.recognize(tagger, texts, tmp_path)) == expected
    assert list(ner.recognize(tagger, ["Nobody", *texts[1:]], tmp_path)) == expected[1:]
