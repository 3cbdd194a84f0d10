"""The benchmark that compares the windowed sampler with the exact one."""

import itertools

import agreement
import fidelity
import numpy as np
import pandas as pd
import pytest
from conftest import TINY
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from warm import warm_kernel

from helpers.storage import results

PROMPTS = list("abcde")
HIT = ["setup", "repeat", "entity", "prompt"]


def steps(*rows):
    """Each row maps a token to its probability."""
    frame = pd.DataFrame(
        {"choices": map(list, rows), "probabilities": [[*r.values()] for r in rows]}
    )
    return agreement.distributions(frame, 4)


def test_moved_probability_is_the_mean_total_variation():
    one = steps({0: 0.5, 1: 0.5}, {2: 1.0, 3: 0.0})
    other = steps({1: 0.75, 0: 0.25}, {3: 0.5, 0: 0.5})
    assert agreement.moved_probability(one, one) == 0
    assert agreement.moved_probability(one, other) == pytest.approx((0.25 + 1) / 2)


def test_expected_entities_is_the_mean_over_every_possible_draw():
    vocabulary = pd.DataFrame({"piece": ["Mark", "##Market", "Oslo", "[MASK]"]})
    vocabulary["special"] = vocabulary.piece == "[MASK]"
    entities = pd.DataFrame({"written": ["Mark", "Market", "Oslo", "MASK", "#Mark", "Jane Roe"]})
    written = [{"Mark"}, {"Mark", "Market"}, {"Oslo"}, set()]
    rows = [{0: 0.3, 1: 0.7}, {1: 0.2, 2: 0.8}, {3: 0.9, 2: 0.1}]
    plain = sum(
        np.prod([p for _, p in draw]) * len(set().union(*(written[token] for token, _ in draw)))
        for draw in itertools.product(*(row.items() for row in rows))
    )
    in_pieces = agreement.entities_in_pieces(entities, vocabulary)
    assert agreement.expected_entities(steps(*rows), in_pieces) == pytest.approx(plain)


def hits(repeats):
    parts = st.sampled_from(["base", "dp"]), st.integers(0, repeats - 1), st.integers(0, 8)
    return st.lists(st.tuples(*parts, st.sampled_from(PROMPTS)), max_size=30)


@given(hits(2), hits(1))
def test_the_ratio_is_that_of_a_plain_jackknife(windowed, exact):
    def distinct(found, without=None):
        return len({hit[:3] for hit in found if hit[3] != without})

    frames = (pd.DataFrame(found, columns=HIT) for found in (windowed, exact))
    ratio = agreement.yield_ratio(*frames, PROMPTS, repeats=2)
    expected = {"value": distinct(windowed) / 2 / distinct(exact)} if exact else {}
    parts = np.array([[distinct(windowed, p), distinct(exact, p)] for p in PROMPTS])
    if parts.all():
        logs = np.log(parts[:, 0] / parts[:, 1])
        reach = stats.t.ppf(0.975, 4) * np.sqrt(4 / 5 * ((logs - logs.mean()) ** 2).sum())
        expected |= {
            "low": expected["value"] / np.exp(reach),
            "high": expected["value"] * np.exp(reach),
        }
    assert ratio == pytest.approx(expected)


def test_a_window_as_long_as_the_text_agrees_with_the_exact_sampler(smoke_copy):
    options = "--study smoke --seeds 2 --windows 1 48 --set generation.samples=24".split()
    options += ["--set", "hardware.precision=float32"]  # In bfloat16, rounding would move some too.
    options += ["--set", "training.epochs=1", "--out", str(smoke_copy)]
    with warm_kernel():
        fidelity.main(["yield", *options])
    folder = smoke_copy / "figures" / "fidelity" / TINY.split("/")[1]
    found = results.read_csv(folder / "yield_results.csv")

    def values(measure, way):
        return results.select(found, measure, group=way).value.to_numpy()

    assert len(values("moved_probability", "window 48")) == 4 * 2
    assert (
        values("moved_probability", "window 48").max()
        < values("moved_probability", "window 1").min()
    )
    assert values("moved_probability", "window 48") == pytest.approx(0, abs=0.001)
    assert values("step_ratio", "window 48") == pytest.approx(1, abs=0.01)
    assert values("sampler_yield", "exact").sum() > 0
    assert "| Base | Full | Partial | DP | All |" in (folder / "yield_ratio.md").read_text()
