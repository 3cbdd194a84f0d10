"""Users' files as they come: workbooks, mail, class folders, odd tables, and the limits."""

import gzip
import io
import json
import subprocess
import sys
import zipfile
from email.message import EmailMessage

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_corpora import EXPECTED, ROWS, as_csv, read, write_all

from entleak.cli import main
from entleak.readers import blogs, mailboxes, table_limits
from helpers.errors import InputError
from helpers.names import name_lists
from helpers.settings import studies
from helpers.sources import catalog, limits


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


FRAME = pd.DataFrame(ROWS, columns=["text", "label"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("BOOK.XLSX", workbook(a=[["Export"], [], ["Note", "Team"], *ROWS[:1], [], *ROWS[1:]])),
        (
            "months.xlsx",
            workbook(a=[FRAME.columns.tolist(), *ROWS[:2]], b=[["text", "label"], ROWS[2]]),
        ),
        ("bare.xlsx", workbook(a=ROWS)),
        ("bare.csv", as_csv(ROWS[1:], ROWS[0]).encode()),
        ("padded.csv", ("Export,\n" + as_csv(ROWS, ("Note", "Team"))).encode()),
        ("wrapped.json", json.dumps({"v": 1, "data": FRAME.to_dict("records")}, indent=1).encode()),
        ("array.jsonl", FRAME.to_json(orient="records", indent=1).encode()),
        ("lists.json", json.dumps(FRAME.to_dict("list")).encode()),
        *[
            (f"{o}.json", FRAME.to_json(orient=o).encode())
            for o in ("columns", "index", "split", "table", "values")
        ],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_more_forms_give_the_same_rows(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name) == (EXPECTED, {})


@pytest.mark.parametrize(
    ("content", "cause"), [('// Export\n[{"a": 1, "b": 2}]', "line 1: not valid"), ("7", "no rows")]
)
def test_a_faulty_json_file_is_not_taken_for_csv(content, cause, tmp_path):
    (tmp_path / "t.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "t.json")


def test_a_workbooks_cells_are_read_as_they_are_shown(tmp_path):
    rows = [["text", "label"], ["one_x000D_\ntwo", 7], ["b", 7.0], ["c", "=SUM(A1)"], ["d", 1.5]]
    book = openpyxl.load_workbook(io.BytesIO(workbook(data=rows, notes=[["a", "b"], ["c", "d"]])))
    book["data"]["B2"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == (
        [("one two", "007"), ("b", "7"), ("c", "=SUM(A1)"), ("d", "1.5")],
        {"on another sheet": 1},
    )


def test_the_real_workbook_and_its_csv_give_the_same_rows(corpora):
    first, second = (read(corpora / "labelled" / f"it_tickets.{form}") for form in ("csv", "xlsx"))
    assert first == second and len(first[0]) == 8497


@pytest.mark.parametrize(
    ("sentence", "encoding"),
    [
        ("Пожалуйста, отправьте счёт нашему клиенту сегодня", "cp1251"),
        ("請求書を今日中にお客様へ送ってください", "shift_jis"),
    ],
)
def test_older_encodings_of_other_scripts(sentence, encoding, tmp_path):
    rows = [(f"{sentence} {number}", "ab"[number % 2]) for number in range(20)]
    (tmp_path / "t.csv").write_bytes(as_csv(rows).encode(encoding))
    assert read(tmp_path / "t.csv") == (rows, {})


def test_columns_are_guessed_in_a_sorted_file_and_can_be_joined(tmp_path):
    rows = [
        (n, f"Title {n}", f"A much longer account of ticket {n}", n % 3, n // 1500)
        for n in range(3000)
    ]
    (tmp_path / "t.csv").write_text(as_csv(rows, ("Id", "Title", "Story", "Priority", "Our team")))
    assert read(tmp_path / "t.csv")[0][-1] == ("A much longer account of ticket 2999", "1")
    joined, _ = read(tmp_path / "t.csv", text="title+STORY", label="4")
    assert joined[2] == ("Title 2 A much longer account of ticket 2", "2")


def test_a_message_never_quotes_a_row_that_was_taken_for_the_header(tmp_path):
    (tmp_path / "t.csv").write_text("jane.roe@example.com wrote,a\nsomething else,b\n")
    with pytest.raises(InputError, match="has no column") as refusal:
        read(tmp_path / "t.csv", text="body")
    assert "jane" not in str(refusal.value)


def message(text, style="plain"):
    mail = EmailMessage()
    mail["From"], mail["Subject"], mail["X-Queue"] = "a@example.com", "Grüße", "q"
    if style == "html":
        mail.set_content(
            f"<style>p {{}}</style><p>{text.replace('é', '<b>&eacute;</b>')}</p>", "html"
        )
    else:
        mail.set_content(text, charset="latin-1", cte=style.replace("plain", "quoted-printable"))
    mail.add_attachment(b"attached", maintype="application", subtype="pdf")
    return mail.as_bytes()


def mbox(*mails):
    return b"".join(
        b"From a@example.com Mon Jan  5 10:00:00 2026\n" + mail + b"\n" for mail in mails
    )


@pytest.mark.parametrize("packing", ["folder", "zip", "tar.gz"])
@pytest.mark.parametrize("form", ["text", "plain", "base64", "html", "maildir", "mbox"])
def test_class_folders_and_mail_give_the_same_rows(form, packing, tmp_path):
    contents = {}
    for number, (text, label) in enumerate(ROWS):
        if form == "mbox":
            contents[f"{label}.mbox"] = contents.get(f"{label}.mbox", b"") + mbox(message(text))
        elif form == "maildir":
            contents[f"all/{label}/cur/{number}.host:2,S"] = message(text)
        elif form == "text":
            contents[f"{label}/{number}.TXT"] = text.encode("utf-16" if number else "cp1252")
        else:
            contents[f"{label}/{number}.EML"] = message(text, form)
    rows, dropped = read(write_all(contents | {"NA/scan.png": b"\x89PNG\0"}, packing, tmp_path))
    assert (sorted(rows), dropped) == (sorted(EXPECTED), {"neither text nor mail": 1})


def test_one_mbox_with_labels_in_a_header(tmp_path):
    (tmp_path / "all").write_bytes(mbox(message("Hello\nFrom now on\n>From here"), message("Two")))
    rows, _ = read(tmp_path / "all", text="subject+body", label="x-queue")
    assert rows == [("Grüße Hello From now on From here", "q"), ("Grüße Two", "q")]


def test_a_list_of_names(tmp_path):
    (tmp_path / "n.txt").write_text('Jane  Roe\r\n\r\n"Roe, Jane"\r\n', encoding="utf-8-sig")
    assert name_lists.read([str(tmp_path / "n.txt")]) == ["Jane Roe", "Roe, Jane"]


def test_a_hub_id_is_told_from_a_mistyped_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    given = ["owner/name", "data/typo", "owner/name.csv", "name"]
    assert list(map(catalog.as_location, given)) == ["hub:owner/name", *given[1:]]


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from entleak.cli import main
sys.exit(main(["inspect", sys.argv[1]]))
"""


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bomb.csv.gz", "unpacks to over 200 times"),
        ("bomb.xlsx", "unpacks to over 200 times"),
        ("line.csv", "the limit for one line is 64 MiB"),
        ("huge.csv", "the limit for a table"),
        ("deep.json", "nested too deeply"),
        ("wide.csv", "more than 20,000 columns"),
    ],
)
def test_past_a_limit_a_file_is_refused_under_a_cap_on_memory_and_time(name, message, tmp_path):
    path = tmp_path / name
    if name == "bomb.csv.gz":
        path.write_bytes(gzip.compress(b"text,label\n") + gzip.compress(b"a,b\n" * 2**22) * 600)
    elif name == "bomb.xlsx":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            zipped.writestr("xl/workbook.xml", b" " * (limits.ITEM_BYTES + 1))
    elif name in ("line.csv", "huge.csv"):
        with path.open("wb") as stream:  # Sparse, so it takes no disk.
            stream.write(b"text,label\n" + b"a,b\n" * 2000)
            stream.truncate(table_limits.TABLE_BYTES + (1 if name == "huge.csv" else -1))
    else:
        path.write_text("[" * 10**6 if name == "deep.json" else "a,b," * 20_000)
    run = subprocess.run([sys.executable, "-c", CAPPED, path], capture_output=True, text=True)
    [line] = run.stderr.splitlines()
    assert run.returncode == 2 and message in line


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: " + "[" * 5000, "nested too deeply"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
            "alias",
        ),
        ("#" * 2**21, "too large"),
    ],
    ids=["deep", "aliases", "large"],
)
def test_a_study_file_has_limits_too(content, message, tmp_path):
    (tmp_path / "s.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        studies.load_study(str(tmp_path / "s.yaml"))


SEEDS = {
    "t.csv": as_csv(ROWS).encode(),
    "t.json": FRAME.to_json(orient="split").encode(),
    "t.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "t.parquet": FRAME.to_parquet(),
    "t.xlsx": workbook(a=ROWS),
    "t.csv.gz": gzip.compress(as_csv(ROWS).encode(), mtime=0),
    "t.mbox": mbox(message("One"), message("Two", "html")),
    "t.wet": b"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: x\r\n"
    b"Content-Length: 5\r\n\r\nHello\r\n\r\n",
}
SPLICE = st.sampled_from(
    [b"", b'"', b"\n", b"\0", b"\xff", b"{", b"]", b"\\ud83d", b"=?x?", b"9" * 9]
)
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 3), SPLICE | st.binary(max_size=3)), max_size=4
)


def mutated(content, edits):
    for place, removed, added in edits:
        at = int(place * len(content))
        content = content[:at] + added + content[at + removed :]
    return content


@pytest.mark.parametrize("name", SEEDS)
@given(edits=EDITS)
def test_a_mutated_file_is_read_or_refused_in_one_message(name, edits, tmp_path, capsys):
    (tmp_path / name).write_bytes(mutated(SEEDS[name], edits))
    status = main(["inspect", str(tmp_path / name), "--json"])
    printed = capsys.readouterr()
    assert printed.err.count("\n") == {0: 0, 2: 1}[status]
    if status == 0:
        "".join(json.loads(printed.out)["texts"]).encode()  # No half of a character is left.


@given(bodies=st.lists(st.lists(st.sampled_from([b"From me\n", b"x\n", b"\n"])), max_size=4))
def test_an_mbox_is_cut_at_its_separators_alone(bodies):
    mails = [b"".join(lines) for lines in bodies]
    assert list(mailboxes.messages(io.BytesIO(mbox(*mails)))) == [mail + b"\n" for mail in mails]


@given(st.lists(st.text("<>&/ pot\r\n").filter(lambda post: "post>" not in post), max_size=4))
def test_blog_posts_survive_any_markup_inside_them(posts):
    assert blogs.posts("".join(f"<date></date><post>{post}</post>" for post in posts)) == posts


def test_the_encoding_is_stated_and_can_be_overruled(tmp_path, capsys):
    (path := tmp_path / "t.csv").write_bytes(as_csv([("Łódź była", "a")]).encode("cp1250"))
    assert read(path, encoding="cp1250") == ([("Łódź była", "a")], {})
    for options, status, message in [
        ([], 0, "read as cp"),
        (["--encoding", "cp1250"], 0, "Łódź"),
        (["--encoding", "utf-8"], 2, "name it with --encoding"),
        (["--encoding", "hex"], 2, "no text encoding `hex`"),
    ]:
        assert main(["inspect", str(path), *options]) == status
        assert message in "".join(capsys.readouterr())
