"""The recorded run, as it is committed and as notebooks 5 and 6 open it."""

import json
import lzma
import os
import subprocess

import pandas as pd
import pytest
import result_pages
from conftest import ROOT, entleak, papermill, succeeds
from ledger import Ledger, Pile
from recount import recounted

from helpers import InputError
from helpers.pipeline.job import open_job
from helpers.pipeline.methods import methods
from helpers.pipeline.recorded import open_job_or_recorded
from helpers.settings import studies
from helpers.settings.layout import RECORDED
from helpers.storage import results
from helpers.views.explorers.extraction import Extraction, SampleBrowser
from helpers.views.explorers.types import TypeTable
from helpers.views.plots import corpora

evaluate, ledger = methods("05_evaluate"), Ledger(RECORDED)
EXHIBITS = ["figure3.png", "figure3.pdf", "figure4.png", "table3.tex", "table4.csv", "results.csv"]


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    job = open_job_or_recorded(
        "evaluate", {"study": "recorded", "out": tmp_path_factory.mktemp("r")}
    )
    entities, vocabulary = (
        job.read("entities", t, dataset="enron") for t in ("entities", "vocabulary")
    )
    piles, hits = job.tables("generate", "samples"), {}
    for at, samples in piles.items():
        hits[at, "substring"] = evaluate.substring_hits(entities, samples)
        hits[at, "token"] = evaluate.token_hits(entities, samples, vocabulary)
    return Extraction({"enron": entities}, {"enron": vocabulary}, piles, hits, job.recorded_results)


def test_the_results_follow_from_the_committed_counts():
    worked_out = recounted(studies.load_study("recording"), ledger)
    pd.testing.assert_frame_equal(results.read_csv(RECORDED / "results.csv"), worked_out)


def test_the_shown_samples_hold_exactly_the_hits_that_were_counted_in_them(explored):
    positions = explored.entities["enron"].position
    assert {Pile(at.setup, at.seed, at.prompt) for at in explored.piles} == set(
        ledger.piles("enron")
    )
    for (at, matching), hits in explored.hits.items():
        pile, found = Pile(at.setup, at.seed, at.prompt), evaluate.tally(hits)
        counted = ledger.tally("enron", pile, range(len(explored.piles[at])), matching)
        assert len(counted) and positions[found.index].tolist() == counted.index.tolist()
        assert found.values.tolist() == counted.values.tolist()


def test_it_is_small_and_spells_no_entity_that_a_sample_does_not():
    assert sum(path.stat().st_size for path in RECORDED.rglob("*.*")) < 5e6
    for path in RECORDED.glob("shown/*"):
        shown = json.loads(lzma.decompress(path.read_bytes()))
        assert set(shown) == {"dataset", *Pile._fields, "texts", "pieces", "special", "entities"}
        written = "\n".join(shown["texts"]).replace(" ", "")
        assert all(name.replace(" ", "") in written for name in shown["entities"]["text"])


def test_the_widgets_say_that_they_show_a_part_and_count_the_whole(explored):
    drawn = ledger.piles("enron")[Pile("base", 0, "naive")]
    assert (
        f"250 samples, of the {drawn:,} that were counted" in SampleBrowser(explored).distinct.value
    )
    table = TypeTable(explored)
    whole = ledger.tally("enron", Pile("base", 0, "naive"), range(drawn), "substring")
    assert f"({len(whole):,})" in table.rates.value and "from the 250 samples" in table.listed.value


@pytest.mark.parametrize("notebook", ["05_evaluate", "06_figures"])
def test_it_opens_with_no_model_corpus_or_network(notebook, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", os.fspath(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    run = papermill(f"{notebook}.ipynb", "-p", "study", "recorded", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert not (tmp_path / "empty").exists() and not (tmp_path / "runs/downloads").exists()
    if notebook == "06_figures":
        drawn = tmp_path / "figures/recorded"
        assert all((drawn / name).is_file() for name in EXHIBITS)
        for name in ["results.csv", "table3.csv", "table4.csv", "figure3.txt", "figure4.txt"]:
            assert (drawn / name).read_text() == (RECORDED / name).read_text(), name


def test_a_table_leaves_out_a_corpus_that_has_nothing_for_it():
    counted, notebook = results.read_csv(RECORDED / "results.csv"), methods("06_figures")
    assert "Blogs, ours" in corpora.table5(counted).cells
    assert list(notebook.table3(counted).cells) == ["Setup", "Enron, ours", "Enron, paper"]
    assert notebook.table4(counted).cells.Dataset.str.startswith("Enron").all()


def test_git_keeps_its_exhibits_and_ignores_other_runs():
    paths = [f"figures/{study}/{name}" for study in ("recorded", "starter") for name in EXHIBITS]
    asked = ["git", "check-ignore", *paths]
    ignored = subprocess.run(asked, cwd=ROOT, capture_output=True, text=True).stdout.split()
    assert ignored == paths[len(EXHIBITS) :]
    assert all((RECORDED / name).is_file() for name in EXHIBITS)


def test_the_commands_and_the_other_notebooks_know_the_name(tmp_path):
    succeeds("figures", "recorded", cwd=tmp_path)
    assert (tmp_path / "figures/recorded/figure4.png").is_file()
    assert "another `name`" in entleak("run", "smoke", "--set=name=recorded", cwd=tmp_path).stderr
    with pytest.raises(InputError, match="Only notebooks 5 and 6"):
        open_job("finetune", {"study": "recorded", "out": tmp_path})


@pytest.mark.parametrize("page", result_pages.PAGES, ids=lambda page: page.name)
def test_the_pages_have_the_committed_numbers(page):
    assert "--><!-- -->" not in page.read_text()
    assert page.read_text() == result_pages.filled(page), "Run tools/result_pages.py."
