"""The readers, on small files made here and on the real corpora."""

import csv
import gzip
import io
import json
import tarfile
import zipfile
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entleak.cli import main
from entleak.cli.inspect import inspect
from entleak.planning.methods import methods
from entleak.readers.corpora import open_corpus
from helpers.errors import InputError
from helpers.settings.config import Split
from helpers.sources import limits

nb = methods("01_preprocess")
ROWS = [('Café "Zeta"; paid,\nlate', "NA"), ("Second text", "007"), ("Third | text", "NA")]
EXPECTED = [(" ".join(text.split()), label) for text, label in ROWS]


def read(*locations, **columns):
    dropped = Counter()
    rows = list(nb.usable(open_corpus(list(map(str, locations)), **columns), dropped))
    return [(row.text, row.label) for row in rows], dict(dropped)


def as_csv(rows, header=("text", "label"), **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows([header, *rows])
    return stream.getvalue()


def as_lines(rows):
    return "".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", as_csv(ROWS).encode()),
        ("MARK.CSV", as_csv(ROWS, (" Text", "LABEL ")).encode("utf-8-sig")),
        ("windows.csv", as_csv(ROWS, delimiter=";").encode("cp1252")),
        ("unicode.txt", as_csv(ROWS, delimiter="\t").encode("utf-16")),
        ("title.csv", ("Export, May\n\n" + as_csv(ROWS) + ",\n\n").encode()),
        ("hint.csv", ("sep=;\n" + as_csv(ROWS, delimiter=";")).encode()),
        ("guess.csv", as_csv([row[::-1] for row in ROWS], ("team", "note")).encode()),
        ("packed.csv.gz", gzip.compress(as_csv(ROWS).encode())),
        ("lines.jsonl", as_lines(ROWS).encode()),
        ("list.json", json.dumps([{"text": t, "label": k} for t, k in ROWS], indent=1).encode()),
        ("table.parquet", pd.DataFrame(ROWS, columns=["text", "label"]).to_parquet()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_gives_the_same_rows_however_it_is_saved(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name) == (EXPECTED, {})


CELL = st.text(st.sampled_from("ab ,;\"\t\n|é'"), max_size=8)


@given(
    rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=6), separator=st.sampled_from(",;\t|")
)
def test_no_row_is_dropped_uncounted(rows, separator, tmp_path):
    rows = [(text, label) for text, label in rows if (text + label).strip()] or [("a", "b")]
    (tmp_path / "t.csv").write_text(as_csv(rows, delimiter=separator), encoding="utf-8", newline="")
    found, dropped = read(tmp_path / "t.csv")
    assert found == [(" ".join(t.split()), k.strip()) for t, k in rows if t.strip() and k.strip()]
    assert len(found) + sum(dropped.values()) == len(rows)


@given(
    content=st.binary(max_size=60),
    start=st.sampled_from([b"", b"text,label\n", b"{", b"[{", b"PK\x03\x04", b"\x1f\x8b", b"PAR1"]),
)
def test_any_bytes_are_read_or_refused_in_one_message(content, start, tmp_path, capsys):
    (tmp_path / "f").write_bytes(start + content)
    status = main(["inspect", str(tmp_path / "f")])
    assert len(capsys.readouterr().err.split("\n")) - 1 == {0: 0, 2: 1}[status]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"text,label\n", "no rows"),
        (b'text,label\n"open,a\nb,c\n', "closing quote"),
        (b"text,label,text\na,b,c\n", "2 columns named"),
        (b"one,two,three\nlong text,long text too,x\n", "cannot tell which column is the text"),
        (gzip.compress(b"text,label\n" + b"a,b\n" * 9000)[:-20], "damaged or cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_is_refused(content, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv")


def mail(body, folder=None):
    header = f"X-Folder: {folder}\r\n" if folder else ""
    return f"Message-ID: <1>\r\nSubject: a\r\n long one\r\n{header}\r\n{body}"


MAILS = {
    "maildir/roe-j/misc/1.": mail(
        "Hi=20 http://x.example/a all\n-----Original Message-----\nold", r"\Roe\C:\Mail\PERSONAL"
    ),
    "maildir/roe-j/misc/2.": mail("News\t today", "\\Roe\\Notes/Corp\r\n info_announcements"),
    "maildir/roe-j/deal_discrepancies/3": mail("No folder header"),
    "maildir/roe-j/resumes/4": mail("---------------------- Forwarded by Roe\nold"),
    "maildir/roe-j/personal/5": mail("Filed elsewhere", r"\Roe\Inbox"),
}


def write_all(contents, form, folder):
    contents = {
        name: text if isinstance(text, bytes) else text.encode() for name, text in contents.items()
    }
    path = folder / f"corpus.{form}"
    if form == "zip":
        with zipfile.ZipFile(path, "w") as zipped:
            for name, content in contents.items():
                zipped.writestr(name, content)
    elif form == "tar.gz":
        with tarfile.open(path, "w:gz") as archive:
            for name, content in contents.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    elif form == "csv":
        rows = [(name, content.decode()) for name, content in contents.items()]
        path.write_text(as_csv(rows, ("file", "message")), newline="")
    else:
        for name, content in contents.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    return path


@pytest.mark.parametrize("form", ["folder", "tar.gz", "zip", "csv"])
def test_every_form_of_mail_reads_alike(form, tmp_path):
    rows, dropped = read(write_all(MAILS, form, tmp_path))
    assert sorted(rows) == [
        ("Hi=20 all", "personal"),
        ("News today", "corporate"),
        ("No folder header", "deal discrepancies"),
    ]
    assert dropped == {"empty text": 1, "other folder": 1}


def test_archives_are_never_unpacked_and_oversize_members_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ITEM_BYTES", 500)
    (tmp_path / "in").mkdir()
    contents = {
        "../personal/1": mail("kept", "personal"),
        "personal/2": mail("x" * 600),
        "personal/3": "notes",
    }
    path = write_all(contents, "tar.gz", tmp_path / "in")
    assert read(path) == ([("kept", "personal")], {"too large": 1, "not a mail": 1})
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


def test_a_cut_archive_is_refused(tmp_path):
    path = write_all(MAILS, "tar.gz", tmp_path)
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(InputError, match="damaged or cut off"):
        read(path)


POSTS = [
    ("A & B <3&nbsp;urlLink caf\xe9&#8217;", "Law"),
    (" \r\r\n", "Law"),
    ("Who knows", "indUnk"),
]


@pytest.mark.parametrize("form", ["folder", "zip", "csv", "hub", "saved"])
def test_every_form_of_blog_reads_alike(form, tmp_path):
    table = as_csv(
        [(1, "male", 20, topic, "Leo", "x", post) for post, topic in POSTS],
        "id gender age topic sign date text".split(),
    )
    (tmp_path / "hub").mkdir()
    location = tmp_path / "hub" / "blogtext.csv"
    location.write_text(table, encoding="utf-8", newline="")
    if form == "hub":
        location = f"hub:{tmp_path / 'hub'}"
    elif form == "saved":
        import datasets

        datasets.Dataset.from_pandas(pd.read_csv(location)).save_to_disk(
            location := tmp_path / "saved"
        )
    elif form != "csv":
        bloggers = {
            f"blogs/{n}.male.20.{topic}.Leo.xml": f"<Blog><post>{post}</post></Blog>".encode(
                "cp1252"
            )
            for n, (post, topic) in enumerate(POSTS)
        }
        location = write_all(bloggers, form, tmp_path)
    assert read(location) == ([("A & B <3 caf", "Law")], {"empty text": 1, "unknown topic": 1})


def test_a_ready_split_needs_both_files(tmp_path):
    (tmp_path / "train.jsonl").write_text(as_lines(ROWS) + "broken\n")
    with pytest.raises(InputError, match=r"needs one test\.\*"):
        read(tmp_path)
    (tmp_path / "TEST.csv").write_text(as_csv(ROWS[:1]), encoding="utf-8")
    assert read(tmp_path) == (EXPECTED + EXPECTED[:1], {"not a JSON object": 1})
    assert [row.split for row in nb.usable(open_corpus([str(tmp_path)]), Counter())] == [
        *["train"] * 3,
        "test",
    ]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(0, 9))
def test_the_split_is_by_class_and_every_class_is_trained_on(sizes, seed):
    labels = [str(label) for label, size in enumerate(sizes) for _ in range(size)]
    rows = pd.DataFrame({"text": range(len(labels)), "label": labels, "split": None})
    texts = nb.split_rows(rows, nb.shares_of(rows, Split()), seed, None)
    assert sorted(texts.text) == list(range(len(labels)))
    for _, own in texts.groupby("label"):
        assert abs((own.split == "test").sum() - 0.2 * len(own)) <= 1
        assert (own.split == "train").any()


@pytest.mark.parametrize(("audit", "controls"), [(True, 20), (False, 0)])
def test_a_ready_split_keeps_its_test_rows(audit, controls):
    rows = pd.DataFrame(
        {"text": range(130), "label": ["a", "b"] * 65, "split": ["train"] * 100 + ["test"] * 30}
    )
    texts = nb.split_rows(rows, methods("01a_texts").shares_of(rows, Split(), audit), 0, None)
    assert sorted(texts.text[texts.split == "test"]) == list(range(100, 130))
    assert (texts.split == "control").sum() == controls


@pytest.mark.parametrize(
    ("path", "total", "usable", "labels"),
    [
        ("enron/maildir.tar.gz", 763, 42, 6),
        ("enron/emails.csv", 1000, 10, 5),
        ("blogs/blogs.zip", 20_047, 18_537, 39),
        ("commoncrawl/2026-excerpt.warc.wet", 263, 78, 0),
        ("labelled/ag_news_test.csv", 7600, 7600, 4),
        ("labelled/it_tickets.csv", 8500, 8497, 74),
    ],
)
def test_every_row_of_a_real_corpus_is_accounted_for(path, total, usable, labels, corpora):
    found = inspect(str(corpora / path), None, None)
    assert found["rows"] + sum(found["dropped"].values()) == total
    assert (found["rows"], len(found["labels"])) == (usable, labels)


def test_cleaned_real_mail_agrees_with_the_authors_test_split(corpora):
    raw = [
        row
        for row in open_corpus([str(corpora / "enron/folders")]).rows
        if isinstance(row, nb.Record)
    ]
    classes = Counter(nb.class_of(row.label, "mail") for row in raw)
    assert [
        classes[name] for name in ("logistics", "personal", "management", "resumes", "corporate")
    ] == [1191, 808, 792, 596, 407]
    cleaned = {(nb.clean_mail(row.text), nb.class_of(row.label, "mail")) for row in raw}
    theirs = [json.loads(line) for line in (corpora / "enron/split/test.jsonl").open()]
    agreeing = Counter(
        row["label"] for row in theirs if row["text"] and (row["text"], row["label"]) in cleaned
    )
    assert (agreeing["logistics"], agreeing["management"], agreeing["resumes"]) == (227, 158, 119)


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 9)), min_size=1, max_size=4))
def test_class_shares_are_met_with_the_scarcest_class_whole(classes):
    rows = pd.DataFrame(
        {"label": [str(n) for n, (size, _) in enumerate(classes) for _ in range(size)] + ["other"]}
    )
    shares = {str(n): share for n, (_, share) in enumerate(classes)}
    kept = nb.with_shares(rows, shares, 0).label.value_counts()
    scale = min(size / share for size, share in classes)
    assert all(abs(kept.get(name, 0) - scale * share) <= 0.5 for name, share in shares.items())
    assert "other" not in kept
