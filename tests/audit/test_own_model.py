"""`entleak audit` of a classifier that a Trainer made, through real kernels."""

import hashlib
import json
import os
import pickle
import shutil
import subprocess

import pandas as pd
import pytest
import transformers
from conftest import ODD_LABELS, ODD_NAMES, TINY, command, entleak, names_found

from entleak.auditing.views.people_explorer import PeopleExplorer
from entleak.readers import synthetic
from helpers.storage import results

MODEL = ["--model", "my-model", "--base", TINY, "--quick"]
NAMES = {name for mail in synthetic.corpus(900) for name in mail.names}


def test_its_own_training_file_gives_a_leak(seen, outside):
    out, printed = seen, (seen / "printed.txt").read_text()
    verdict = json.loads((out / "figures/audit/verdict.json").read_text())
    assert (verdict["setup"], verdict["verdict"]) == ("audited", "leak")
    assert list(verdict["access"]) == ["weights", "probabilities", "labels"]
    assert "embedding_difference" in {test["name"] for test in verdict["attacks"] if test["leak"]}
    measured = results.read_csv(out / "figures/audit/results.csv")
    assert (
        results.select(measured, "accuracy").value.item() > 0.8
    )  # Its labels are in reverse order.
    moved = results.select(measured, "moved_pieces", setup="audited").set_index("group").value
    assert moved.to_dict() == {"in_training": 1, "other": 0}
    page = (out / "figures/audit/report.html").read_text()
    for file in ("tickets.csv", "my-model/checkpoint-152/model.safetensors"):
        assert hashlib.sha256((outside / file).read_bytes()).hexdigest() in page
    assert "column `text` (guessed)" in printed and "cut to 64 tokens" in printed


def test_no_name_sentence_or_path_leaves_runs(seen, outside):
    out, printed = seen, (seen / "printed.txt").read_text()
    private = {*NAMES, *ODD_NAMES, *ODD_LABELS.values(), *pd.read_csv(outside / "tickets.csv").text}
    assert not names_found(out / "figures", {*private, str(outside), str(out)})
    assert not any(name in printed for name in private)
    assert names_found(out / "runs/people", NAMES)
    assert names_found(out / "figures", {"Audited model"})


def test_markup_and_formulas_stay_text(seen):
    out = seen
    page = (out / "figures/audit/report.html").read_text()
    assert not any(mark in page for mark in ("<script", "<img", "<link", "src=", "href="))
    [key] = out.glob("runs/evaluate/*/labels.csv")
    assert ",'=SUM(A1),class " in key.read_text() and str(key) in (out / "printed.txt").read_text()
    [table] = out.glob("runs/people/*/people.csv")
    assert ",'=HYPERLINK(Yolk)," in table.read_text()
    explorer = PeopleExplorer(pd.read_parquet(table.with_suffix(".parquet")))
    explorer.search.value = "onerror"
    assert "&lt;img src=x" in explorer.view.value and "<img" not in explorer.view.value


def test_one_name_can_be_asked_about(seen):
    out = seen
    ranked = pd.read_parquet(next(out.glob("runs/people/*/people.parquet")))
    top = ranked.iloc[0]
    assert (
        top.status == "exposed"
        and top.own_pieces > 0
        and top["name"] in NAMES | {*ODD_NAMES, "Zorva Quelt"}
    )
    answer = entleak("exposed", " ".join(top["name"].upper().split()[::-1]), cwd=out).stdout
    assert top["name"] in answer and ": exposed\n" in answer
    unread, pipe = os.pipe()
    os.close(unread)
    cut = subprocess.run(
        command("exposed", top["name"]), cwd=out, stdout=pipe, stderr=subprocess.PIPE
    )
    os.close(pipe)
    assert not cut.stderr
    assert "the tagger missed it" in entleak("exposed", "No Such Person", cwd=out).stdout


@pytest.fixture
def found(unseen):
    return pickle.loads((unseen / "found.pickle").read_bytes())


def test_two_files_that_it_never_saw_give_no_leak(found):
    leaking = {(test["setup"], test["name"]) for test in found.details["attacks"] if test["leak"]}
    assert found.verdict != "leak" and {setup for setup, _ in leaking} == {"overfit"}
    assert {("overfit", "record_membership"), ("overfit", "embedding_difference")} <= leaking
    assert (
        set(found.people().status) <= {"no evidence", "not tested", "not read"}
        and len(found.people()) > 100
    )


@pytest.mark.slow
def test_controls_that_were_trained_on_get_a_warning(outside, tmp_path):
    trained, fresh = (pd.read_csv(outside / f"{name}.csv") for name in ("tickets", "held_out"))
    pd.concat([trained[:40], fresh[:20]]).to_csv(mixed := tmp_path / "mixed.csv", index=False)
    few = ["--set", "setups=[base,audited]", "--out", tmp_path]
    run = entleak("audit", "--train", "tickets.csv", "--control", mixed, *MODEL, *few, cwd=outside)
    assert run.returncode == 0, run.stderr
    assert "Half or more of the control texts are in the training texts" in run.stdout


@pytest.mark.slow
def test_without_controls_it_says_what_it_can_measure(outside, tmp_path):
    run = entleak(
        "audit",
        "--train",
        "tickets.csv",
        *MODEL,
        "--out",
        tmp_path,
        "--fail-on-leak",
        "--show-labels",
        cwd=outside,
        pictures=True,
    )
    assert run.returncode == 4 and "We cannot tell memory" in run.stdout, run.stderr
    assert (
        json.loads((tmp_path / "figures/audit/verdict.json").read_text())["cause"] == "no_controls"
    )
    assert ",'=SUM(A1)," in (tmp_path / "figures/audit/results.csv").read_text()
    assert not names_found(tmp_path / "figures", {"0 samples", "of 0 tokens"})
    assert "the weights list the vocabulary" in (tmp_path / "figures/audit/report.html").read_text()


@pytest.mark.parametrize(
    ("fault", "message"), [("base", "not fine-tuned from"), ("labels", "in another order")]
)
def test_a_wrong_base_or_wrong_labels_stop_the_audit_early(fault, message, outside, tiny, tmp_path):
    table, base = pd.read_csv(outside / "tickets.csv"), TINY
    if fault == "base":
        base = shutil.copytree(tiny.weights, tmp_path / "stranger")
        config = transformers.AutoConfig.from_pretrained(base)
        transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(base)
    else:
        labels = sorted(set(table.label))
        table["label"] = table.label.map(dict(zip(labels, labels[::-1], strict=True)))
    table.to_csv(tmp_path / "t.csv", index=False)
    run = entleak(
        "audit", "--train", "t.csv", "--model", outside / "my-model", "--base", base, cwd=tmp_path
    )
    [line] = run.stderr.splitlines()
    assert run.returncode == 2 and message in line
    assert not (tmp_path / "runs/entities").exists() and not (tmp_path / "figures").exists()
