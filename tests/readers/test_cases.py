"""Synthetic files in the layouts that people really have. Each is read rightly or refused."""

import json
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from conftest import entleak
from hypothesis import given
from hypothesis import strategies as st

from entleak.auditing.models import stated
from entleak.readers import plausible, tags
from entleak.readers.corpora import open_corpus
from entleak.readers.records import Record
from helpers.errors import InputError
from helpers.names import name_lists, rules


def records(path, task="classification", **flags):
    rows = open_corpus([str(path)], task=task, **flags).rows
    return [row for row in rows if isinstance(row, Record)]


def names_in(rows):
    spans = rules.marked_spans(pd.DataFrame(rows), "tagging")
    return [row.text[start:end] for at, row in enumerate(rows) for start, end in spans[at]]


@pytest.mark.parametrize(
    ("name", "texts", "names"),
    [
        ("indexed.conll", ["Ada wrote", "Bo left"], ["Ada", "Bo"]),
        ("newdoc.iob2", ["Ada wrote", "Bo left"], ["Ada", "Bo"]),
        ("comment.conll", ["Ada wrote", "Bo left"], ["Ada", "Bo"]),
        ("docstart.conll", ["Ada wrote", "Bo left"], ["Ada", "Bo"]),
        ("space_in_token.conll", ["New York is", "10 000 Ada"], ["New York", "Ada"]),
        (
            "touching.conll",
            ["Ask Orla Vintrop .", "Kesmarin Orla left"],
            ["Orla", "Vintrop", "Kesmarin", "Orla"],
        ),
        ("np.csv", ["Ada Invented wrote", "Bo left", "Hi"], ["Ada Invented", "Bo"]),
    ],
)
def test_tagger_files(name, texts, names, cases):
    rows = records(cases / "tagging" / name, "tagging")
    assert ([row.text for row in rows], names_in(rows)) == (texts, names)


@pytest.mark.parametrize(
    ("name", "saved_as", "count"),
    [
        *(("tabbed.tsv", suffix, 12) for suffix in (".tsv", ".csv", ".txt", ".dev", "")),
        ("word_a_row.csv", ".csv", 4),
        ("offsets_lists.jsonl", ".jsonl", 4),
        ("offsets_objects.jsonl", ".jsonl", 4),
    ],
)
def test_other_layouts_of_tagged_sentences(name, saved_as, count, cases, tmp_path):
    rows = records(shutil.copy(cases / "tagging" / name, tmp_path / f"a{saved_as}"), "tagging")
    assert rows[0].text == "Please ask Rufiro Sudubo about the depot in Kugeto ."
    assert (len(rows), len(names_in(rows))) == (count, 2 * count)
    assert names_in(rows)[:2] == ["Rufiro Sudubo", "Kugeto"]


def test_conll_obeys_its_flags_and_conll_u_is_named(cases):
    numbers = records(cases / "tagging/indexed.conll", "tagging", text="1", label="2")[0]
    assert (numbers.text, json.loads(numbers.truth)) == ("1 2", ["Ada", "wrote"])
    with pytest.raises(InputError, match="a column's number"):
        records(cases / "tagging/indexed.conll", "tagging", text="word")
    with pytest.raises(InputError, match="CoNLL-U"):
        records(cases / "tagging/range.conllu", "tagging")
    assert (
        records(cases / "tagging/range.conllu", "tagging", label="4")[0].text
        == "Quenby ca n't come"
    )


def test_tags_as_numbers_go_by_the_checkpoints_names_or_else_by_the_commonest(tmp_path):
    rows = [tags.with_tags("Ask Jo Al about it".split(), "2 0 0 2 2".split())]
    assert names_in(rows) == ["Jo Al"]
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text('{"id2label": {"0": "B-PER", "1": "I-PER", "2": "O"}}')
    named = stated.with_named_tags(pd.DataFrame(rows), stated.tag_names(str(tmp_path)))
    assert names_in(list(named.itertuples(index=False))) == ["Jo", "Al"]


WORDS = st.sampled_from(["Zoë", "roe", "#", "[", "O", "it's", '"', ",", "7", "-"])
PARTS = st.tuples(st.sampled_from(["", "PER", "LOC"]), st.lists(WORDS, min_size=1, max_size=3))
SENTENCES = st.lists(st.lists(PARTS, min_size=1, max_size=4), min_size=1, max_size=4)


def spelt(parts, scheme):
    words, marks = ["Ask", "Jo", "now"], ["O", f"{scheme[0]}-PER", "O"]
    for kind, own in parts:
        single, first, last = scheme
        ends = [single] if len(own) == 1 else [first, *"I" * (len(own) - 2), last]
        words, marks = words + own, marks + [f"{end}-{kind}" if kind else "O" for end in ends]
    return words, marks


def with_offsets(parts):
    text, spans = "Ask Jo now", [[4, 6, "PER"]]
    for kind, own in parts:
        start, text = len(text) + 1, " ".join([text, *own])
        spans += [[start, len(text), kind]] * bool(kind)
    return text, spans


def write_tagged(form, sentences, scheme, path):
    both = [spelt(parts, scheme) for parts in sentences]
    table = pd.DataFrame(both, columns=["tokens", "ner_tags"])
    offsets = pd.DataFrame(map(with_offsets, sentences), columns=["text", "label"])
    if form in ("conll", "numbered"):
        line = "{1} {2}\n" if form == "conll" else "{0}\t{1}\t_\t{2}\n"
        blocks = (map(line.format, range(1, 99), *one) for one in both)
        path.write_text("\n".join(map("".join, blocks)), encoding="utf-8")
    elif form == "a word a row":
        table.explode(list(table)).rename_axis("sentence_id").to_csv(path)
    elif form == "spans":
        spans = [
            [dict(zip(["start", "end", "label"], s, strict=True)) for s in one]
            for one in offsets.label
        ]
        offsets[["text"]].assign(spans=spans).to_json(path, orient="records")
    else:
        table = {"numpy": table.map(np.array), "offsets": offsets}.get(form, table)
        table.to_parquet(path) if form == "parquet" else table.to_csv(path, index=False)


@given(
    SENTENCES,
    st.sampled_from("conll,numbered,a word a row,spans,offsets,numpy,python,parquet".split(",")),
    st.sampled_from(["BBI", "SBE", "UBL"]),
)
def test_tagged_sentences_read_back_in_every_form(tmp_path, sentences, form, scheme):
    write_tagged(form, sentences, scheme, tmp_path / "file")
    rows = records(tmp_path / "file", "tagging")
    assert [row.text for row in rows] == [with_offsets(parts)[0] for parts in sentences]
    wanted = [["Jo", *(" ".join(own) for kind, own in parts if kind)] for parts in sentences]
    assert names_in(rows) == sum(wanted, [])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ml_np.csv", ["billing refund", "shipping", "billing shipping"]),
        ("ml_npint.csv", ["0 2", "1", "0 1"]),
        ("ml_tuple.csv", ["a b", "a", "a b"]),
        ("ml_unq.csv", ["a b", "a"]),
        ("ml_bool.jsonl", ["0", "1 2"]),
        ("ml_two.jsonl", ["0", "1", "", "0 1"]),
        ("ml_nfd.jsonl", ["Gebühr", "Gebühr x"]),
        ("ml_comma.jsonl", [["Billing, refunds"], ["Billing, refunds", "Shipping"]]),
    ],
)
def test_lists_of_labels(name, expected, cases):
    found = [json.loads(row.truth) for row in records(cases / "labels" / name, "multi_label")]
    assert found == [one.split() if isinstance(one, str) else one for one in expected]


LABELS = st.lists(st.sampled_from(["a, b", "it's", 'x "y"', "Zoë", "[c]", "7"]), unique=True)


@given(
    st.lists(LABELS, min_size=1, max_size=5),
    st.sampled_from([list, tuple, np.array, json.dumps, None]),
)
def test_lists_of_labels_read_back_however_they_were_printed(tmp_path, lists, printed):
    table = pd.DataFrame({"text": "Some words", "labels": lists})
    if printed:
        table.assign(labels=[str(printed(one)) for one in lists]).to_csv(
            tmp_path / "t", index=False
        )
    else:
        table.to_json(tmp_path / "t", orient="records")
    assert [json.loads(row.truth) for row in records(tmp_path / "t", "multi_label")] == list(
        map(sorted, lists)
    )


def test_fasttexts_form(cases):
    found = json.loads(entleak("inspect", cases / "labels/prefixed.txt", "--json").stdout)
    assert (found["rows"], found["labels"]) == (6, {"shipping": 3, "billing": 3})
    assert "__label__" not in str(found["texts"])


def test_each_encoding_gives_the_names(cases):
    names = (cases / "encodings/names.txt").read_text("utf-8").splitlines()
    paths = list(cases.glob("encodings/*.csv"))
    assert len(paths) == 7
    for path in paths:
        assert all(any(name in row.text for name in names) for row in records(path)), path.name


def test_exchanges_banner_does_not_end_the_headers(cases):
    assert [row.text for row in records(cases / "banner")] == [
        "Please call Quenby Varlowick today."
    ] * 3


@pytest.mark.parametrize(("trained", "tested"), [("1", 0), ("-1", 2)])
def test_a_hidden_test_label_is_no_class(trained, tested, tmp_path):
    (tmp_path / "train.csv").write_text(f"text,label\nOne text,0\nAnother one,{trained}\n")
    (tmp_path / "test.csv").write_text("text,label\nA third,-1\nA fourth,-1\n")
    assert [row.split for row in records(tmp_path)].count("test") == tested


@pytest.mark.parametrize("labels", [["billing", "shipping"], [0, 1]])
def test_a_table_with_no_text_is_refused(labels, tmp_path):
    pd.DataFrame({"id": range(200), "label": labels * 100}).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="no text"):
        records(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("texts", "labels", "dropped", "message"),
    [
        (["1 2", "3 4", "a b"], "a", {}, "numbers or single words"),
        (["Ada", "wrote", "a b"], "a", {}, "numbers or single words"),
        (["a b"] * 7, "a", {"several labels": 2}, "--task multi_label"),
        (["a b"], ["ACCESS", "access"], {}, "letter case"),
        (["a b"] * 8, "a", {"no label": 2, "other folder": 99}, None),
        (["荷物が届かない"], "a", {}, None),
    ],
)
def test_what_was_read_is_checked(texts, labels, dropped, message):
    found = plausible.doubts(texts, labels, Counter(dropped))
    assert [message in doubt for doubt in found] == [True] * bool(message)


def test_a_doubt_stops_a_study_until_it_is_overruled(tmp_path):
    rows = [
        (f"Please call Jane Roe about {n}", ["ACCESS", "access", "b"][n % 3]) for n in range(30)
    ]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "n.txt").write_text("Nobody Here")
    run = [
        "run",
        "smoke",
        "--source=synthetic=t.csv",
        "--until=entities",
        "--set=audit.enabled=false",
    ]
    assert "--as-is" in entleak(*run, cwd=tmp_path).stderr
    assert "A study would stop here" in entleak("inspect", "t.csv", cwd=tmp_path).stdout
    assert not entleak(*run, "--set=datasets.synthetic.as_is=true", cwd=tmp_path).returncode
    listing = [
        "run",
        "smoke",
        "--until=entities",
        "--set=entities.names=names",
        "--source=names=n.txt",
    ]
    assert "None of the 1 listed names" in entleak(*listing, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("plant/required.parquet", {"separator": ";"}),
        ("plant/list.jsonl", {"header": False}),
        ("labels/prefixed.txt", {"text": "1"}),
        ("banner", {"quotes": "none"}),
    ],
)
def test_a_flag_that_a_form_has_no_use_for_is_refused(name, flags, cases):
    with pytest.raises(InputError, match=f"--{next(iter(flags))} has no meaning"):
        records(cases / name, **flags)


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("bul.txt", 2),
        ("names.json", 2),
        ("semi.csv", 2),
        ("zw.txt", 1),
        ("q2.csv", None),
        ("two_col.csv", None),
    ],
)
def test_a_list_of_names_is_found_or_refused(name, found, cases):
    if found is None:
        with pytest.raises(InputError, match="several columns"):
            name_lists.read([str(cases / "names" / name)])
    else:
        names = name_lists.read([str(cases / "names" / name)])
        assert rules.occurring(names, ["Ask Ada Invented or Bo Madeup."]) == len(names) == found


def test_a_release_refuses_a_guess_that_one_row_could_turn(cases, tmp_path):
    run = entleak("repair", "--train", cases / "plant/bs.csv", "--quick", cwd=tmp_path)
    assert run.returncode == 2 and "add --quotes backslash" in run.stderr
    with pytest.raises(InputError, match="add --encoding cp1250"):
        plausible.check_no_guesses(open_corpus([str(cases / "encodings/cp1250_polish.csv")]))
    plausible.check_no_guesses(open_corpus([str(cases / "plant/bs.csv")], quotes="backslash"))


def test_a_person_is_one_in_any_letter_case(tmp_path):
    (tmp_path / "t.csv").write_text("text,label,by\na b,a,Jane@x.com\nc d,b,jane@x.com\n")
    assert len({row.person for row in records(tmp_path / "t.csv", person="by")}) == 1


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.csv", "Sentence ID,Words,Labels\n0,Ask,O\n0,Jo,B-PER\n1,Al,B-PER\n1,left,O\n"),
        ("a.csv", "sentence_id, word, tag\n0, Ask, O\n0, Jo, B-PER\n1, Al, B-PER\n1, left, O\n"),
        (
            "a.jsonl",
            '{"text": "Ask Jo", "label": [[4.0, 6.0, "PER"]]}\n'
            '{"text": "Al left", "label": [[0.0, 2.0, "PER"]]}\n',
        ),
    ],
)
def test_a_tagger_table_reads_alike_however_it_was_saved(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    rows = records(tmp_path / name, "tagging")
    assert [row.text for row in rows] == ["Ask Jo", "Al left"] and names_in(rows) == ["Jo", "Al"]
