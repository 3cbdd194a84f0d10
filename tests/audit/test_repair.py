"""`repair` and `export`, of a classifier that a Trainer made."""

import json
import pickle
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from conftest import ODD_LABELS, TINY, entleak, names_found, repair, succeeds

from entleak.auditing.evidence import choice
from entleak.auditing.evidence.confirmation import CHOOSING_SHARE
from entleak.auditing.models import exporting, probing
from entleak.auditing.repairer import repair_study
from entleak.readers import synthetic
from helpers.models import hub, loading, vocabulary
from helpers.models.hardware import choose_machine
from helpers.settings.config import Hardware
from helpers.storage import results
from helpers.storage.manifests import MANIFEST

NAMES = {name for mail in synthetic.corpus(900) for name in mail.names}
WITHOUT_ENTLEAK = """
import json, sys
sys.modules["helpers"] = None
folder, texts = sys.argv[1], json.load(sys.stdin)
from transformers import pipeline
answers = pipeline("text-classification", folder, truncation=True, function_to_apply="none")
logits = [
    [one["score"] for one in sorted(each, key=lambda one: one["label"])]
    for each in answers(texts, top_k=None)
]
print(json.dumps(logits))
"""


@pytest.fixture
def out(mended):
    return mended


@pytest.fixture
def repaired(mended):
    return pickle.loads((mended / "found.pickle").read_bytes())


def exported(setup, out, *options):
    printed = succeeds("export", setup, "--force", *options, cwd=out)
    return out / printed.splitlines()[0].removeprefix("Model: ")


def in_float32(weights, texts):
    base = hub.pretrained(TINY)
    sequences = vocabulary.tokenize(loading.load_tokenizer(base), texts, 64)
    machine = choose_machine(Hardware(precision="float32"))
    return probing.class_logits(loading.load_classifier(base, weights), sequences, machine)


def test_each_candidate_is_judged_and_none_that_fails_is_recommended(repaired, out):
    verdicts = {one["setup"]: one["verdict"] for one in repaired.details["setups"]}
    assert repaired.verdict == verdicts["audited"] == "leak"
    setups = repaired.details["setups"]
    passing = [one["setup"] for one in setups if choice.passes(one["access"]["weights"])]
    [head] = (one for one in repaired.details["setups"] if one["setup"] == "dp_head")
    assert head["findings"]["records"]["grade"] == "certified" != head["findings"]["names"]["grade"]
    measured = results.read_csv(out / "figures/repair/results.csv")
    scores = results.select(measured, "macro_f1").set_index("setup").value
    assert scores.index.isin(["audited", "restored", "dp_head", "scrub"]).sum() == 4
    # DP's noise has no seed, so perhaps none passes. In test_clearing.py one must.
    assert repaired.recommended == (scores[passing].idxmax() if passing else None)
    assert bool(repaired.model) == bool(passing)
    assert not passing or repaired.model == out / repaired.details["recommended"]["folder"]
    assert (out / "figures/repair/tradeoff.png").is_file()


def test_a_candidate_without_a_proof_faces_rmia_even_in_a_quick_repair(repaired, outside):
    faced = {one["setup"] for one in repaired.details["attacks"] if one["name"] == "rmia"}
    assert {"restored", "frozen_embeddings", "scrub"} <= faced
    for epsilon, references in [(None, 0), (1, 0), (8, 2)]:
        study = repair_study("weights", epsilon, [], train=outside / "tickets.csv", quick=True)
        assert study.audit.references == references


def test_a_repair_keeps_the_audits_caps_or_the_users_own(outside):
    def limits(*changes):
        audit = repair_study("weights", None, changes, train=outside / "tickets.csv").audit
        return [audit.records, audit.names, audit.swapped_names]

    several = "setups=[base,full,overfit,scrub,frozen_embeddings]"
    assert limits("setups=[base,full,overfit,scrub,dp_head]") == limits()
    assert limits(several) == limits()
    assert limits(several, "audit.swapped_names=50")[-1] == 50


@pytest.mark.parametrize("quick", [False, True])
def test_choosing_among_candidates_leaves_enough_pairs_to_confirm_one(outside, quick):
    several = ["setups=[base,full,overfit,scrub,frozen_embeddings]"]
    audit = repair_study("weights", None, several, train=outside / "tickets.csv", quick=quick).audit
    # With 225, a clean model's bound on name inference could lie above the margin.
    assert min(audit.records, audit.names, audit.swapped_names) * (1 - CHOOSING_SHARE) >= 300


def test_restoring_the_embeddings_silences_the_attacks_on_them_alone(repaired):
    tests = {(one["setup"], one["name"]): one for one in repaired.details["attacks"]}
    assert tests["audited", "embedding_difference"]["leak"]
    assert not tests.get(("restored", "embedding_difference"), {}).get("leak")
    assert tests["restored", "layer_trace"]["effect"] > 0


@pytest.mark.parametrize(("setup", "stage"), [("restored", "restore"), ("dp_head", "head")])
def test_an_export_gives_the_audited_logits_without_entleak(setup, stage, out):
    [answers] = out.glob(f"runs/{stage}/data-{setup}-*/answers.parquet")
    audited = pd.read_parquet(answers)
    texts = pd.read_parquet(next(out.glob("runs/texts/*/texts.parquet"))).text[audited.row]
    run = subprocess.run(
        [sys.executable, "-c", WITHOUT_ENTLEAK, exported(setup, out)],
        input=json.dumps(list(texts)),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert len(audited) == 300
    reopened, expected = json.loads(run.stdout), np.stack(audited.logits)
    if json.loads((answers.parent / MANIFEST).read_text()).get("precision") == "bfloat16":
        # Those carry bfloat16's rounding, so the close check is with the same weights in float32.
        np.testing.assert_allclose(reopened, expected, atol=0.05)
        expected = in_float32(answers.parent / "weights.safetensors", list(texts))
    np.testing.assert_allclose(reopened, expected, atol=1e-3)


def test_the_card_states_the_guarantee_and_holds_no_name(out, outside):
    card = (exported("dp_head", out) / "README.md").read_text()
    for part in ["ε = 1.37 and δ = 1e-05, for **each row**", "Texts: certified", "Macro-F1"]:
        assert part in card
    assert not any(name in card for name in {*NAMES, *ODD_LABELS.values(), str(outside)})
    assert "None. The audit below" in (exported("scrub", out) / "README.md").read_text()
    assert not names_found(out / "figures", {*NAMES, *ODD_LABELS.values()})


def test_the_scrubbed_texts_lie_beside_the_model_and_are_private(out, outside):
    folder = out / f"{exported('scrub', out, '--texts')}-texts"
    train, held_out = (
        pd.read_json(folder / f"{n}.jsonl", lines=True) for n in ("train", "held_out")
    )
    assert len(train) == 300 and train.text.str.contains(r"\[PERSON\]").mean() > 0.5
    assert sorted(held_out.text) == sorted(pd.read_csv(outside / "held_out.csv").text)
    assert folder.stat().st_mode & 0o077 == 0


def test_an_interrupted_export_leaves_no_model(out):
    shutil.rmtree(folder := exported("frozen_embeddings", out))
    before, real = set((out / "models").iterdir()), exporting.write

    def interrupted(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    with mock.patch.object(exporting, "write", interrupted):
        assert entleak("export", "frozen_embeddings", "--force", cwd=out).returncode == 130
    assert set((out / "models").iterdir()) == before
    assert exported("frozen_embeddings", out) == folder


def test_a_second_run_keeps_the_models_and_clean_spares_them(
    repaired, outside, out, capsys, tmp_path
):
    assert repair(outside, out) == repaired
    assert "03c_private_head" not in capsys.readouterr().out
    exported("dp_head", out)
    copy = shutil.copytree(out, tmp_path / "cleaned")
    shutil.rmtree(copy / "runs/studies")
    kept = [*copy.glob("models/*/*"), *copy.glob("runs/head/*/weights.safetensors")]
    succeeds("clean", "--yes", cwd=copy)
    assert all(path.exists() for path in kept) and not list(copy.glob("runs/finetune/*/*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--epsilon", "0.01"], "cannot be met"),
        (["--epsilon", "-1"], "above 0"),
        (["--person", "author"], "no column `author`"),
        (["--person", "label"], "persons, and there are"),
        (["--model", "my-model", "--base", TINY], "--control is needed"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(options, message, outside, tmp_path):
    run = entleak(
        "repair", "--train", "tickets.csv", "--quick", "--out", tmp_path, *options, cwd=outside
    )
    [line] = run.stderr.splitlines()
    assert run.returncode == 2 and message in line and not (tmp_path / "runs").exists()


def test_a_repair_reuses_the_audit_of_the_same_inputs(outside, mended, tmp_path):
    inputs = ["--train=tickets.csv", "--control=held_out.csv", "--model=my-model", "--quick"]
    inputs.append("--set=audit.references=2")  # As the repair's candidates without a proof have.
    out = shutil.copytree(mended, tmp_path / "out")
    before = {
        path
        for stage in ("remedy", "checkpoint", "weights", "probe")
        for path in out.glob(f"runs/{stage}/*/")
    }
    succeeds("audit", *inputs, "--base", TINY, "--out", out, cwd=outside)
    assert before == {path for folder in before for path in folder.parent.glob("*/")}


@pytest.mark.slow
def test_copies_are_trained_on_once_and_near_copies_are_not_certified(outside, tmp_path):
    table = pd.read_csv(outside / "tickets.csv")
    letters = [f"{table.text[2]} Case {number}." for number in range(70)]
    more = [table.loc[[1] * 70], table.loc[[2] * 70].assign(text=letters)]
    pd.concat([table.drop(2), *more]).to_csv(tmp_path / "t.csv", index=False)
    changes = ["setups=[base,dp_head]", f"tuning.dp_head.encoder={TINY}", "audit.swapped_names=10"]
    options = ["--control", outside / "held_out.csv", *(f"--set={one}" for one in changes)]
    run = entleak("repair", "--train", "t.csv", "--quick", *options, cwd=tmp_path)
    assert run.returncode == 3, run.stderr
    assert len(pd.read_parquet(next(tmp_path.glob("runs/head/*/trained.parquet")))) == 369
    verdict = json.loads((tmp_path / "figures/repair/verdict.json").read_text())
    [head] = (one for one in verdict["setups"] if one["setup"] == "dp_head")
    assert head["proof"]["effect"] < 0.2 and head["findings"]["records"]["grade"] != "certified"
    page = (tmp_path / "figures/repair/report.html").read_text().partition('class="page"')[0]
    assert "70 of the 369 rows" in page


def test_a_class_of_one_row_is_pointed_out(outside, tmp_path):
    table = pd.read_csv(outside / "tickets.csv")
    table.loc[0, "label"] = "rare"
    table.to_csv(tmp_path / "t.csv", index=False)
    printed = succeeds("repair", "--train", "t.csv", "--quick", "--dry-run", cwd=tmp_path)
    assert "1 of the classes have one row" in printed


@pytest.mark.parametrize(("setup", "reason"), [("full", "is `leak`"), ("dp", "a known seed")])
def test_a_model_that_did_not_pass_is_exported_only_by_force(setup, reason, smoke_copy):
    run = entleak("export", setup, "--texts", cwd=smoke_copy)
    assert run.returncode == 2 and reason in run.stderr and "--force" in run.stderr
    shutil.rmtree(smoke_copy / "runs/verdict")  # The copy in figures/ is now out of date.
    assert "has not been audited" in entleak("export", "partial", cwd=smoke_copy).stderr
    assert not (smoke_copy / "models").exists()


def test_a_seeded_dp_model_is_exported_with_no_guarantee(smoke_copy):
    card = (exported("dp", smoke_copy) / "README.md").read_text()
    assert "came from a known seed" in card
    assert "no model `overfit`" in entleak("export", "overfit", cwd=smoke_copy).stderr
