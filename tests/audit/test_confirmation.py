"""Several candidates without a guarantee get one chance to pass between them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from entleak.auditing.evidence import choice, confirmation
from entleak.auditing.export import _objection
from entleak.auditing.views import outcome
from helpers.storage import results

ROWS = np.arange(8000)
RECORDS = pd.DataFrame(
    {"row": ROWS, "cluster": ROWS, "pair": ROWS // 2, "member": ROWS % 2 == 0, "label": ROWS % 3}
)


def scores(effect, seed):
    shift = np.sqrt(2) * norm.ppf((1 + effect) / 2)
    noise = np.random.default_rng(seed).normal(size=len(ROWS))
    return RECORDS.assign(attack="an attack", score=noise + shift * RECORDS.member)


def answers(is_right):
    chosen = np.where(is_right, RECORDS.label, (RECORDS.label + 1) % 3)
    return pd.DataFrame({"row": ROWS, "logits": list(np.eye(3)[chosen])})


def test_a_quarter_of_each_side_chooses_and_no_cluster_is_split():
    shares = confirmation.chooses(RECORDS).groupby(RECORDS.member).mean()
    assert list(shares) == pytest.approx([0.25, 0.25], abs=0.03)
    threads = RECORDS.assign(cluster=ROWS // 5)
    assert confirmation.chooses(threads).groupby(threads.cluster).nunique().max() == 1


def test_the_largest_effect_is_twice_the_best_auc_less_one():
    strong, weak = scores(0.4, 0), scores(0.1, 1).assign(attack="another")
    found = confirmation.largest_effect(pd.concat([strong, weak], ignore_index=True))
    assert found == pytest.approx(2 * roc_auc_score(strong.member, strong.score) - 1)


@pytest.mark.parametrize(
    ("effects", "chosen"), [((0.5, 0.1, 0), "good"), ((0, 0, 0), "best"), ((0.8, 0.6, 0.4), "poor")]
)
def test_the_nominee_is_the_most_useful_under_the_margin(effects, chosen):
    given = {"best": answers(ROWS % 10 < 9), "good": answers(ROWS % 10 < 7)}
    given["poor"] = answers(ROWS % 10 < 3)
    evidence = {setup: scores(effect, 0) for setup, effect in zip(given, effects, strict=True)}
    assert confirmation.nominee(evidence, given, RECORDS, 0.2) == chosen


@pytest.mark.parametrize("seed", range(5))
def test_the_confirming_controls_have_no_say(seed):
    rng, chooses = np.random.default_rng(seed), confirmation.chooses(RECORDS)
    evidence = {setup: scores(0.2, rng) for setup in "abcd"}
    right = {setup: rng.random(len(ROWS)) < 0.7 for setup in evidence}
    chosen = confirmation.nominee(evidence, {s: answers(right[s]) for s in right}, RECORDS, 0.2)
    for setup, own in evidence.items():  # Elsewhere it is now the worst, and the others perfect.
        own.loc[~chooses, "score"] = 9.0 * own.member * (setup == chosen)
        right[setup] = np.where(chooses, right[setup], setup != chosen)
    given = {setup: answers(right[setup]) for setup in right}
    assert confirmation.nominee(evidence, given, RECORDS, 0.2) == chosen


def test_a_weak_guarantee_counts_as_none_and_an_unconfirmed_pass_loses():
    accuracy = {"head": 0.7, "loose_head": 0.8, "frozen": 0.9, "useless": 0.5}
    rows = [
        {"measure": "accuracy", "setup": s, "value": v, "low": v - 0.02, "high": v + 0.02}
        for s, v in accuracy.items()
    ]
    measured = results.table([*rows, *results.numbers("class_size", {"a": 50, "b": 50})])
    judged = {setup: {"verdict": "none_found", "grade": "within_tolerance"} for setup in accuracy}
    judged["head"]["proof"], judged["loose_head"]["proof"] = {"effect": 0.19}, {"effect": 0.76}
    assert confirmation.unproven(measured, judged, 0.2) == ["loose_head", "frozen"]

    tests = pd.DataFrame({"setup": list(accuracy), "effect": 0.0, "leak": False})
    assert choice.recommend(measured, tests, judged)["setup"] == "frozen"
    judged["frozen"]["unconfirmed"] = "not_confirmed"
    judged["loose_head"]["unconfirmed"] = "not_chosen"
    assert choice.recommend(measured, tests, judged)["setup"] == "head"


@pytest.mark.parametrize("cause", confirmation.REASONS)
def test_export_refuses_a_candidate_that_was_passed_over(cause):
    found = {"verdict": "none_found", "grade": "within_tolerance", "reason": "Because."}
    verdict = {"setups": [{"setup": "lora", "access": {"weights": found}}]}
    assert _objection("lora", None, verdict, "weights") is None
    found["unconfirmed"] = cause
    assert confirmation.REASONS[cause] in _objection("lora", None, verdict, "weights")


def test_export_refuses_a_stored_pass_on_trust_that_nobody_asked_for():
    found = {"verdict": "none_found", "grade": "within_tolerance", "reason": "", "on_trust": "All."}
    verdict = {"setups": [{"setup": "audited", "access": {"weights": found}}]}
    assert "--trust-inputs" in _objection("audited", None, verdict, "weights")
    assert _objection("audited", None, verdict, "weights", is_trusted=True) is None


def test_advice_to_bring_more_texts_names_the_settings_that_could_leave_them_unused():
    undecided = outcome.in_words({"verdict": "leak", "grade": "unknown"}, "records", 0.2)
    for advice in undecided, confirmation.REASONS["not_confirmed"]:
        assert "More held-out texts" in advice
        assert all(f"`audit.{cap}`" in advice for cap in ["records", "names", "swapped_names"])
