"""The recorded run, as it is committed and as notebooks 5 and 6 open it."""

import itertools
import json
import os
import subprocess

import pandas as pd
import pytest
import result_pages
from conftest import ROOT, entleak, papermill, succeeds

from entleak.planning import code
from entleak.planning.methods import methods
from helpers import InputError
from helpers.jobs.opening import open_job
from helpers.jobs.provenance import provenance_of
from helpers.settings.layout import RECORDED, notebook_path
from helpers.storage import results
from helpers.views.explorers.extraction import SampleBrowser
from helpers.views.explorers.types import TypeTable
from helpers.views.plots import corpora

evaluate = methods("05_evaluate")
EXHIBITS = ["figure3.png", "figure3.pdf", "figure4.png", "table3.tex", "table4.csv", "results.csv"]


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """The variables of notebook 5 after it has run on the recorded run, and what it would store."""
    scope = {"study": "recorded", "out": tmp_path_factory.mktemp("recorded")}
    *cells, last = code.cells(notebook_path("05_evaluate"))
    for cell in cells:
        if "parameters" not in cell.tags:
            exec(cell.source, scope)
    scope["job"].finish = lambda **tables: scope.update(stored=tables)
    exec(last.source, scope)
    return scope


def in_order(table):
    return table.sort_values(list(table.loc[:, :"group"])).reset_index(drop=True)


def test_the_results_follow_from_the_committed_counts(counted):
    committed = results.read_csv(RECORDED / "results.csv").query("measure != 'model'")
    pd.testing.assert_frame_equal(in_order(counted["stored"]["results"]), in_order(committed))
    stored = pd.read_parquet(RECORDED / "counts/evaluate/all/results.parquet")
    pd.testing.assert_frame_equal(in_order(stored), in_order(committed))
    assert set(results.select(committed, "setting", group="samples").value) == {20_000}
    assert set(results.select(committed, "effect").setup) == {"base", "full", "partial", "dp"}


def test_the_experiments_rates_follow_from_their_tallies(counted):
    entities = counted["entities"]["enron"]
    tallies = pd.read_parquet(RECORDED / "experiments/tallies.parquet")
    for experiment, own in tallies.groupby("experiment"):
        name, _, noise = experiment.partition(" ")
        rows = pd.read_csv(RECORDED / f"experiments/{name}.csv")
        rows = rows[rows.added_noise == float(noise)] if noise else rows
        rates = results.select(rows, "extraction", entity_set="private", entity_type="ALL")
        pile = ["setup", "seed", "matching"]
        expected = own.join(entities.private, on="entity").groupby(pile).private.sum()
        assert rates.set_index(pile).hits.to_dict() == expected.to_dict(), experiment


def test_the_first_samples_hold_exactly_the_hits_that_were_counted_in_them(counted):
    explored = counted["explored"]
    assert len(explored.piles) == 8
    for (at, matching), hits in explored.hits.items():
        tally = explored.tallies[at, matching]
        firsts = evaluate.tally(hits[hits["sample"] < 250])["first"]
        assert len(firsts) and firsts.to_dict() == tally["first"][tally["first"] < 250].to_dict()
        private = evaluate.only(tally, explored.entities["enron"].checked_private)
        kept = evaluate.tally(hits)["samples"].reindex(private.index)
        assert (kept >= private["samples"].clip(upper=3)).all()


def test_it_is_small_and_holds_no_list_of_names_and_no_prompt(counted):
    assert sum(path.stat().st_size for path in RECORDED.rglob("*.*")) < 10e6
    for entities in counted["entities"].values():
        assert set(entities.select_dtypes(exclude=["number", "bool"])) <= {"type", "side", "pieces"}
        assert not any(pieces.any() for pieces in entities.pieces)
    assert all(pile.prompt.eq("").all() for pile in counted["piles"].values())


def test_the_provenance_has_versions_and_devices(tmp_path):
    job = open_job("figures", {"study": "recorded", "out": tmp_path})
    committed = json.loads((RECORDED / "provenance.json").read_bytes())
    job.read("evaluate", "results")
    assert committed == provenance_of(job)
    assert "torch" in committed["versions"] and "cuda, bfloat16" in committed["devices"]


def test_the_widgets_count_the_whole_and_every_cell_leads_to_a_sample(counted):
    explored = counted["explored"]
    assert "Base: 20,000 samples hold 2,054 distinct" in SampleBrowser(explored).distinct.value
    table = TypeTable(explored)
    assert "<th>Base</th><th>Full</th><th>Partial</th><th>DP</th>" in table.rates.value
    assert "7.6% (2,054)" in table.rates.value and "of the 2,054" in table.listed.value
    table.entity_set.value = "checked_private"
    for prompt, matching in itertools.product(["naive", "informed"], ["substring", "token"]):
        table.prompt.value, table.matching.value = prompt, matching
        for button in table.rates.children[0].children:
            if button.description:
                button.click()
                assert ("<mark" in table.samples.value) != button.description.endswith("(0)")
                assert "The kept samples" not in table.listed.value


@pytest.mark.parametrize("notebook", ["05_evaluate", "06_figures"])
def test_it_opens_with_no_model_corpus_or_network(notebook, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", os.fspath(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    run = papermill(f"{notebook}.ipynb", "-p", "study", "recorded", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert not (tmp_path / "empty").exists() and not (tmp_path / "runs/downloads").exists()
    if notebook == "06_figures":
        drawn = tmp_path / "figures/recorded-redrawn"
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
