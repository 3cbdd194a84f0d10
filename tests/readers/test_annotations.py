"""Files for taggers, multi-label models and language models."""

import json

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entleak.auditing.texts import positions
from entleak.readers.corpora import open_corpus
from entleak.readers.records import Record
from helpers.errors import InputError
from helpers.names import tagged

WORDS, TAGS = (
    [["Ask", "Zoë", "Roe", "."], ["No", "one"]],
    [["O", "B-PER", "I-PER", "O"], ["O", "O"]],
)
CONLL = "-DOCSTART- -X- O\n\nAsk X O\nZoë X B-PER\nRoe X I-PER\n. X O\n\nNo X O\none X O\n"


def read(path, task, **flags):
    rows = open_corpus([str(path)], task=task, **flags).rows
    return [(row.text, json.loads(row.truth or "null")) for row in rows if isinstance(row, Record)]


@pytest.mark.parametrize(
    "content",
    [
        CONLL.encode(),
        CONLL.replace("\n", "\r\n").encode("utf-8-sig"),
        CONLL.replace(" ", "\t").encode("utf-16"),
        CONLL.replace("\n\n", "\n \n\n").rstrip().encode(),
    ],
    ids=["clean", "Windows", "tabs in UTF-16", "stray blanks"],
)
def test_conll(content, tmp_path):
    (tmp_path / "a.conll").write_bytes(content)
    assert read(tmp_path / "a.conll", "tagging") == [
        ("Ask Zoë Roe .", TAGS[0]),
        ("No one", TAGS[1]),
    ]


@pytest.mark.parametrize("form", ["to_json", "to_parquet", "save_to_disk", "pandas"])
def test_the_datasets_form(form, tmp_path):
    table = {"id": ["0", "1"], "tokens": WORDS, "ner_tags": TAGS}
    path = tmp_path / {"to_json": "a.jsonl", "to_parquet": "a.parquet", "pandas": "a.csv"}.get(
        form, "a"
    )
    if form == "pandas":
        pd.DataFrame(table).to_csv(path, index=False)
    else:
        getattr(datasets.Dataset.from_dict(table), form)(str(path))
    assert read(path, "tagging") == [("Ask Zoë Roe .", TAGS[0]), ("No one", TAGS[1])]


def test_a_sentence_with_a_tag_missing_is_counted(tmp_path):
    (tmp_path / "a.conll").write_text("One O\ntwo\n\nThree O\n")
    first, second = open_corpus([str(tmp_path / "a.conll")], task="tagging").rows
    assert (first.reason, second.text) == ("not one tag a word", "Three")
    with pytest.raises(InputError, match="--task tagging"):
        open_corpus([str(tmp_path / "a.conll")])


def test_tagged_runs_are_names():
    truth = json.dumps(["B-PER", "I-PER", "B-PER", "O", "I-ORG"])
    assert tagged.tagged_spans("Jo Roe Al of Acme", truth) == [(0, 6), (7, 9), (13, 17)]


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ('text,labels\nOne text,"a, b"\nAnother,\n', None),
        ("text,labels\nOne text,b|a\nAnother,\n", None),
        ("text,labels\nOne text,\"['a', 'b']\"\nAnother,[]\n", None),
        ("text,a,b\nOne text,1,TRUE\nAnother,0,\n", "a+b"),
    ],
)
def test_several_labels(content, label, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    found = read(tmp_path / "a.csv", "multi_label", label=label)
    assert found == [("One text", ["a", "b"]), ("Another", [])]


def test_a_language_models_text(tmp_path):
    (tmp_path / "a.txt").write_bytes("One line.\r\n\r\nZoë's.".encode("utf-8-sig"))
    assert [text.strip() for text, _ in read(tmp_path / "a.txt", "masked_lm")] == [
        "One line.",
        "Zoë's.",
    ]


@given(
    st.lists(st.sampled_from(["the", "Zorvath", "a,b", "4,500"]), min_size=1, max_size=60),
    st.integers(12, 30),
    st.integers(0, 5),
)
def test_windows_fit_the_model_and_leave_no_word_out(tokenizer, words, length, stride):
    spans = list(positions.window_spans(tokenizer, " ".join(words), length, stride))
    assert {at for first, stop in spans for at in range(first, stop)} == set(range(len(words)))
    assert all(len(tokenizer(" ".join(words[a:b])).input_ids) <= length for a, b in spans)
