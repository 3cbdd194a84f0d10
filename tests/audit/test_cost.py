import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, recall_score

from entleak.planning.methods import methods

nb = methods("05a_cost")


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=40))
def test_the_scores_are_scikit_learns(pairs):
    truth, chosen = np.array(pairs).T
    [found], options = nb.draws(truth, chosen), {"labels": np.unique(truth), "zero_division": 0}
    assert found["accuracy"][0] == pytest.approx(accuracy_score(truth, chosen))
    assert found["macro_f1"][0] == pytest.approx(
        f1_score(truth, chosen, average="macro", **options)
    )
    assert found["recall"][0] == pytest.approx(recall_score(truth, chosen, average=None, **options))


def test_a_lost_class_shows_though_the_accuracy_hardly_moves():
    truth = np.repeat([0, 1], [380, 20])
    lossy = np.where(np.arange(400) < 390, 0, 1)
    rows = nb.gap_rows(truth, [lossy, truth], "full", ["large", "small"])
    gaps = {(row["measure"], row["group"]): row for row in rows}
    assert gaps["accuracy_gap", "full"]["value"] == pytest.approx(-0.025)
    assert gaps["recall_gap", "large"]["value"] == 0
    assert gaps["recall_gap", "small"]["value"] == -0.5 < gaps["recall_gap", "small"]["high"] < -0.2


def test_equally_good_models_tie_nineteen_times_in_twenty():
    rng, truth, ties = np.random.default_rng(0), np.arange(300) % 3, 0
    for _ in range(200):
        pair = [np.where(rng.random(300) < 0.8, truth, rng.integers(3, size=300)) for _ in "ab"]
        rows = {row["measure"]: row for row in nb.gap_rows(truth, pair, "other", [])}
        ties += rows["macro_f1_gap"]["low"] <= 0 <= rows["macro_f1_gap"]["high"]
    assert 180 <= ties <= 198
