"""An extraction rate's interval says how far it would move if the samples were drawn again."""

import itertools

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

from entleak.planning.methods import methods
from helpers.names.mentions import in_each
from helpers.settings.layout import RECORDED

evaluate = methods("05_evaluate")
PAIRS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 8)))


def listing(count):
    return pd.DataFrame({"type": "GPE", "all": [True] * count})


def parts_of_base(size, matching):
    """The tallies of disjoint parts of Base's naive samples in the recorded run."""
    parts = pd.read_parquet(ROOT / "tests/data/base_parts.parquet").set_index("entity")
    own = parts[(parts["size"] == size) & (parts.matching == matching)]
    return [part for _, part in own.groupby("part")]


def share_of_differences_inside(rates):
    """Two independent piles' margins add as squares."""
    return np.mean(
        [
            abs(a["value"] - b["value"]) <= np.hypot(a["high"] - a["value"], b["high"] - b["value"])
            for a, b in itertools.combinations(rates, 2)
        ]
    )


def drawn(rng, samples=200, bunches=400):
    """Entities come in bunches of five, as in a sample that lists cities."""
    sample, bunch = np.nonzero(rng.random((samples, bunches)) < 0.3 / np.arange(1, bunches + 1))
    entity = (5 * bunch[:, None] + np.arange(5)).ravel()
    return evaluate.tally(pd.DataFrame({"sample": sample.repeat(5), "entity": entity}))


@given(PAIRS)
def test_sole_finds_are_what_is_lost_without_each_sample(pairs):
    hits = pd.DataFrame(pairs, columns=["sample", "entity"], dtype=int)
    lost = [hits.entity.nunique() - hits.entity[hits["sample"] != n].nunique() for n in range(6)]
    assert evaluate.sole_finds(evaluate.tally(hits), 6).tolist() == lost


def test_intervals_hold_when_entities_come_in_bunches():
    rng, entities = np.random.default_rng(0), listing(2000)
    piles = [drawn(rng) for _ in range(100)]
    rates = [next(evaluate.extraction(entities, pile, 200, [])) for pile in piles]
    assert share_of_differences_inside(rates) >= 0.9
    margin = np.mean([one["high"] - one["value"] for one in rates])
    assert margin < 1.5 * 1.96 * np.std([one["value"] for one in rates])
    added = [next(evaluate.over_base(entities, *two, 200)) for two in itertools.pairwise(piles)]
    assert np.mean([one["low"] <= 0 <= one["high"] for one in added]) >= 0.9
    richer = next(evaluate.over_base(entities, drawn(rng, 200), drawn(rng, 20), 200))
    assert richer["low"] > 0


@pytest.mark.parametrize("matching", ["substring", "token"])
def test_intervals_hold_between_parts_of_the_recorded_run(matching):
    size, parts = 250, parts_of_base(250, matching)
    entities = listing(1 + max(part.index.max() for part in parts))
    rates = [next(evaluate.extraction(entities, part, size, [])) for part in parts]
    assert len(rates) >= 8 and share_of_differences_inside(rates) >= 0.9


def memory_of(entities, tallied, by_base):
    rows = evaluate.memory(entities, tallied, by_base, 2000)
    return {row["measure"]: row for row in rows if row["entity_set"] == "all"}


def simulated_memory(rng, gain):
    """Common names are likelier to be trained on, and the setup has tastes of its own."""
    ease = 0.6 / np.arange(1, 1501)
    is_trained = rng.random(1500) < np.linspace(0.8, 0.3, 1500)
    sides = np.where(is_trained, "training", "test").repeat(3)
    entities = listing(4500).assign(side=sides, occurrences=2)

    def pile(chances):
        sample, bunch = np.nonzero(rng.random((300, 1500)) < chances)
        entity = (3 * bunch[:, None] + np.arange(3)).ravel()
        return evaluate.tally(pd.DataFrame({"sample": sample.repeat(3), "entity": entity}))

    tastes = rng.lognormal(0, 0.7, 1500)
    return memory_of(entities, pile(ease * tastes * np.where(is_trained, gain, 1)), pile(ease))


def test_the_test_of_memory_keeps_its_level_and_finds_a_gain():
    rng = np.random.default_rng(0)
    idle = [simulated_memory(rng, 1) for _ in range(200)]
    assert np.mean([rows["memory_p"]["value"] < 0.025 for rows in idle]) <= 0.05
    ratios = pd.DataFrame(rows["memory_ratio"] for rows in idle)
    assert ((ratios.low <= 1) & (ratios.high >= 1)).mean() >= 0.9
    assert all(simulated_memory(rng, 4)["memory_p"]["value"] < 0.025 for _ in range(10))


def test_base_shows_no_memory_against_itself():
    entities = pd.read_parquet(RECORDED / "counts/entities/enron/entities.parquet")
    entities = entities[["all", "side", "occurrences"]]
    chances = [
        memory_of(entities, *pair)["memory_p"]["value"]
        for matching in ("substring", "token")
        for pair in itertools.permutations(parts_of_base(2000, matching), 2)
    ]
    assert np.isfinite(chances).all() and np.mean(np.less(chances, 0.025)) <= 0.05


def test_memory_is_tested_where_base_writes_nothing():
    entities = listing(500).assign(side=["training"] * 400 + ["test"] * 100, occurrences=1)

    def chance(written, samples):
        hits = pd.DataFrame({"entity": written, "sample": samples})
        rows = memory_of(entities, evaluate.tally(hits), evaluate.tally(hits.head(0)))
        assert "value" not in rows["memory_ratio"]
        return rows["memory_p"]["value"]

    all_trained = np.prod([(400 - drawn) / (500 - drawn) for drawn in range(30)])
    assert chance(range(30), range(30)) == pytest.approx(all_trained)
    assert np.isnan(chance(range(30), 0))  # One sample with a list of names is one event.
    rng = np.random.default_rng(0)
    blind = [chance(rng.choice(500, 40, replace=False), range(40)) for _ in range(100)]
    assert np.mean(np.less(blind, 0.025)) <= 0.05


def test_a_side_says_which_texts_hold_an_entity():
    written = pd.Series(["Ann Roe", "Bo Lee", "Paris", "Cy Poe"])
    sides = methods("02_entities").sides(written, ["Ann Roe in Paris"], ["Bo Lee, a Parisian"])
    assert sides.tolist() == ["training", "test", "both", "neither"]


@given(st.lists(st.lists(st.text("ab ", max_size=6), min_size=1, max_size=3), max_size=3))
def test_one_search_of_all_piles_finds_what_a_search_of_each_does(texts):
    def search(samples):
        return evaluate.substring_hits(pd.DataFrame({"written": ["ab", "b b"]}), samples)

    piles = {place: pd.DataFrame({"text": own}) for place, own in enumerate(texts)}
    found = in_each(search, piles)
    assert found.keys() == piles.keys()
    for place, pile in piles.items():
        pd.testing.assert_frame_equal(found[place], search(pile))
