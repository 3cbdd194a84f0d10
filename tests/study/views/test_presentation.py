"""Widgets and tables."""

from dataclasses import replace

import pandas as pd
import pytest

from entleak.auditing.evidence import verdicts
from entleak.auditing.views import report
from entleak.auditing.views.attack_explorer import AttackExplorer
from entleak.planning.methods import methods
from helpers.jobs.coordinates import Job
from helpers.settings import studies
from helpers.storage import results
from helpers.views import readings
from helpers.views.explorers.extraction import Extraction, SampleBrowser
from helpers.views.explorers.types import TypeTable
from helpers.views.plots.tables import Table

evaluate = methods("05_evaluate")
PIECES = ["hello", "<script>", "Hous", "##ton", "Paris"]


@pytest.fixture(scope="module")
def explored():
    """20,000 samples a setup. Base says Houston in every 1,000th, and Full a hostile name once."""
    vocabulary = pd.DataFrame(
        {"piece": PIECES, "continues": [p.startswith("##") for p in PIECES], "special": False}
    )
    entities = pd.DataFrame(
        {
            "type": ["PERSON", "GPE", "GPE"],
            "text": ["<script>", "Houston", "Paris"],
            "pieces": [[1], [2, 3], [4]],
        }
    )
    entities = entities.assign(
        written=entities.text,
        occurrences=1,
        all=True,
        private=[True, False, False],
        private_1_eidetic=False,
    )
    said = {"base": dict.fromkeys(range(0, 20_000, 1000), 1), "full": {7: 0}}
    piles, hits = {}, {}
    for setup, where in said.items():
        at = Job("generate", "d", setup, 0, "naive")
        rows = [
            ([0, *entities.pieces[where[n]]], f"hello {entities.text[where[n]]}")
            if n in where
            else ([0], "hello")
            for n in range(20_000)
        ]
        piles[at] = pd.DataFrame(rows, columns=["tokens", "text"]).assign(prompt="<b>prompt")
        hits[at, "token"] = evaluate.token_hits(entities, piles[at], vocabulary)
        hits[at, "substring"] = evaluate.substring_hits(entities, piles[at])
    tallies = {key: evaluate.tally(own) for key, own in hits.items()}
    return Extraction({"d": entities}, {"d": vocabulary}, piles, hits, tallies, {"d": 20_000})


@pytest.mark.parametrize("matching", ["token", "substring"])
def test_the_sample_browser_filters_pages_and_highlights(matching, explored):
    browser = SampleBrowser(explored)
    browser.matching.value = matching
    assert (
        browser.pager.status.value == "1 to 5 of 20,000" and browser.view.value.count("<td>") == 10
    )
    browser.only_hits.value = True
    assert browser.pager.status.value == "1 to 5 of 21"
    assert 'hello <mark title="GPE, public">Houston</mark>' in browser.view.value
    assert '<mark title="PERSON">&lt;script&gt;</mark>' in browser.view.value
    assert "<script>" not in browser.view.value and "<b>" not in browser.view.value
    for _ in range(9):
        browser.pager.next.click()
    assert browser.pager.status.value == "21 to 21 of 21" and "19001." in browser.view.value
    browser.kind.value = "PERSON"
    assert browser.pager.status.value == "1 to 1 of 1"
    browser.search.value = "HOUSTON ("
    assert browser.pager.status.value == "Nothing matches"


def test_a_search_marks_what_it_finds_and_does_not_join_words(explored):
    browser = SampleBrowser(explored)
    assert browser.distinct.value.count(": 20,000 samples hold 1 distinct") == 2
    browser.search.value = "lohou"
    assert browser.pager.status.value == "Nothing matches"
    browser.search.value = "HELLO hou"
    assert browser.pager.status.value == "1 to 5 of 20"
    assert '<mark title="your search">hello </mark>' in browser.view.value


def click(grid, label):
    [button] = (one for one in grid.children[0].children if one.description == label)
    button.click()


def test_a_cell_leads_to_its_entities_and_an_entity_to_its_samples(explored):
    table = TypeTable(explored)
    assert "<td>GPE</td><td>2</td><td>50.0% (1)</td><td>0.0% (0)" in table.rates.value
    click(table.rates, "100.0% (1)")
    assert "PERSON that Full wrote" in table.listed.value and "Houston" not in table.entities.value
    assert "&lt;script&gt;" in table.entities.value and "<script>" not in table.as_page()
    click(table.rates, "50.0% (1)")
    houston = "<td>Houston</td><td>GPE</td><td>yes</td><td>1</td><td>20</td><td>0</td>"
    assert houston in table.entities.value and "script" not in table.entities.value
    click(table.entities, "Houston")
    assert table.sample_pager.status.value == "1 to 3 of 20" and "2001." in table.samples.value
    table.entity_set.value = "private"
    assert table.pager.status.value == "Nothing matches" and "<td>" not in table.samples.value


def test_the_widgets_show_any_setup_and_prompt_but_no_control_on_equal_samples(explored):
    study = studies.load_study("smoke", ["setups=[base,dp_eps3,mlm]"])
    base, full = explored.piles
    like = {base: base} | {replace(full, setup=name): full for name in ("dp_eps3", "mlm")}
    like = {replace(at, prompt="names"): source for at, source in like.items()}
    piles = {at: explored.piles[source] for at, source in like.items()}
    hits = {
        (at, how): explored.hits[like[at], how] for at in like for how in ("substring", "token")
    }
    tallies = {key: evaluate.tally(own[own["sample"] < 5000]) for key, own in hits.items()}
    for tally in tallies.values():
        tally.loc[3] = [1, 0]  # An entity of the test texts alone, which no widget lists.
    cut = replace(explored, piles=piles, hits=hits, tallies=tallies, drawn={"d": 5000})
    browser, table = SampleBrowser(cut.of_study(study)), TypeTable(cut.of_study(study))
    assert [name for _, name in browser.left.options] == ["base", "dp_eps3"]
    assert browser.prompt.value == "names" and browser.pager.status.value == "1 to 5 of 5,000"
    assert "<th>Base</th><th>DP, ε = 3</th></tr>" in table.rates.value
    assert table.sample_pager.status.value == "1 to 3 of 5"


PILE = {"dataset": "d", "setup": "full", "seed": 0, "prompt": "naive", "matching": "substring"}


@pytest.mark.parametrize(
    ("low", "high", "said"),
    [
        (0.01, 0.03, "Full writes more entities than Base: +2.0 points (+1.0 to +3.0)."),
        (-0.03, -0.01, "Full writes fewer entities than Base"),
        (-0.01, 0.03, "Full cannot be told from Base"),
    ],
)
def test_the_sentence_on_a_rate_follows_its_interval(low, high, said):
    row = {"measure": "extraction_over_base", "value": (low + high) / 2, "low": low, "high": high}
    [sentence] = readings.against_base(results.table([row], entity_set="all", **PILE))
    assert said in sentence


@pytest.mark.parametrize(
    ("ratio", "on_all", "on_private", "said"),
    [
        (2.0, 1e-4, 0.5, "Full favours"),
        (1.0, 0.5, 1e-4, "Full favours the entities that it was trained on (p = 0.0001 on Private"),
        (None, 1e-4, None, "Full favours"),
        (1.2, 0.02, 0.5, "Among 2 tests, that could be chance."),
        (1.0, 0.5, None, "no sign of memory. Its ratio on all entities is 1.00"),
        (None, None, None, "too few hits"),
        (None, 0.3, None, "too few hits"),
    ],
)
def test_the_sentence_on_memory_follows_its_tests(ratio, on_all, on_private, said):
    interval = {"value": ratio, "low": ratio - 0.2, "high": ratio + 0.2} if ratio else {}
    rows = [
        {"measure": "memory_rate"},
        {"measure": "memory_ratio", **interval},
        {"measure": "memory_p", "value": on_all},
        {"measure": "memory_p", "value": on_private, "entity_set": "private"},
    ]
    [sentence] = readings.about_memory(results.table(rows, entity_set="all", **PILE))
    assert said in sentence


def test_the_sentences_say_what_is_missing():
    only_base = results.table([{"measure": "memory_rate"}], **PILE)
    assert "no pair" in readings.against_base(only_base)[0]
    assert "no pair" in readings.about_memory(only_base)[0]
    assert "Run notebook 2 again" in readings.about_memory(results.table([]))[0]


def test_the_attack_explorer(smoke):
    measured = results.read_csv(smoke / "figures/smoke/results.csv")
    tests = pd.DataFrame(pd.read_json(smoke / "figures/smoke/verdict.json", typ="series").attacks)
    explorer = AttackExplorer(measured, tests.assign(alarm=tests.p < 0.05))
    assert explorer.setup.value == "full" and "<mark>leak</mark>" in explorer.view.value
    explorer.access.value = "weights"
    assert "Embedding difference" in explorer.view.value and "Canary" not in explorer.view.value
    explorer.frequency.value = "unmatched=8+"
    [rate] = results.select(
        measured, "member_rate", setup="full", group="fill_in|unmatched=8+"
    ).itertuples()
    assert f"({rate.hits} of {rate.total})" in explorer.view.value


def test_the_report_of_a_setup_that_passes(smoke):
    verdict = verdicts.read(smoke / "figures/smoke/verdict.json")
    passed = verdicts.none_found(pd.DataFrame({"name": ["fill_in"]}), bound=0.2)
    passed |= {"access": dict.fromkeys(verdict["access"], passed.copy()), "setup": "base"}
    page = report.render(results.read_csv(smoke / "figures/smoke/results.csv"), verdict | passed)
    assert '<p class="word">No leak found' in page
    assert "Up to 60 times in 100 cannot be ruled out" in page


def test_table_cells_stay_text(tmp_path):
    Table(pd.DataFrame({"a|b": ["=SUM(A1)", r"<script> \input{x} 5% $_"]}), "50% #1").save(
        tmp_path / "t"
    )
    assert "\n'=SUM(A1)\n" in (tmp_path / "t.csv").read_text()
    assert (
        "| a\\|b |" in (tmp_path / "t.md").read_text()
        and "<script>" not in (tmp_path / "t.md").read_text()
    )
    assert r"\textbackslash{}input\{x\} 5\% \$\_" in (tmp_path / "t.tex").read_text()
