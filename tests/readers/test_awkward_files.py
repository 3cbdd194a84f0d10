"""Ordinary files that are easy to misread. Each gives its rows, or one message with the cause."""

import io
import json
import mailbox
import shlex
import tarfile
import tracemalloc
import unicodedata
from collections import Counter

import pandas as pd
import pytest
from conftest import ROOT, entleak
from hypothesis import given
from hypothesis import strategies as st
from test_corpora import EXPECTED, ROWS, as_csv, read, write_all
from test_own_files import FRAME, mbox, message, workbook

from entleak.readers import mailboxes, table_limits
from entleak.readers.corpora import open_corpus
from helpers.errors import InputError
from helpers.sources import limits

INVOICE = "The invoice for March is wrong, please check it. Ref 0"


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for archive in (ROOT / "tests/data/synthetic-files.tar.xz", "files/maildir_dot_folders.tar.gz"):
        with tarfile.open(folder / archive) as packed:
            packed.extractall(folder, filter="data")
    return folder / "files"


def each(count):
    return {"billing": count, "shipping": count}


@pytest.mark.parametrize(
    ("arguments", "labels", "dropped", "text"),
    [
        ("stray_quote.tsv", each(3), 0, '"Great service, he said and left'),
        ("backslash_quotes.csv", {"billing": 2, "shipping": 1}, 0, 'It is "fine" now'),
        ("pandas_index.csv", {"good": 4, "bad": 4}, 0, "The parcel number 0 came on time"),
        ("pandas_index.csv --text text", {"good": 4, "bad": 4}, 0, "number 0"),
        (
            "no_header_names.csv --text 2 --label 3",
            {"Oak Ward": 1, "Elm Ward": 1, "Ash Ward": 2},
            0,
            "Has diabetes",
        ),
        ("duplicate_columns.csv --text 1 --label 3", each(6), 0, INVOICE),
        ("jira.csv --text Description --label 'Issue Type'", each(6), 0, INVOICE),
        ("bracket_header.csv", each(6), 0, "text from column `[text]`"),
        ("shift_jis.csv --encoding shift_jis", each(6), 0, "荷物が届かない"),
        ("shift_jis.csv", each(6), 0, "荷物が届かない"),
        ("list_labels.jsonl", {"billing": 5, "shipping": 6}, 1, "no label"),
        ("nested_body.json", each(6), 0, f"{INVOICE} Thanks, Ada Invented"),
        ("jira.json --text fields.description --label fields.issuetype.name", each(6), 0, INVOICE),
        ("labelstudio.json --label annotations.result.value.choices", each(6), 0, INVOICE),
        ("zendesk_with_users.json --label tags", each(6), 1, "in another list"),
        ("parquet_parts", each(6), 0, INVOICE),
        ("table.csv.zip", each(6), 0, INVOICE),
        ("classes_with_readme.zip", each(6), 1, INVOICE),
        ("class_then_year", each(2), 0, "A text about billing."),
        ("class_then_year --label 2", {"2023": 2, "2024": 2}, 0, "level 2"),
        ("mbox_bare_from", each(4), 0, INVOICE),
        ("maildir_dot_folders.tar.gz", each(2) | {"inbox": 4}, 0, INVOICE),
        ("../maildir_dot_folders", each(2) | {"inbox": 4}, 0, INVOICE),
        ("eml_two_text_parts", each(1), 0, f"{INVOICE} Second half, after the picture."),
        ("eml_blank_plain_part", each(1), 0, INVOICE),
        ("eml_latin1_is_1252", each(1), 0, "I’m sure it costs €20."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sample_gives_its_rows(arguments, labels, dropped, text, samples):
    run = entleak("inspect", *shlex.split(arguments), "--json", cwd=samples)
    found = json.loads(run.stdout)
    assert (found["labels"], sum(found["dropped"].values())) == (labels, dropped)
    assert any(text in one for one in [*found["texts"], *found["notes"], *found["dropped"]])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("no_header_names.csv", "--header or --no-header"),
        ("one_column.csv", "no label column"),
        ("table.xml", "is XML or HTML"),
        ("html_saved_as.xls", "is XML or HTML"),
        ("stub.ods", "OpenDocument"),
        ("duplicate_columns.csv", "Name it with --label"),
    ],
)
def test_a_sample_is_refused_in_one_message(name, cause, samples):
    run = entleak("inspect", name, cwd=samples)
    [line] = run.stderr.splitlines()
    assert run.returncode == 2 and cause in line


def test_cyrillic_beside_long_ascii_columns(samples, tmp_path):
    text = (
        (samples / "shift_jis.csv")
        .read_text("shift_jis")
        .replace("荷物が届かない", "Посылка не пришла")
    )
    (tmp_path / "t.csv").write_text(text, "cp1251")
    assert {text for text, _ in read(tmp_path / "t.csv")[0]} == {"Посылка не пришла"}


@pytest.mark.parametrize(
    ("name", "train", "test"),
    [("split_dirs_val", 2, 4), ("split_files_validation", 12, 24), ("train_test.json", 12, 4)],
)
def test_only_train_is_trained_on(name, train, test, samples):
    splits = Counter(row.split for row in open_corpus([str(samples / name)]).rows)
    assert splits == {"train": train, "test": test}


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("a\tb\nQuelt's text\tQuelt\n", ["--text", "body"]),
        ("Zorva Quelt,Has diabetes,Oak Ward\nMirel Dask,Broke an arm,Elm Ward\n", []),
        ("Quelt,Dask,Zorva\nlong enough text,as long a text,a\nand one more,and two more,b\n", []),
        ('text,label\n"Quelt,a\nb,c\n', []),
    ],
)
@pytest.mark.parametrize("place", ["Quelt files/Dask.csv", "Quelt files/train.Dask.csv"])
def test_an_audits_message_names_no_file_column_or_cell(content, flags, place, tiny, tmp_path):
    (path := tmp_path / place).parent.mkdir()
    for one in (path, path.with_name("test.csv")):
        one.write_text(content)
    given = path.parent if "train" in place else path
    run = entleak("audit", "--train", given, "--quick", *flags, cwd=tmp_path)
    assert run.returncode == 2 and "source `data`" in run.stderr
    assert not any(word in (run.stdout + run.stderr).lower() for word in ("quelt", "dask", "zorva"))


LONG = "What did you think of the service that you had from us in the last month?"
ANSWERS = [(f"Answer number {n} was given", "ab"[n % 2]) for n in range(8)]


@pytest.mark.parametrize(
    "header", [(LONG, "Who helped you?"), ("0", "1"), ("", "label"), ("Frage", "Art"), None]
)
def test_a_long_blank_or_numeric_header_is_no_row(header, tmp_path):
    rows = (
        [(text, "01"[label == "a"]) for text, label in ANSWERS] if header == ("0", "1") else ANSWERS
    )
    (tmp_path / "t.csv").write_text(as_csv(rows, header or ()), newline="")
    assert read(tmp_path / "t.csv") == (rows, {})


def test_flags_overrule_the_guesses(tmp_path):
    (path := tmp_path / "t.csv").write_text('text\tlabel\n"one\ta\ntwo"\tb\n')
    with pytest.raises(InputError, match="line 2: a quoted cell goes on.*--quotes"):
        read(path)
    assert read(path, separator="tab", quotes="double")[0] == [("one a two", "b")]
    path.write_text(path.read_text().replace("\t", "~"))
    assert read(path, separator="~", quotes="none")[0] == [('"one', "a"), ('two"', "b")]
    bare = read(path, text="1", label="2", separator="~", quotes="none", header=False)
    assert bare[0][0] == ("text", "label")
    with pytest.raises(InputError, match="one character"):
        read(path, separator="::")


WORDS = st.lists(
    st.sampled_from(['"', '15"', '"Wow"', '"so', "a,b", "is", "\\"]), min_size=1, max_size=3
)


@given(texts=st.lists(WORDS.map(" ".join), min_size=1, max_size=6))
def test_quotation_marks_in_a_tsv_swallow_no_row(texts, tmp_path):
    (tmp_path / "t.tsv").write_text("text\tlabel\n" + "".join(f"{text}\tc\n" for text in texts))
    try:
        rows, dropped = read(tmp_path / "t.tsv")
    except InputError as refusal:
        assert "--quotes none" in str(refusal)
        rows, dropped = read(tmp_path / "t.tsv", quotes="none")
    assert [label for _, label in rows] == ["c"] * (len(texts) - dropped.pop("empty text", 0))
    assert not dropped


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_stray_quote_in_a_csv_is_refused_whatever_ends_its_lines(ending, tmp_path):
    lines = ["text,label", '"Great,a', "Late,b", 'A 15" screen,a', ""]
    (tmp_path / "t.csv").write_text(ending.join(lines), newline="")
    with pytest.raises(InputError, match="line 2: a closing quote.*--quotes none"):
        read(tmp_path / "t.csv")
    assert len(read(tmp_path / "t.csv", quotes="none")[0]) == 3


def zipped(frame):
    frame.to_csv(stream := io.BytesIO(), compression={"method": "zip", "archive_name": "a.csv"})
    return stream.getvalue()


WRITERS = {
    "t.csv": lambda frame: frame.to_csv().encode("utf-8-sig"),
    "t.txt": lambda frame: frame.to_csv(sep=";", index=False).encode("utf-16"),
    "t.csv.zip": zipped,
    "t.jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    **{
        f"{orient}.json": lambda frame, orient=orient: frame.to_json(orient=orient).encode()
        for orient in ("records", "columns", "split", "table")
    },
    "t.parquet": lambda frame: frame.to_parquet(),
    "t.xlsx": lambda frame: workbook(a=[list(frame), *frame.values.tolist()]),
}
CELL = st.text(st.sampled_from("ab07 ,;\"\n\\é客'"), max_size=6).map("x{}y".format)


@pytest.mark.parametrize("name", WRITERS)
@given(rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4))
def test_a_table_reads_back_the_same_in_any_form(name, rows, tmp_path):
    (tmp_path / name).write_bytes(WRITERS[name](pd.DataFrame(rows, columns=["text", "label"])))
    expected = [(" ".join(text.split()), label) for text, label in rows], {}
    flags = {"quotes": "double"} if ".csv" in name or name == "t.txt" else {}
    assert read(tmp_path / name, **flags) == expected


def test_labels_that_differ_in_unicode_form_are_one_class(tmp_path):
    rows = [("text", unicodedata.normalize(form, "Café")) for form in ("NFC", "NFD")]
    (tmp_path / "t.csv").write_text(as_csv(rows), "utf-8")
    assert read(tmp_path / "t.csv")[0] == [("text", "Caf\xe9")] * 2


def test_a_row_with_several_labels_is_counted(tmp_path):
    rows = [{"text": "a", "label": labels} for labels in (["x"], ["x", "y"], ["y", "y"])]
    (tmp_path / "t.json").write_text(json.dumps(rows))
    assert read(tmp_path / "t.json") == ([("a", "x"), ("a", "y")], {"several labels": 1})


def test_a_saved_dataset_in_torch_format(tmp_path):
    import datasets

    saved = datasets.Dataset.from_pandas(FRAME).class_encode_column("label")
    saved.add_column("n", [0, 1, 0]).with_format("torch").save_to_disk(tmp_path / "saved")
    assert read(tmp_path / "saved") == (EXPECTED, {})
    assert [label for _, label in read(tmp_path / "saved", label="n")[0]] == ["0", "1", "0"]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["2023/a/1.txt", "2024/b/1.txt"], ["a", "b"]),
        (["0/2023/1.txt", "1/2023/1.txt"], ["0", "1"]),
        (["all/a/1.txt", "all/b/1.txt", "all/notes.txt"], ["a", "b"]),
        (["training/1.txt", "test/1.txt", "new/1.txt"], ["new", "test", "training"]),
        (["x/train/a/1.txt", "x/dev/a/1.txt", "x/extra/b/1.txt"], ["a", "a"]),
    ],
)
@pytest.mark.parametrize("packing", ["folder", "zip"])
def test_which_folder_is_the_class(names, labels, packing, tmp_path):
    rows, dropped = read(write_all(dict.fromkeys(names, "A text"), packing, tmp_path))
    assert sorted(label for _, label in rows) == labels
    assert len(rows) + sum(dropped.values()) == len(names)


@given(
    texts=st.lists(
        st.sampled_from(["Hello", "From me", "a\n\nFrom b\nTo: c"]), min_size=1, max_size=4
    )
)
def test_an_mbox_is_cut_as_the_standard_library_cuts_it(texts, tmp_path):
    (path := tmp_path / "box").write_bytes(b"")
    box = mailbox.mbox(path)
    for text in texts:
        box.add(message(text, "7bit"))
    box.close()
    assert len(list(mailboxes.messages(io.BytesIO(path.read_bytes())))) == len(texts)
    assert read(path)[0] == [(" ".join(text.split()), "box") for text in texts]


def test_a_split_below_other_folders(tmp_path):
    names = [f"dev/{language}/{split}/a/1.txt" for language in "xy" for split in ("train", "test")]
    rows = open_corpus([str(write_all(dict.fromkeys(names, "A text"), "zip", tmp_path))]).rows
    assert [row[1:3] for row in rows] == [("a", "train"), ("a", "test")] * 2


def test_mailboxes_in_a_ready_split(tmp_path):
    contents = {
        f"{split}/{k}.mbox": mbox(message(t)) for split in ("train", "val") for t, k in ROWS
    }
    rows = open_corpus([str(write_all(contents, "zip", tmp_path))]).rows
    assert {row[1:3] for row in rows} == {(k, s) for _, k in ROWS for s in ("train", "test")}


def test_unused_columns_are_not_kept(tmp_path, monkeypatch):
    """The sample is of a fixed size, which is made small here."""
    monkeypatch.setattr(table_limits, "_SAMPLE_CHARACTERS", 10_000)
    rows = [(f"Text {n}", n % 2, *range(n, n + 300)) for n in range(1000)]
    (tmp_path / "t.csv").write_text(as_csv(rows, ["text", "label", *(f"c{n}" for n in range(300))]))
    corpus = open_corpus([str(tmp_path / "t.csv")])
    tracemalloc.start()
    count = sum(1 for _ in corpus.rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000 and peak < (tmp_path / "t.csv").stat().st_size


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.json", json.dumps([{"text": "a" * 2000, "label": "b"}]), "the limit for a cell"),
        ("t.jsonl", json.dumps(dict.fromkeys(range(31), 1)), "more than 30 columns"),
        ("t.csv", "text,label\n" + "a,b\n" * 41, "more than 40 rows"),
        ("t.jsonl", '{"text": "a", "label": "b"}\n' * 41, "more than 40 rows"),
        ("t.json", json.dumps([{"text": "a", "label": "b"}] * 41), "more than 40 rows"),
    ],
    ids=range(5),
)
def test_past_a_limit_a_table_is_refused_on_opening(name, content, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ITEM_BYTES", 1999)
    monkeypatch.setattr(table_limits, "COLUMNS", 30)
    monkeypatch.setattr(table_limits, "ROWS", 40)
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        open_corpus([str(tmp_path / name)], encoding="utf-8")


def test_a_corpus_with_no_usable_row_fails(tmp_path):
    (tmp_path / "t.csv").write_text("text,label\na,\nb,\n")
    run = entleak("inspect", tmp_path / "t.csv")
    assert run.returncode == 2 and "2: no label" in run.stderr
