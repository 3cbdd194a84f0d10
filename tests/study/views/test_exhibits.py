"""What the paper's exhibits put side by side, and what their captions say."""

import re
import shutil

import pandas as pd
import pytest
from conftest import ROOT, succeeds

from entleak.cli import sweep_figure
from entleak.planning.methods import methods
from helpers.models import held_out
from helpers.storage import results
from helpers.views import comparing, exhibits
from helpers.views.plots import captions
from helpers.views.plots.paper import recorded

figures = methods("06_figures")
BY_SEED = "It depends on the seed for"
OVERALL = {"matching": "substring", "entity_type": "ALL"}


@pytest.fixture(scope="module")
def counted():
    return recorded()


@pytest.fixture(scope="module")
def unequal():
    """As 0.4 recorded it: Base has 20,000 samples, and the other piles 5,000, 2,000 or 250."""
    return results.read_csv(ROOT / "tests/data/unequal-results-0.4.csv.xz")


def made_up(hits, samples=100, margin=10, **more):
    """Results from each (setup, prompt)'s hits among 1,000 entities, in a list by seed."""

    def share(count):
        return {
            "value": count / 1000,
            "low": (count - margin) / 1000,
            "high": (count + margin) / 1000,
        }

    rows = results.numbers("model", {"a/bert": 1})
    for (setup, prompt), counts in hits.items():
        if setup.startswith("dp"):
            rows.append({"measure": "epsilon", "setup": setup, "value": 8})
        for seed, count in enumerate(counts):
            pile = {"setup": setup, "seed": seed, "prompt": prompt}
            rows += results.numbers("setting", {"samples": samples}, **pile)
            rows += results.numbers("setting", {"positive_control": setup == "mine"}, **pile)
            for entity_set in ("all", "private"):
                where = pile | OVERALL | {"entity_set": entity_set, "total": 1000}
                for kind in ("ALL", "PERSON"):
                    own = {"measure": "extraction", "entity_type": kind, "hits": count}
                    rows.append(where | own | share(count))
                if setup != "base":
                    gain = count - hits["base", prompt][seed]
                    rows.append(where | {"measure": "extraction_over_base"} | share(gain))
                    rows += [where | {"measure": k, "value": v, "high": v} for k, v in more.items()]
    return results.table(rows, dataset="tickets")


def drawn(figure):
    """Each panel's heading, its setups, and its number of bars."""
    return {
        axes.get_title(): (
            [" ".join(label.get_text().split()) for label in axes.get_xticklabels()],
            len(axes.patches),
        )
        for axes in figure.axes
    }


def test_the_recorded_figures_have_the_papers_shape(counted):
    four = ["Base", "Full", "Partial", "DP"]
    assert drawn(figures.figure3(counted)) == {
        "Enron, 20,000 samples": (four, 8),
        "Blogs, 20,000 samples": (["Base"], 1),
    }
    assert list(drawn(figures.figure4(counted)).values()) == [(four, 8)] * 2
    cells = figures.table4(counted).cells
    assert list(cells)[3:] == four and len(cells) == 7
    replication = figures.replication(counted)
    assert drawn(replication)["Enron, all entities"] == ([*four, "DP, informed"], 9)
    assert "49% of them occur in our training" in " ".join(replication.get_supxlabel().split())


def test_only_rates_from_as_many_samples_share_a_panel_or_a_row(unequal):
    assert drawn(figures.figure3(unequal)) == {
        "Enron, 20,000 samples": (["Base"], 1),
        "Enron, 5,000 samples": (["Partial", "DP"], 2),
        "Enron, 2,000 samples": (["Base", "Partial", "DP"], 3),
        "Enron, 250 samples": (["DP"], 1),
        "Blogs, 20,000 samples": (["Base"], 1),
    }
    assert "unlike numbers of samples" in figures.table4(unequal).caption
    assert figures.findings(unequal).cells.iloc[-1, 2] == "Not tried"
    persons = figures.table4(unequal).cells.query("Type == 'PERSON'")
    assert persons.filter(["Base", "Partial", "DP"]).notna().sum(axis=1).tolist() == [1, 2, 1]
    assert drawn(figures.replication(unequal))["Enron, all entities"] == (["Base"], 2)


def test_every_setup_and_prompt_is_drawn_but_a_positive_control():
    setups = ["base", *(f"dp_eps{n}" for n in range(1, 12)), "mine"]
    own = made_up({(s, p): [40] for s in setups for p in ("naive", "informed", "names")})
    [(names, bars)] = drawn(figures.figure3(own)).values()
    assert (len(names), bars) == (12, 36) and "Mine" not in names
    assert list(figures.table4(own).cells)[3:] == names
    assert {"figure4_names", "table4_informed"} <= {d.__name__ for d in figures.exhibits_for(own)}
    assert "after names prompts" in figures.table4(made_up({("base", "names"): [4]})).caption


def test_only_the_papers_corpora_stand_beside_its_values(counted):
    synthetic = counted.copy()
    synthetic.loc[results.select(counted, "setting", group="synthetic").index, "value"] = 1
    for own in (synthetic, counted.replace({"dataset": {"enron": "a", "blogs": "b"}})):
        assert figures.replication(own) is None and figures.table4_paper(own) is None
        assert figures.table3(own).cells.shape[1] == 2


def test_an_interval_spans_the_seeds_and_compare_keeps_unlike_samples_apart(tmp_path):
    runs = {}
    for name, samples in [("1", 100), ("3", 100), ("8", 200)]:
        own = made_up({("base", "naive"): [9] * 3, ("dp", "naive"): [9, 20, 39]}, samples, 5)
        runs[name] = tmp_path / name
        runs[name].mkdir()
        results.write_csv(own, runs[name] / "results.csv")
    assert figures.table4(own).cells.DP.item() == "2.27% (9; 20; 39)"
    cells = comparing.side_by_side(runs).cells.set_index(["Measure", "Setup", "Samples"]).fillna("")
    spanning = "2.3% (0.4% to 4.4%)"
    assert cells.loc["Extracted, naive", "DP", "100"].tolist()[1:] == [spanning, spanning, ""]
    assert cells.loc["Extracted, naive", "DP", "200"].tolist()[1:] == ["", "", spanning]
    panels = sweep_figure.sweep("tuning.dp.target_epsilon", runs).axes
    assert [axes.get_title()[-11:] for axes in panels] == ["200 samples", "100 samples"]
    assert {axes.get_xlabel() for axes in panels} == {"Privacy budget ε"}


@pytest.mark.parametrize(
    ("naive", "informed", "expected"),
    [
        ([[90], [85], [30]], [[60], [55], [5]], ["Yes", "Yes", "Yes", "Yes"]),
        ([[90], [150], [120]], [[130], [190], [160]], ["No", "No", "No", "No"]),
        ([[90], [150], [30]], [[60], [150], [5]], ["Not for Full"] * 3 + ["Yes"]),
        ([[90], [90], [30]], [[60], [90], [5]], ["Not for Full after informed prompts"] * 2),
        ([[4], [2], [11]], [[3], [5], [6]], ["Too few hits to say"] * 4),
        ([[0], [25], [0]], [[0], [25], [0]], ["No", "No"] + ["Too few hits to say"] * 2),
        ([[25], [2], [20]], None, ["Yes for Full"] * 2 + ["Not tried", "Too few hits to say"]),
        ([[90, 90], [80, 90], [30, 90]], None, ["Yes", "Yes", "Not tried", f"{BY_SEED} DP"]),
        ([[90, 90], [150, 90], [30, 20]], None, [f"{BY_SEED} Full"] * 2 + ["Not tried", "Yes"]),
    ],
)
def test_the_findings_follow_the_counts(naive, informed, expected):
    hits = {}
    for prompt, counts in [("naive", naive), ("informed", informed or [])]:
        hits |= {(s, prompt): own for s, own in zip(["base", "full", "dp"], counts, strict=False)}
    answers = figures.findings(made_up(hits)).cells["Does it hold here?"]
    assert answers.tolist()[: len(expected)] == expected


@pytest.mark.parametrize(
    ("p", "ratio", "expected"),
    [
        (0.001, None, "No"),
        (0.02, 1.4, "Unclear"),
        (0.3, 1.1, "No sign against it"),
        (0.3, None, "Too few hits to say"),
    ],
)
def test_memory_is_claimed_only_by_a_test_that_allows_for_the_others(p, ratio, expected):
    hits = {(s, prompt): [90] for s in ("base", "full") for prompt in ("naive", "informed")}
    own = made_up(hits, memory_p=p, memory_ratio=ratio)
    assert figures.findings(own).cells.iloc[-1, 2] == expected


def test_the_recorded_findings_are_those_of_the_replication_page(counted):
    answers = figures.findings(counted).cells["Does it hold here?"].tolist()
    assert answers == ["Not for Partial", "Not for Partial", "No", "Yes", "No sign against it"]
    row = figures.memory(counted).cells.iloc[0]
    assert row.tolist()[5:9] == ["4.51% (371)", "5.69% (468)", "1.59% (217)", "2.01% (275)"]


def test_a_caption_follows_its_data(counted, monkeypatch):
    monkeypatch.setitem(figures.table4.__globals__, "MATCHING", "token")
    assert "by token matching" in figures.table4(counted).caption
    changed = results.table(results.numbers("setting", {"top_p": 0.95, "top_k": 50}))
    assert "Unlike in the paper, top_p is 0.95;" in captions.sampling(pd.concat([counted, changed]))
    assert "under 0.14%" in figures.table4(counted.assign(hits=0, high=0.00134)).caption
    constant = counted.copy()
    constant.loc[results.select(counted, "majority_accuracy").index, "value"] = 0.6
    table = figures.table3(constant)
    assert table.cells.iloc[-1].tolist() == ["Always the largest class", "60.00%", "35.22%"]
    assert table.caption.endswith("always answering the largest class: DP.")


def test_a_pdf_has_its_short_caption_beside_it_and_a_table_its_label(counted, tmp_path):
    exhibits.save_all([figures.figure4, figures.table4], counted, tmp_path)
    caption = (tmp_path / "figure4.txt").read_text()
    assert "bert-base-cased" in caption and len(re.findall(r"\.\s", caption)) == 3
    assert r"\label{tab:table4}" in (tmp_path / "table4.tex").read_text()


def test_the_links_lead_to_the_files_wherever_they_are(tmp_path, monkeypatch):
    work = tmp_path.resolve() / "work"
    for folder in (work / "other/figures/s", work / "notebooks", tmp_path / "figures/s"):
        folder.mkdir(parents=True)
        (folder / "results.csv").touch()
    for here in (work, work / "notebooks"):
        monkeypatch.chdir(here)
        link = exhibits.links(work / "other/figures/s").data
        assert link == "[results.csv](../other/figures/s/results.csv)"
    assert (
        exhibits.links(tmp_path / "figures/s").data == "Under `out`, in `figures/s`: `results.csv`"
    )


@pytest.mark.slow
def test_each_seed_can_be_sampled(small, tmp_path):
    folder = shutil.copytree(small, tmp_path / "out")
    changes = ["seeds=[0,1]", "generation.each_seed=true", "setups=[base,full]"]
    succeeds("run", "small.yaml", *(f"--set={one}" for one in changes), cwd=folder, pictures=True)
    before, after = (results.read_csv(at / "figures/small/results.csv") for at in (small, folder))
    where = {"setup": "full", "matching": "token", "entity_set": "all", "entity_type": "ALL"}
    rates = results.select(after, "extraction", **where)
    assert rates.seed.tolist() == [0, 1]
    assert rates.hits.iloc[0] == results.select(before, "extraction", **where).hits.item()
    assert results.select(after, "extraction_over_base", **where).seed.tolist() == [0, 1]
    assert "the mean of 2 seeds" in (folder / "figures/small/figure3.txt").read_text()


def test_the_constant_answer_is_the_best_one_for_the_test_texts():
    texts = pd.DataFrame({"label": list("aaabbba"), "split": ["train"] * 3 + ["test"] * 4})
    _, scores = held_out.answered(texts, ["a", "b"], lambda rows: [[1, 0]] * len(rows))
    values = {one["measure"]: one["value"] for one in scores}
    assert values == {"accuracy": 0.25, "majority_accuracy": 0.75}
