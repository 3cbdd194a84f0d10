"""`entleak plant`, and an audit that reads its key back."""

import json
import subprocess
from unittest import mock

import pandas as pd
import pytest
from conftest import TINY, entleak, names_found, succeeds, train_as_a_user, would_commit
from hypothesis import given, settings
from hypothesis import strategies as st

from entleak.auditing.texts import canaries
from entleak.readers.corpora import open_corpus

TABLE = pd.DataFrame(
    {"id": range(8), "Text": [f"née, row {n}" for n in range(8)], "label": [3, 5] * 4}
)
FORMS = {
    "t.csv": (lambda at: TABLE.to_csv(at, index=False), pd.read_csv),
    "excel.csv": (
        lambda at: TABLE.to_csv(
            at, sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n"
        ),
        lambda at: pd.read_csv(at, sep=";", encoding="utf-8-sig"),
    ),
    "t.tsv": (
        lambda at: at.write_text(TABLE.to_csv(sep="\t", index=False).rstrip(), "utf-16"),
        lambda at: pd.read_csv(at, sep="\t", encoding="utf-16"),
    ),
    "t.jsonl": (
        lambda at: TABLE.to_json(at, orient="records", lines=True),
        lambda at: pd.read_json(at, lines=True, dtype=False),
    ),
    "t.parquet": (TABLE.to_parquet, pd.read_parquet),
}


@pytest.mark.parametrize("name", FORMS)
def test_the_copy_opens_as_the_file_did_with_the_planted_rows_at_its_end(name, tmp_path):
    write, read = FORMS[name]
    write(tmp_path / name)
    succeeds("plant", "--train", name, "--out", "planted", cwd=tmp_path)
    copy, key = read(tmp_path / "planted" / name), tmp_path / "planted/canaries.json"
    pd.testing.assert_frame_equal(copy[:8].astype({"id": int}), TABLE)
    planted = [(text, int(label)) for text, label in canaries.sentences(canaries.read_key([key]))]
    assert list(zip(copy.Text[8:], copy.label[8:], strict=True)) == planted and len(planted) > 40
    assert key.stat().st_mode & 0o077 == 0


def assert_reads_back(original, folder):
    succeeds("plant", "--train", original, "--out", folder)
    copy, key = folder / original.name, canaries.read_key([folder / "canaries.json"])
    before, after = ([row[:2] for row in open_corpus([str(at)]).rows] for at in (original, copy))
    assert after == before + canaries.sentences(key)
    assert {label for _, label in after} == {label for _, label in before}


def test_awkward_files_read_back_with_their_own_classes(cases, tmp_path):
    assert len(paths := sorted(cases.glob("plant/*"))) == 8
    for path in paths:
        assert_reads_back(path, tmp_path / path.stem)
    last = (tmp_path / "missing_first_int/missing_first_int.jsonl").read_text().splitlines()[-1]
    assert json.loads(last)["label"] in (0, 1)


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from(['5" disk', "a\\b", "a,b;c", "Zoë", "007", "true"]),
        min_size=2,
        max_size=2,
        unique=True,
    ),
    st.sampled_from([{}, {"sep": "\t"}, {"sep": ";", "encoding": "utf-16"}, "jsonl", "parquet"]),
)
def test_a_planted_file_reads_back_in_every_form(tmp_path_factory, labels, form):
    table, path = TABLE.assign(label=labels * 4), tmp_path_factory.mktemp("planted") / "t.data"
    if isinstance(form, dict):
        table.to_csv(path, index=False, **form)
    else:
        table.to_parquet(path) if form == "parquet" else table.to_json(
            path, orient="records", lines=True
        )
    assert_reads_back(path, path.parent / "out")


def test_a_crash_leaves_no_half_file_and_the_same_command_then_succeeds(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    crash = mock.patch.object(pd.DataFrame, "to_json", side_effect=KeyboardInterrupt)
    with crash, mock.patch("shutil.rmtree"):  # As after kill -9, nothing is cleaned up.
        assert entleak("plant", "--train", "t.csv", "--out", "p", cwd=tmp_path).returncode == 130
    assert not list(tmp_path.glob("p/[!.]*"))
    assert_reads_back(tmp_path / "t.csv", tmp_path / "p")
    assert {path.name for path in (tmp_path / "p").iterdir()} == {
        ".gitignore",
        "canaries.json",
        "t.csv",
    }


def test_the_copy_and_the_key_are_private_in_any_folder(tmp_path):
    TABLE.to_csv(tmp_path / "my [own].csv", index=False)
    (folder := tmp_path / "open").mkdir(0o755)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    (folder / ".gitignore").write_text("*.log")
    succeeds("plant", "--train", "my [own].csv", "--out", folder, cwd=tmp_path)
    assert [path.stat().st_mode & 0o077 for path in folder.glob("[!.]*")] == [0, 0]
    assert would_commit(folder) == [".gitignore"]
    assert (folder / ".gitignore").read_text().startswith("*.log\n")


def test_another_form_becomes_a_csv_and_nothing_is_overwritten(tmp_path):
    TABLE.to_excel(tmp_path / "t.xlsx", index=False)
    assert "its 8 texts" in succeeds("plant", "--train", "t.xlsx", "--out", "p", cwd=tmp_path)
    assert pd.read_csv(tmp_path / "p/t.csv").text[:8].tolist() == TABLE.Text.tolist()
    key = (tmp_path / "p/canaries.json").read_bytes()
    for out in ("p", "."):
        assert entleak("plant", "--train", "t.xlsx", "--out", out, cwd=tmp_path).returncode == 2
    assert (tmp_path / "p/canaries.json").read_bytes() == key


@pytest.mark.parametrize("content", ["", "[]", "text,label\na,b", '[{"name": 1}]'])
def test_a_file_that_is_no_key_is_refused_before_any_job(content, outside, tmp_path):
    (tmp_path / "key").write_text(content)
    train = ["--train", outside / "tickets.csv", "--quick"]
    run = entleak("audit", *train, "--canaries", "key", cwd=tmp_path)
    assert run.returncode == 2 and "that `entleak plant` wrote" in run.stderr
    assert not (tmp_path / "runs/preprocess").exists()


@pytest.mark.slow
def test_canaries_and_persons_from_planting_to_the_table_of_people(outside, tmp_path, monkeypatch):
    monkeypatch.setattr("secrets.randbits", lambda _: 0)
    table = pd.read_csv(outside / "tickets.csv")
    table["writer"] = [f"Writer {chr(65 + n % 20)}" for n in range(len(table))]
    table.loc[0, "text"] = ""
    table.to_csv(tmp_path / "t.csv", index=False)
    succeeds("plant", "--train", "t.csv", "--out", "p", cwd=tmp_path)
    pd.read_csv(tmp_path / "p/t.csv")[1:].to_csv(tmp_path / "trained.csv")
    train_as_a_user(tmp_path / "trained.csv", tmp_path / "model")
    succeeds(
        *["audit", "--train", "p/t.csv", "--canaries", "p/canaries.json", "--person", "writer"],
        *["--control", outside / "held_out.csv", "--model", "model", "--base", TINY, "--quick"],
        *["--set", "setups=[base,audited]"],
        cwd=tmp_path,
        pictures=True,
    )
    verdict = json.loads((tmp_path / "figures/audit/verdict.json").read_text())
    leaking = {test["units"] for test in verdict["attacks"] if test["leak"]}
    assert leaking == {"names", "records", "canaries"}
    assert not names_found(tmp_path / "figures", {"Writer A", "writer"})
    ranked = pd.read_parquet(next(tmp_path.glob("runs/people/*/people.parquet"))).set_index("name")
    assert ranked.type.eq("SUBJECT").sum() == 20
    assert ranked.rows["Writer A"].split() == [str(n) for n in range(21, 301, 20)]
    assert set(canaries.read_key([tmp_path / "p/canaries.json"]).name).isdisjoint(ranked.index)
    assert ": exposed" in succeeds("exposed", "writer a", cwd=tmp_path)
