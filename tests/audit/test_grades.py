"""How large a leak is, and what a guarantee proves."""

import numpy as np
import pandas as pd
import pytest
from test_verdict import ALARM, CONFIRMED, MISSED, NAMES, judge, simulated, whole

from entleak.auditing.evidence import grades, privacy, stats, verdicts
from entleak.auditing.views import outcome
from helpers import JobError
from helpers.storage import results
from helpers.storage.intervals import rate

SLIGHT = {"effect": 0.08, "low": 0.03, "high": 0.13, "p": 0.001}
LARGE = ALARM | {"low": 0.25}
ROW, PERSON = grades.Proof(0.15, 0.02, "row"), grades.Proof(0.15, 0.02, "person", True)


def graded(*arguments, **options):
    found = whole(*arguments, **options)
    return (
        found["grade"],
        found["findings"]["records"]["grade"],
        found["findings"]["names"]["grade"],
    )


@pytest.mark.parametrize(
    ("epsilon", "effect", "caught"), [(1, 0.15, 0.020), (1.37, 0.20, 0.024), (8, 0.76, 0.25)]
)
def test_what_a_guarantee_allows(epsilon, effect, caught):
    found = privacy.attack_bounds(epsilon, 1e-5, is_gaussian=True)
    assert found == pytest.approx((effect, caught), rel=0.03)
    assert np.greater(privacy.attack_bounds(epsilon, 1e-5, is_gaussian=False), found).all()


@pytest.mark.parametrize("margin", [0.05, 0.1, 0.2, 0.5])
def test_the_budget_is_the_largest_that_is_certified(margin):
    epsilon = privacy.certified_epsilon(margin, 1e-5)
    below, above = (privacy.attack_bounds(e, 1e-5, True)[0] for e in (epsilon, epsilon + 0.01))
    assert below < margin <= above and privacy.certified_epsilon(0.2, 1e-5) == 1.37


def test_a_significant_leak_can_be_within_tolerance():
    found = whole({("full", "layer_trace"): SLIGHT})
    assert (found["verdict"], found["grade"]) == ("leak", "within_tolerance")


@pytest.mark.parametrize(
    ("change", "grade"),
    [
        (LARGE, "exceeds"),
        (SLIGHT | {"caught_low": 0.06, "caught_high": 0.1}, "exceeds"),
        (SLIGHT | {"high": 0.21}, "unknown"),
        ({"caught_high": 0.06}, "unknown"),
    ],
)
def test_both_limits_count_and_the_weaker_grade_is_the_models(change, grade):
    assert graded({("full", "layer_trace"): change}) == (grade, grade, "within_tolerance")
    assert graded({("full", "fill_in"): change}) == (grade, "within_tolerance", grade)


def test_a_small_leak_is_no_pass_while_the_audit_is_in_doubt():
    small = {("full", "record_membership"): SLIGHT, ("full", "fill_in"): SLIGHT}
    assert graded(small | {("overfit", "layer_trace"): MISSED})[1] == "unknown"
    assert graded(small, doubt="lower_case")[2] == "unknown"
    assert graded(small | {("base", "label_only"): SLIGHT}, random_controls=())[0] == "unknown"
    assert graded(small, pairs=40)[0] == "unknown"
    planted = {("full", "canary_exposure"): SLIGHT}
    assert graded(planted, names=f"{NAMES} canary_exposure")[2] == "unknown"
    assert verdicts.with_listed_names(whole(small), 1)["grade"] == "exceeds"
    assert "takes on trust" in verdicts.held_to(whole(small), {}, is_trusted=True)["on_trust"]
    unconfirmed = verdicts.held_to(whole(small), {})
    assert (unconfirmed["verdict"], unconfirmed["grade"]) == ("leak", "unknown")
    assert "--trust-inputs" in outcome.in_words(unconfirmed["findings"]["records"], "records", 0.2)
    for name in verdicts.INPUTS:
        assert verdicts.held_to(whole(small), CONFIRMED | {name: False})["grade"] == "unknown"
        large = whole({("full", "fill_in"): LARGE})
        assert verdicts.held_to(large, CONFIRMED | {name: False})["grade"] == "exceeds"


def test_a_proof_certifies_texts_and_only_one_for_persons_certifies_names():
    assert graded(proof=ROW) == ("within_tolerance", "certified", "within_tolerance")
    served = [whole(shared="labels", proof=proof)["grade"] for proof in (ROW, PERSON)]
    assert served == ["within_tolerance", "certified"]
    assert graded(proof=ROW, pairs=40) == ("unknown", "certified", "unknown")
    assert graded(proof=PERSON, pairs=40) == ("certified",) * 3
    assert graded({("full", "fill_in"): LARGE}, proof=PERSON)[0] == "exceeds"
    assert graded(proof=grades.Proof(0.21, 0.03, "row"))[1] == "within_tolerance"
    assert graded({("full", "layer_trace"): ALARM | {"low": 0.17}}, proof=ROW)[1] == "unknown"


def test_a_proof_certifies_nothing_that_the_audit_speaks_against():
    wide = SLIGHT | {"effect": 0.35, "low": 0.19, "high": 0.5}
    assert graded({("full", "fill_in"): wide}, proof=PERSON) == ("unknown", "certified", "unknown")
    assert graded(proof=PERSON, doubt="lower_case")[2] == "unknown"
    assert graded(proof=grades.Proof(0.15, 0.02, "person"))[2] == "within_tolerance"
    in_the_tail = {("full", "layer_trace"): SLIGHT | {"caught_low": 0.04, "caught_high": 0.09}}
    assert graded(in_the_tail, proof=PERSON) == ("unknown", "unknown", "within_tolerance")


@pytest.mark.parametrize("row", [("dropped_rows", "beyond max_rows"), ("rows", "canary")])
def test_a_sample_of_the_file_or_planted_canaries_leave_no_proof(row):
    more = results.table(results.numbers(row[0], {row[1]: 10}))
    assert grades.Proof.of(head_results(), "full")
    assert grades.Proof.of(results.joined([head_results(), more]), "full") is None


@pytest.mark.parametrize(("rows", "grade"), [(0, "certified"), (70, "within_tolerance")])
def test_texts_with_many_near_copies_are_counted_and_not_certified(rows, grade):
    counted = results.table([{"measure": "near_copied_rows", **rate(rows, 1000)}], setup="full")
    measured = results.joined([head_results(), counted])
    assert graded(proof=grades.Proof.of(measured, "full"))[1] == grade
    assert any("70 of the 1,000 rows" in one for one in verdicts.warnings(measured)) == bool(rows)


def head_results(secure=1, repeated=0.0):
    rows = results.numbers("setting", {"secure_noise": secure, "gaussian_sums": 1})
    values = {"epsilon": 1, "delta": 1e-5, "repeated_rows": repeated}
    rows += [{"measure": name, "value": value} for name, value in values.items()]
    return results.table(rows, setup="full")


def test_an_attack_that_beats_the_proof_stops_the_run_and_seeded_noise_proves_nothing():
    def tests(effect):
        own = {"effect": effect, "low": effect - 0.05, "high": effect + 0.05, "p": 0.001}
        return judge([{"dataset": "d", "setup": "full", "name": "layer_trace", **own}])

    with pytest.raises(JobError, match="a fault in entleak"):
        grades.hold_to_proof(tests(0.3), head_results(), "full")
    grades.hold_to_proof(tests(0.21), head_results(), "full")
    grades.hold_to_proof(tests(0.3), head_results(repeated=0.5), "full")
    assert grades.Proof.of(head_results(secure=0), "full") is None


def test_with_no_overlap_the_interval_is_the_exact_binomial_one():
    member = np.arange(2000) < 1000
    scores = np.where(member, np.where(np.arange(2000) < 100, 2, 0), 1)
    assert stats.caught_interval(scores, member, range(2000)) == pytest.approx(
        (0.082, 0.12), abs=0.004
    )
    few = np.r_[0:1000, 1000:1100]  # A hundred controls cannot show a false alarm rate of 1%.
    assert stats.caught_interval(scores[few], member[few], few)[0] == 0


def test_a_tail_at_the_limit_is_seldom_graded_wrongly_and_no_leak_mostly_passes():
    # One member in 25 stands far out. With the 1% that luck catches, that makes 5%.
    at_the_limit = pd.DataFrame(
        next(simulated(500, 9 * (np.random.default_rng(n).random(500) < 0.0404), n + 1, n))
        for n in range(60)
    )
    assert (at_the_limit.caught_high < 0.05).mean() <= 0.05
    assert (at_the_limit.caught_low > 0.05).mean() <= 0.05
    assert (pd.DataFrame(simulated(1000, 0, 20)).caught_high < 0.05).mean() >= 0.9
