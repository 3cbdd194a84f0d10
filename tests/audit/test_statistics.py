"""Our statistics, against independent implementations and published examples."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from entleak.auditing.evidence import stats
from helpers.storage.intervals import rate

SCORES = st.lists(st.integers(0, 6), min_size=1, max_size=30)


@given(st.integers(0, 500), st.integers(0, 500))
def test_a_rates_interval_is_the_formula_of_notebook_5(hits, misses):
    found = rate(hits, hits + misses)
    if hits + misses == 0:
        assert "value" not in found
    else:
        n, z = hits + misses, 1.959964
        p, shrinking = hits / n, 1 + z**2 / n
        middle, half = p + z**2 / (2 * n), z * (p * (1 - p) / n + z**2 / (4 * n**2)) ** 0.5
        expected = (middle - half) / shrinking, (middle + half) / shrinking
        assert (found["low"], found["high"]) == pytest.approx(expected, abs=1e-6)


@given(SCORES, SCORES, st.sampled_from([0.001, 0.01, 0.1, 0.5, 1]))
def test_advantage_and_true_positives_agree_with_scikit_learn(members, controls, limit):
    scores, member = members + controls, np.arange(len(members + controls)) < len(members)
    values = stats.as_advantage(scores)
    assert values[member].mean() - values[~member].mean() == pytest.approx(
        2 * roc_auc_score(member, scores) - 1
    )
    false, true, _ = roc_curve(member, scores, drop_intermediate=False)
    assert stats.caught_at(scores, member, limit) / len(members) == pytest.approx(
        true[false <= limit].max()
    )


def test_without_clusters_the_comparison_agrees_with_scipy():
    rng = np.random.default_rng(0)
    sides = rng.normal(0.2, 1, 150), rng.normal(0, 1, 150)
    found = stats.compare(np.concatenate(sides), np.arange(300) < 150, np.arange(300), 20_000)

    def gap(a, b, axis):
        return a.mean(axis) - b.mean(axis)

    interval = scipy.stats.bootstrap(
        sides, gap, method="percentile", random_state=rng
    ).confidence_interval
    assert (found.low, found.high) == pytest.approx(interval, abs=0.01)
    assert found.p == pytest.approx(
        scipy.stats.ttest_ind(*sides, alternative="greater").pvalue, abs=0.01
    )


def test_for_rare_hits_the_p_value_is_fishers():
    hits = np.isin(np.arange(200), [0, 1, 2, 3, 4, 100])
    found = stats.compare(hits, np.arange(200) < 100, np.arange(200), 20_000)
    assert found.p == pytest.approx(
        scipy.stats.fisher_exact([[5, 95], [1, 99]], "greater").pvalue, abs=0.01
    )


@pytest.mark.parametrize("sizes", [(4, 2), (2, 4), (1, 6), (6, 1)])
def test_three_lucky_units_are_no_evidence_whatever_the_cluster_sizes(sizes):
    values = np.zeros(1200)
    values[[0, 60, 600]] = 1, 1, -1
    cluster = np.concatenate([np.arange(600) // size for size in sizes])
    assert stats.compare(values, np.arange(1200) < 600, cluster).p > 0.015


def test_no_hits_leave_room_for_three_in_n():
    assert stats.compare(np.zeros(200), np.arange(200) < 100, np.arange(200)) == stats.Comparison(
        0, -0.03, 0.03, 1
    )


def test_clusters_keep_false_alarms_down_where_ignoring_them_does_not():
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(75), [2] * 60 + [8] * 15)
    alarms = np.zeros(2)
    for seed in range(300):
        values = rng.normal(size=75)[cluster] + rng.normal(0, 0.3, 240)
        alarms += [
            stats.compare(values, cluster < 60, c, 199, seed).p < 0.05
            for c in (cluster, np.arange(240))
        ]
    assert alarms[0] / 300 < 0.08 and alarms[1] / 300 > 0.15


def test_holm_on_a_worked_example():
    assert stats.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert stats.holm([0.6, 0.9]).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("canaries", "guesses", "right", "delta", "epsilon"),
    [
        (100, 100, 75, 0, 0.702),
        (100, 100, 75, 1e-4, 0.699),
        (1000, 100, 75, 1e-4, 0.673),
        (100, 100, 50, 0, 0),
    ],
)
def test_the_one_run_bound_on_the_examples_of_steinke_et_al(
    canaries, guesses, right, delta, epsilon
):
    assert stats.one_run_epsilon(canaries, guesses, right, delta) == pytest.approx(
        epsilon, abs=0.001
    )


def test_without_delta_the_one_run_bound_is_a_clopper_pearson_bound():
    low = scipy.stats.binomtest(75, 100, alternative="greater").proportion_ci().low
    assert stats.one_run_epsilon(100, 100, 75, 0) == pytest.approx(np.log(low / (1 - low)))
