"""The experiment on when names come out: its recorded counts, its claims and a rerun."""

import json
import os

import pytest
from conftest import TINY, papermill
from small_decoders import decoder
from warm import warm_kernel

from entleak.planning import code
from entleak.planning.methods import methods
from helpers.settings import layout, studies
from helpers.settings.recipes import recipe
from helpers.storage.results import read_csv, select

KEPT = layout.RECORDED / "experiments"
DECODER, RUN = "distilbert/distilgpt2", ["setup", "model", "temperature"]
FIGURES = ["frequency", "epochs", "noise", "overview"]


def counts(name, folder=KEPT):
    return read_csv(folder / f"{name}.csv")


@pytest.mark.slow
def test_it_draws_the_committed_figures_with_no_model_corpus_or_network(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", os.fspath(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    run = papermill("beyond/06b_when.ipynb", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert not (tmp_path / "empty").exists() and not (tmp_path / "runs").exists()
    drawn = tmp_path / "figures/recorded/experiments"
    assert (tmp_path / "out.ipynb").read_text().count('"image/png"') == len(FIGURES)
    for name in FIGURES:
        assert (drawn / f"{name}.txt").read_text() == (KEPT / f"{name}.txt").read_text()


def test_the_counts_bear_out_what_it_says_of_the_objective():
    rows = select(counts("when"), "extraction_by_side").query("epochs == 10")
    for (setup, *_), own in rows.query("entity_set == 'all'").groupby(RUN):
        trained, held_out = (own[own.group == side].squeeze() for side in ("trained", "held_out"))
        assert (trained.low > held_out.high) == (setup == "language")
    written = rows.query("entity_set == 'planted' and hits > 0")
    assert written[[*RUN, "group"]].values.tolist() == [
        ["language", DECODER, temperature, "trained"] for temperature in (2, 1)
    ]
    assert select(counts("exact"), "extraction_by_side", entity_set="planted").hits.sum() == 0
    tokens = select(counts("when"), "generated_tokens").value
    assert tokens.max() < 1.02 * tokens.min()


def test_the_counts_bear_out_what_it_says_of_noise():
    written = methods("06b_when").noise_and_training(counts("noise"))
    assert set(written.samples) == {2000}
    hits = written.groupby("name").hits.agg(list)
    for level in (0.026, 0.044):
        draws = hits[f"Base + noise of {level}"]
        assert len(draws) == 5 and max(draws) < min(hits["Base"]) / 4
        assert sum(draws) / 5 < sum(hits["DP"]) / 3
    assert round(max(hits["DP"]) / min(hits["DP"])) == 3
    assert max(hits["DP"]) < min(hits["DP, tuned"]) < max(hits["DP, tuned"]) < min(hits["Base"])


def test_the_counts_bear_out_what_the_pages_say_of_the_attacks():
    recipes = counts("dp_recipes")
    picked = methods("06b_when").best_attack(recipes)
    assert picked.value.idxmax() == "full" and picked.low["dp_tuned"] > picked.high["dp"]
    leaking = set(select(recipes, "leak", value=1).setup)
    assert {"full", "partial", "dp_tuned"} <= leaking and not {"base", "dp"} & leaking


def test_dp_tuned_is_the_best_of_the_tries():
    tried = select(counts("dp_search"), "validation_accuracy")
    best = dict(pair.split("=") for pair in tried.group[tried.value.idxmax()].split(","))
    tuned = recipe(studies.load_study("dp_recipes"), "enron", "dp_tuned")
    assert {key: float(value) for key, value in best.items()} == tuned.model_dump(include=set(best))


@pytest.mark.slow
def test_a_rerun_makes_every_count_again_and_trains_each_model_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decoder("gpt2", tmp_path / "small-decoder")
    (tmp_path / "listed.json").write_text(json.dumps({"GPE": ["London", "Houston"]}))
    given = {
        "rerun": True,
        "encoder": TINY,
        "decoder": "small-decoder",
        "sources": ["enron=embedded", "prompts=embedded"],
        "lists": ["entities=listed.json", "private_entities=listed.json"],
        "changes": ["datasets.enron.max_rows=80", "generation.samples=2", "seeds=[0]"],
    }
    scope = {}
    with warm_kernel():
        for cell in code.cells(layout.notebook_path("06b_when")):
            exec(cell.source, scope)
            scope |= given
    made = tmp_path / "figures/experiments"
    for name in ("when", "exact", "noise"):
        assert list(counts(name, made)) == list(counts(name))
    runs = ["epochs", "temperature", "setup"]
    assert counts("when", made).value_counts(runs).equals(counts("when").value_counts(runs))
    assert all((made / f"{name}.png").is_file() for name in FIGURES)
    # Two models for three lengths of training: no temperature or sampler trains one again.
    assert len(list(tmp_path.glob("runs/language/*/"))) == 6
    assert not (tmp_path / "figures/recorded").exists()
