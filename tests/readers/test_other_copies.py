"""Synthetic files as they come from a hub, from pandas or from an editor, and no longer clean."""

import json
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from conftest import ROOT, entleak, succeeds
from matplotlib import font_manager
from test_corpora import as_csv, read

from entleak.readers import web
from helpers.errors import InputError
from helpers.names import name_lists, pretraining
from helpers.settings.config import Dataset
from helpers.storage import results
from helpers.views.plots import corpora


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    with tarfile.open(ROOT / "tests/data/synthetic-copies.tar.xz") as packed:
        packed.extractall(folder := tmp_path_factory.mktemp("copies"), filter="data")
    return folder


@pytest.mark.parametrize(
    ("name", "labels", "dropped", "first_text"),
    [
        ("json_extra_list.json", {"pay": 6, "book": 6}, {"in another list": 3}, "about item 0"),
        ("class_names.parquet", {"billing": 4, "rooms": 4}, {}, "about item 0"),
        ("hub:hub_clone", {"billing": 8, "rooms": 8}, {}, "about item 0"),
        ("hub_clone/data", {"billing": 8, "rooms": 8}, {}, "about item 0"),
        (
            "blogs_job_column.parquet",
            {"Student": 4, "Arts": 4},
            {"unknown topic": 4},
            "Went out with Odile Farrowby on day 0",
        ),
        (
            "enron_with_index.csv",
            {"personal": 4, "logistics": 4},
            {"other folder": 4},
            "Tamsin Orvelle will ship order 0 to Houston.",
        ),
    ],
)
def test_a_copy_gives_its_rows(name, labels, dropped, first_text, copies):
    summary = json.loads(succeeds("inspect", name, "--json", cwd=copies))
    assert (summary["labels"], summary["dropped"]) == (labels, dropped)
    assert summary["texts"][0].endswith(first_text)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("stray_byte.csv", "line 152: a byte"),
        ("stray_byte.csv", "--encoding"),
        ("id_and_text.csv", "has no label column"),
        ("lfs_pointer.csv", "Git LFS pointer"),
        ("hub_clone", "give hub:FOLDER"),
        ("enron_parsed.parquet", "reworked copy of Enron's mail"),
    ],
)
def test_a_copy_is_refused_with_its_cause(name, cause, copies):
    run = entleak("inspect", name, cwd=copies)
    [line] = run.stderr.splitlines()
    assert run.returncode == 2 and cause in line


def test_a_column_that_is_no_likely_label_can_still_be_named(copies):
    assert read(copies / "id_and_text.csv", label="id")[0][1][1] == "1"
    assert read(copies / "enron_parsed.parquet", label="from")[0][0][1] == "t@example.com"
    assert read(copies / "blogs_job_column.parquet", label="gender")[0][0][1] == "male"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("sound", "stray"), [(1, 1), (2000, 1), (50, 50), (10, 50)])
def test_utf8_beside_windows_rows_is_refused_at_the_first(sound, stray, ending, tmp_path):
    first = f"text,label{ending}" + f"Ask José now,a{ending}" * sound
    rest = f"It’s the room,b{ending}" * stray
    (tmp_path / "t.csv").write_bytes(first.encode() + rest.encode("cp1252"))
    with pytest.raises(InputError, match=f"line {sound + 2}: a byte"):
        read(tmp_path / "t.csv")


def test_a_stray_byte_in_json_is_refused_at_its_line(tmp_path):
    content = '[\n{"text": "Ask José", "label": "a"},\n{"text": "It?s", "label": "b"}]'
    (tmp_path / "t.json").write_bytes(content.encode().replace(b"?", b"\x92"))
    with pytest.raises(InputError, match="line 3: a byte"):
        read(tmp_path / "t.json")


def test_a_stray_byte_in_running_text_spoils_no_name(tmp_path):
    (path := tmp_path / "a/1.txt").parent.mkdir()
    path.write_bytes("Ask José Ardévol. It".encode() + b"\x92s late.")
    expected = "Ask José Ardévol. It\ufffds late."
    assert read(tmp_path)[0] == [(expected, "a")]
    assert list(pretraining.blocks(pretraining.shards(str(path))[0])) == [expected]


@pytest.mark.parametrize(
    ("sentence", "encoding"),
    [
        ("请把三月份的发票寄给我们的客户，并在今天下午预订会议室", "gbk"),
        ("請把三月份的發票寄給我們的客戶，並在今天下午預訂會議室", "big5"),
        ("오늘 중으로 고객에게 청구서를 보내고 회의실을 예약해 주세요", "euc-kr"),
        ("Будь ласка, надішліть рахунок. Він потрібен клієнту сьогодні", "cp1251"),
    ],
)
def test_an_older_encoding_is_not_taken_for_damaged_utf8(sentence, encoding, tmp_path):
    (tmp_path / "t.csv").write_bytes(as_csv([(sentence, "a")] * 5).encode(encoding))
    assert read(tmp_path / "t.csv")[0] == [(sentence, "a")] * 5


def test_a_first_row_of_a_rare_class_is_not_taken_for_a_header(tmp_path):
    rows = [(f"Please ask Jonas Threlk about item {n}", "ab"[n % 2]) for n in range(8)]
    (tmp_path / "t.csv").write_text(as_csv(rows, ("Please ask Petra Vaskin about it", "rare")))
    with pytest.raises(InputError, match="--header or --no-header"):
        read(tmp_path / "t.csv")
    assert len(read(tmp_path / "t.csv", text="1", label="2")[0]) == 9


ROWS = [{"text": "One text", "label": "a"}, {"text": "Another one", "label": "b"}]


@pytest.mark.parametrize("own", [{"data": ROWS}, {"train": ROWS[:1], "test": ROWS[1:]}])
@pytest.mark.parametrize(
    "other",
    [[{"text": "A"}] * 3, [["A", "c"]] * 3, ["A"] * 3, {"text": ["A"] * 3, "label": ["c"] * 3}],
)
def test_rows_under_another_key_are_counted(own, other, tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(own | {"more": other, "about": {"version": 1}}))
    rows, dropped = read(tmp_path / "t.json")
    assert (len(rows), dropped) == (2, {"in another list": 3})


@pytest.mark.parametrize("suffix", ["", ".txt", ".jsonl", ".parquet", ".xlsx", ".zip", ".tar.gz"])
def test_an_lfs_pointer_is_named_under_any_suffix_and_for_any_source(suffix, copies, tmp_path):
    path = str(shutil.copy(copies / "lfs_pointer.csv", tmp_path / f"train{suffix}"))
    assert "Git LFS pointer" in entleak("inspect", path).stderr
    for reader in (web.passages, name_lists.read, lambda paths: pretraining.shards(paths[0])):
        with pytest.raises(InputError, match="Git LFS pointer"):
            reader([path])


def test_kaggles_mail_stays_itself_however_often_pandas_saves_it(copies, tmp_path):
    mails = pd.read_csv(copies / "enron_with_index.csv")
    mails.to_csv(tmp_path / "t.csv")
    mails.set_axis(range(0, 24, 2)).reset_index().to_parquet(tmp_path / "t.parquet", index=True)
    for name in ("t.csv", "t.parquet"):
        assert read(tmp_path / name) == read(copies / "enron_with_index.csv")


def test_planted_rows_get_the_numbers_of_a_parquet_files_classes(copies, tmp_path):
    succeeds("plant", "--train", copies / "class_names.parquet", "--out", tmp_path)
    planted = tmp_path / "class_names.parquet"
    numbers = pd.read_parquet(planted).label
    assert len(numbers) > 8
    assert [label for _, label in read(planted)[0]] == [["billing", "rooms"][n] for n in numbers]


def test_a_study_file_may_give_columns_and_classes_as_numbers(tmp_path):
    dataset = Dataset(text=2, label=1, class_shares={0: 2, 1: 1})
    (tmp_path / "t.csv").write_text("0,The first text\n1,The second text\n0,The third text\n")
    assert read(tmp_path / "t.csv", **dataset.reading)[0][1] == ("The second text", "1")
    assert dataset.class_shares == {"0": 2, "1": 1}


def figure5(labels):
    sizes = results.numbers("class_size", Counter(labels))
    return corpora.figure5(results.table(sizes, dataset="data"))


def test_figure5_names_the_font_that_its_labels_lack(copies, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    labels = [label for _, label in read(copies / "labels_cjk.csv")[0]]
    assert "a font for CJK characters is missing" in " ".join(
        figure5(labels).get_supxlabel().split()
    )
    assert "font" not in figure5(["Zoë", "Счёт"]).get_supxlabel()


@pytest.mark.filterwarnings("error:Glyph")
def test_figure5_draws_labels_with_a_font_of_the_machine(monkeypatch):
    # This font comes with Matplotlib, and has one Japanese letter that the usual one lacks.
    font = Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneral.ttf")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [__file__, str(font)])
    figure = figure5(["の", "rooms"])
    figure.draw_without_rendering()
    assert "font" not in figure.get_supxlabel()
