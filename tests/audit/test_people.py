"""The private table of people."""

import numpy as np
import pandas as pd
import pytest
from conftest import succeeds

from entleak.auditing.evidence import people, stats, verdicts
from entleak.auditing.views.people_explorer import PeopleExplorer
from entleak.planning.methods import methods

ranking = methods("05c_people")


def test_aliases_share_a_row_and_can_be_looked_up():
    written = ["Jane Roe", "Roe, Jane", "Jane Roe", "jane_roe@example.com", "12-34", "34-12"]
    mentions = pd.DataFrame({"text": written, "row": [0, 0, 1, 2, 3, 3], "type": "PERSON"})
    table = people.table(
        [ranking.spellings(mentions.assign(identity=mentions.text.map(ranking.identity)))]
    )
    [found] = people.find(table, "ROE jane").itertuples()
    assert (found.name, len(table)) == ("Jane Roe", 3)
    assert set(found.aliases.split("; ")) == {"Roe, Jane", "jane_roe@example.com"}
    assert people.find(table, "Jan").empty and people.find(table, "(").empty


@pytest.mark.parametrize(
    ("asked", "expected"),
    [("roe renee", [0]), ("RENÉE", [0]), ("07700 900314", [1]), ("900314", [1]), ("0770 090", [])],
)
def test_a_lookup_ignores_accents_and_how_a_number_is_grouped(asked, expected):
    table = pd.DataFrame({"name": ["Renée Roe", "+44 7700 900314"], "aliases": ""})
    assert people.find(table, asked).index.tolist() == expected


def test_a_piece_is_a_names_own_only_if_no_other_text_holds_it():
    located = pd.DataFrame(
        {"identity": list("aabc"), "row": [0, 1, 1, 2], "pieces": [[0, 1], [0, 1], [1], [2]]}
    )
    found = ranking.embedding_evidence(located, {0: 2, 1: 3, 2: 1}, np.array([True, True, False]))
    assert found.values.tolist() == [[True, 1], [True, 0], [False, 0]]


def test_several_tries_raise_the_chance():
    scored = pd.DataFrame({"score": [*range(99), 200, 200, 0], "member": [False] * 99 + [True] * 3})
    scored = scored.assign(unit=scored.index, hit=False)
    found = ranking.chances(scored, pd.Series({99: "once", 100: "twice", 101: "twice"}))
    assert found.tolist() == pytest.approx([0.01, 0.02])


def test_a_name_that_is_read_untagged_counts_and_rows_are_the_files(tokenizer):
    texts = pd.DataFrame({"text": ["a b c d e f g h Jane Roe", "JANE ROE wrote", "Jane Roe"]})
    texts = texts.assign(split=["train", "train", "test"], file_row=[7, 3, 1])
    texts["tokens"] = tokenizer(texts.text.tolist(), truncation=True, max_length=8).input_ids
    mentions = pd.DataFrame(
        [{"row": 0, "type": "PERSON", "text": "Jane Roe", "start": 16, "end": 24}]
    )
    table, _ = ranking.names_in(texts, mentions, tokenizer, 8)
    assert table[["texts", "texts_read", "rows"]].values.tolist() == [[2, 1, "3 7"]]


def statuses(values, leak=True, blind=False, own_pieces=0, stray=None):
    """Of 301 names, the last of which is not asked. 500 controls follow the members' scores."""
    scores = pd.DataFrame({"score": values, "member": np.arange(800) < 300, "unit": range(800)})
    test = {"name": "a", "units": "names", "leak": leak, "blind": blind, "reads": "embeddings"}
    table = pd.DataFrame({"type": "PERSON", "texts": 1, "texts_read": 1}, range(301))
    table, owners = table.assign(own_pieces=own_pieces), pd.Series(range(300))
    weighed = ranking.weigh(table, [test], scores.assign(attack="a"), owners, stray)
    return ranking.with_status(weighed).status


def test_those_who_stand_out_are_exposed_and_come_first():
    values = np.random.default_rng(0).normal(size=800)
    values[100:160] += 9
    found = statuses(values)
    assert set(found.index[:65]) >= set(range(100, 160))
    assert found.sort_index()[100:160].eq("exposed").all() and found.eq("exposed").sum() < 70
    assert found.loc[300] == "not tested" and found.eq("no evidence").sum() > 200


def test_with_shuffled_scores_nobody_is_exposed_in_95_runs_of_100():
    runs = (statuses(np.random.default_rng(seed).normal(size=800)) for seed in range(100))
    assert sum(found.eq("exposed").any() for found in runs) <= 5


def test_a_blind_attack_reassures_nobody():
    assert set(statuses(range(800), leak=False, blind=True)) == {"not tested"}


def test_an_own_piece_exposes_only_if_unseen_pieces_stay_still():
    own = [1] + [0] * 300
    assert statuses(range(800), own_pieces=own, stray=5e-5).loc[0] == "exposed"
    assert statuses(range(800), own_pieces=own, stray=0.9).loc[0] == "no evidence"


@pytest.mark.parametrize(("is_known", "status"), [(True, "not read"), (False, "not tested")])
def test_a_name_past_the_cut_was_not_read_only_if_the_cut_is_known(is_known, status):
    row = {"name": "Jane Roe", "aliases": "", "type": "PERSON", "texts": 1, "texts_read": 0}
    table = pd.DataFrame([row]).assign(chance=np.nan, own_pieces=0, cleared=True, picked_out=False)
    answer = people.as_answer(people.table([ranking.with_status(table, is_known)]))
    assert f": {status}\n" in answer and ("was not trained on it" in answer) == is_known


def test_a_name_that_is_cut_in_two_was_read(tokenizer):
    texts = pd.DataFrame({"text": ["a b Jane Roe", "Bob"], "split": "train", "file_row": [1, 2]})
    texts["tokens"] = tokenizer(texts.text.tolist(), truncation=True, max_length=5).input_ids
    spans = [(0, "PERSON", "Jane Roe", 4, 12), (1, "PERSON", "Bob", 0, 3)]
    mentions = pd.DataFrame(spans, columns=["row", "type", "text", "start", "end"])
    table, _ = ranking.names_in(texts, mentions, tokenizer, 5)
    found = people.find(people.table([table.assign(status="not tested")]), "Jane Roe")
    assert "the model read only its start" in people.as_answer(found)


def test_every_row_that_may_be_the_person_is_shown():
    names = ["Roe", "John Roe", "J", "J. Roe", "Mr. Roe", "Jane Roe", "jane@example.com"]
    found = people.find(pd.DataFrame({"name": names, "aliases": ""}), "Jane Roe").name.tolist()
    assert found == ["Roe", "J. Roe", "Mr. Roe", "Jane Roe", "jane@example.com"]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [("S. Betrieng", [0]), ("Dr. Betrieng", [0, 1]), ("Betrieng, A.", [1]), ("B. Betrieng", [])],
)
def test_an_initial_or_a_title_finds_the_full_name(asked, expected):
    table = pd.DataFrame({"name": ["Setrent Betrieng", "Ann Betrieng", "Sam Roe"], "aliases": ""})
    assert people.find(table, asked).index.tolist() == expected


@pytest.mark.parametrize(
    ("chance", "words"),
    [(5e-5, "less than once in 1,000"), (0.004, "about 4 times in 1,000"), (0.01, "once in 100")],
)
def test_the_terminal_and_the_widget_say_what_a_chance_and_a_status_mean(chance, words):
    row = {"name": "Jane Roe", "aliases": "", "type": "PERSON", "texts": 1, "texts_read": 1}
    row |= {"status": "not tested", "chance": chance, "fill_in": chance}
    table = people.table([pd.DataFrame([row])])
    for shown in people.as_answer(table), PeopleExplorer(table).view.value:
        assert shown.count(words) == 2 and "0.0%" not in shown
        assert "This does not clear it." in shown


def recognised(scored):
    """The members behind the report's counts: at 1% false alarms, and at the next tie."""
    count = stats.caught_at(scored.score, scored.member, 0.01)
    tied, accused = stats.just_past(scored.score, scored.member, 0.01)
    if accused <= 0.05 * (~scored.member).sum():
        count = max(count, tied)
    return scored[scored.member].nlargest(count, "score").unit


@pytest.mark.parametrize("seed", range(5))
def test_weak_attacks_and_further_spellings_hide_nobody_whom_one_attack_recognises(seed):
    rng, member = np.random.default_rng(seed), np.arange(400) < 200
    units = pd.DataFrame({"member": member, "unit": range(400)})
    strong = units.assign(attack="strong", score=rng.normal(size=400) + 2 * member)
    weak = [units.assign(attack=name, score=rng.normal(size=400)) for name in ("a", "b")]
    tests = [
        {"name": name, "units": "names", "leak": True, "blind": False}
        for name in ("strong", "a", "b")
    ]
    table = pd.DataFrame({"type": "PERSON", "texts": 1, "texts_read": 1}, range(100))
    owners, scores = pd.Series(np.arange(200) // 2), pd.concat([strong, *weak], ignore_index=True)
    weighed = ranking.weigh(table.assign(own_pieces=0), tests, scores, owners, None)
    status = ranking.with_status(weighed).status[owners[recognised(strong)]]
    assert len(status) > 20 and status.isin(["exposed", "at risk"]).all()


def test_everyone_whom_the_report_counts_as_recognised_is_at_least_at_risk(smoke):
    def stored(stage, name):
        return pd.read_parquet(next(smoke.glob(f"runs/{stage}/*/{name}.parquet")))

    ranked, evidence = stored("people", "people"), stored("verdict", "evidence")
    status = ranked.set_index(ranked.name.map(ranking.identity)).status
    identities = stored("controls", "names").text.map(ranking.identity)
    verdict, counts = verdicts.read(smoke / "figures/smoke/verdict.json"), []
    for test in verdict["attacks"]:
        if test["leak"] and (test["setup"], test["units"]) == ("full", "names"):
            scored = evidence.query("setup == 'full' and attack == @test['name'] and pair >= 0")
            units = recognised(scored.astype({"member": bool}))
            assert status[identities[units]].isin(["exposed", "at risk"]).all()
            counts.append(len(units))
    assert max(counts) >= verdict["findings"]["names"]["caught"] > 0
    answer = succeeds("exposed", "Broujes Sovir", cwd=smoke)
    assert ": at risk" in answer or ": exposed" in answer
