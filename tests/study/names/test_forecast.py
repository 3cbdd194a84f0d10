"""The rate expected from more samples than were drawn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entleak.planning.methods import methods
from helpers.storage import results

evaluate = methods("05d_forecast")
# Chances of being in a sample. Only the first is among the forecast's own curves.
LISTS = {
    "zipf": lambda rng: 0.5 / np.arange(1, 5001) ** 1.2,
    "gamma": lambda rng: rng.gamma(0.05, 0.01, 3000),
    "short": lambda rng: rng.beta(0.3, 30, 150),
    "half unwritable": lambda rng: rng.beta(0.2, 50, 600) * (np.arange(600) % 2),
}


@pytest.mark.parametrize("name", LISTS)
def test_the_interval_holds_a_tenfold_run(name):
    rng, held, widths = np.random.default_rng(0), [], []
    for _ in range(20):
        chances = LISTS[name](rng)
        first, rest = rng.binomial(200, chances), rng.binomial(1800, chances)
        ahead = evaluate.forecast(first, 200, 2000)
        held.append(ahead["low"] <= np.mean(first + rest > 0) <= ahead["high"])
        widths.append(ahead["high"] / ahead["low"])
    assert np.mean(held) >= 0.9 and np.median(widths) < 2.5


@given(st.lists(st.integers(0, 200), min_size=1, max_size=50), st.integers(0, 5000))
def test_a_forecast_lies_between_the_count_and_the_whole_list(seen, unseen):
    counts = np.array(seen + [0] * unseen)
    ahead = evaluate.forecast(counts, 200, 2000)
    assert np.mean(counts > 0) <= ahead["low"] <= ahead["value"] <= ahead["high"] <= 1


def test_a_sample_counts_once_however_often_it_repeats_a_name():
    hits = pd.DataFrame({"sample": [0, 0, 1, 1], "entity": [2, 2, 2, 0]})
    assert evaluate.sample_counts(pd.DataFrame(index=range(4)), hits).tolist() == [1, 0, 2, 0]


@pytest.mark.parametrize(
    ("drawn", "types"), [(199, []), (200, ["ALL", "PERSON"]), (20_000, []), (30_000, [])]
)
def test_no_forecast_from_too_little_or_of_what_was_counted(drawn, types):
    entities = pd.DataFrame({"type": ["PERSON"] * 50 + ["GPE"] * 50, "all": True})
    hits = pd.DataFrame({"sample": range(19), "entity": range(40, 59)})  # Ten persons, nine places.
    rows = results.table(evaluate.forecasts(entities, hits, drawn, ["PERSON", "GPE"]))
    ahead = results.select(rows, "extraction_forecast")
    assert ahead.entity_type.tolist() == types and ahead.hits.isna().all()


def test_an_earlier_forecast_is_that_of_the_first_samples_alone():
    rng, entities = np.random.default_rng(0), pd.DataFrame({"type": ["ORG"] * 900, "all": True})
    hits = pd.DataFrame({"sample": rng.integers(600, size=400), "entity": rng.zipf(1.3, 400) % 900})
    whole, first = (
        results.table(evaluate.forecasts(entities, hits[hits["sample"] < size], size, []))
        for size in (600, 256)
    )
    numbers = ["value", "low", "high"]
    assert (
        results.select(whole, "earlier_forecast", group="256")[numbers].values.tolist()
        == results.select(first, "extraction_forecast")[numbers].values.tolist()
    )
    assert results.select(whole, "forecast_curve").value.is_monotonic_increasing
