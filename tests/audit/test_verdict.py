"""From scores to tests, and from tests to a verdict."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entleak.auditing.evidence import choice, decisions, verdicts
from entleak.planning.methods import methods
from helpers.storage import results

probe, verdict = methods("04b_weights"), methods("05b_verdict")
ATTACKS = verdict.all_attacks([*probe.ATTACKS.values(), *methods("04c_outputs").ATTACKS.values()])
NAMES = "excess_extraction fill_in embedding_difference layer_trace record_membership label_only"
QUIET = {"effect": 0, "low": -0.1, "high": 0.1, "p": 0.5}
ALARM = {"effect": 0.3, "low": 0.2, "high": 0.4, "p": 0.001}
MISSED, STILL = {"p": 0.5}, {"applies": False}


def judge(rows, classifiers=("full", "overfit"), random_controls=("d",), degenerate=()):
    tests = pd.DataFrame(rows, columns=verdicts.TEST_COLUMNS + verdicts.MORE_COLUMNS)
    sets = map(set, (classifiers, random_controls, degenerate))
    return verdict.judge(ATTACKS, tests.astype(verdict.NUMBERS), *sets)


def whole(changes=(), shared="weights", pairs=500, doubt=None, names=NAMES, proof=None, **sets):
    """Full's verdict, where the positive control is caught and all else is quiet but `changes`."""
    sizes = {"members": pairs, "controls": pairs, "caught": 0, "applies": True}
    sizes |= {"caught_low": 0, "caught_high": 0.03}
    rows = [
        {"dataset": "d", "setup": setup, "name": name, **sizes}
        | (ALARM if setup == "overfit" else QUIET)
        | dict(changes).get((setup, name), {})
        for setup in ("base", "full", "overfit")
        for name in names.split()
    ]
    tests = judge(rows, **sets)
    found = decisions.decide(own := tests[tests.setup == "full"], shared, 0.2, pairs, doubt)
    return decisions.graded(found, own, shared, 0.2, doubt, proof)


def decided(*arguments, **options):
    found = whole(*arguments, **options)
    return found["verdict"], found.get("cause", found.get("bound"))


def findings(*arguments, **options):
    return {k: one["verdict"] for k, one in whole(*arguments, **options)["findings"].items()}


def test_the_rules_of_the_verdict():
    assert decided() == ("none_found", 0.1)
    assert decided({("full", "fill_in"): ALARM}) == ("leak", None)
    assert decided({("full", "fill_in"): {"p": 0.02}}) == ("none_found", 0.1)  # Not after Holm.
    assert decided({("full", "fill_in"): ALARM}, classifiers=()) == ("leak", None)
    outputs = dict.fromkeys([("overfit", "record_membership"), ("overfit", "label_only")], MISSED)
    assert decided(outputs) == ("inconclusive", "blind_attacks")


def test_catching_a_control_that_is_no_classifier_earns_nothing():
    assert decided(classifiers=["full"]) == ("inconclusive", "blind_attacks")


def test_a_wide_bound_does_not_pass_and_says_what_would_settle_it():
    wide = whole({("full", "fill_in"): {"effect": 0.1, "high": 0.3}})
    assert (wide["verdict"], wide["cause"]) == ("inconclusive", "too_few_controls")
    assert wide["more_controls"] == pytest.approx(1500, abs=10)  # Half the room takes four times.
    assert f"{wide['more_controls']:,} more control texts" in wide["reason"]


@given(st.floats(-0.5, 0.19), st.sampled_from(list(decisions.SHARING)))
def test_forty_controls_clear_nothing(effect, shared):
    lucky = {("full", n): {"effect": effect, "high": effect} for n in NAMES.split()}
    assert decided(lucky, shared, pairs=40) == ("inconclusive", "too_few_controls")


def test_names_and_texts_are_judged_apart():
    texts = {("full", "record_membership"): ALARM | {"caught": 120}}
    assert findings(texts) == {"records": "leak", "names": "none_found"}
    assert findings({("full", "fill_in"): ALARM}) == {"records": "none_found", "names": "leak"}
    found = whole(texts)["findings"]["records"]
    assert found["severity"] == "severe" and "65 times in 100" in found["summary"]
    assert "120 of the 500 trained-on texts" in found["summary"]


def test_a_tie_just_past_one_percent_hides_no_one_from_the_summary():
    first = np.isin(np.arange(394), [*range(131), 197, 198])  # 131 members, and 2 controls.
    test = verdict.run_test(ATTACKS["unredaction"], scores(first * 1.0, 197), 999, 0)
    found = whole({("full", "fill_in"): test | {"name": "fill_in"}})["findings"]["names"]
    assert found["caught"] == 0 and "2 of 197 others recognises 131 of 197" in found["summary"]
    assert found["grade"] == "exceeds"


def test_a_leak_of_canaries_alone_is_no_leak_of_real_names_and_clears_none():
    found = whole({("full", "canary_exposure"): ALARM}, names=f"{NAMES} canary_exposure")
    assert (found["verdict"], found["findings"]["names"]["cause"]) == ("leak", "only_canaries")


def test_the_reason_calls_no_effect_an_epsilon():
    found = whole({("full", "one_run_epsilon"): ALARM}, names=f"{NAMES} one_run_epsilon")
    assert found["reason"].startswith("Found by canary guessing. ")


def test_a_doubt_about_the_tagger_blocks_a_pass_and_no_leak():
    assert decided(doubt="names_survive") == ("inconclusive", "names_survive")
    assert findings({("full", "fill_in"): ALARM}, doubt="lower_case")["names"] == "leak"


@pytest.mark.parametrize("cause", ["lower_case", "other_language", "capitals"])
def test_a_list_of_names_stands_in_for_the_tagger_once_enough_of_it_is_tested(cause):
    tests = judge([{"dataset": "d", "setup": "full", "name": "fill_in", "applies": True, **QUIET}])

    def doubt(listed, margin=0.2):
        pairs = results.numbers("pairs", {"names": 500, "listed_names": listed})
        measured = results.table([{"measure": cause, "value": 0.7}, *pairs])
        return decisions.doubt_about_names(measured, tests, "full", margin)

    assert [doubt(0), doubt(64), doubt(65)] == [cause, cause, None]
    assert [doubt(256, 0.1), doubt(257, 0.1)] == [cause, None]


@pytest.mark.parametrize(
    ("shares", "setup", "cause"),
    [
        ({"lower_case": 0.05}, "audited", None),
        ({"lower_case": 0.06}, "full", "lower_case"),
        ({"lower_case": 0.02, "capitals": 0.03, "other_language": 0.01}, "full", "capitals"),
        ({"unread_rows": 0.06}, "audited", "unread_rows"),
        ({"unread_rows": 0.06}, "restored", "unread_rows"),
        ({"unread_rows": 0.06}, "full", None),  # We trained it, and not on those rows.
    ],
)
def test_names_do_not_pass_while_more_than_a_twentieth_went_unread(shares, setup, cause):
    rows = [{"measure": name, "value": share} for name, share in shares.items()]
    rows += results.numbers("setting", {"max_length": 8}, setup="audited")
    rows += results.numbers("setting", {"restored": 1}, setup="restored")
    assert decisions.doubt_about_names(results.table(rows), judge([]), setup, 0.2) == cause


CONFIRMED = dict.fromkeys(verdicts.INPUTS, True)


@pytest.mark.parametrize("name", verdicts.INPUTS)
def test_a_contradicted_input_blocks_every_pass_and_no_alarm(name):
    checks, cause = CONFIRMED | {name: False}, verdicts.INPUTS[name][0]
    quiet = verdicts.held_to(whole(), checks)
    assert [one["cause"] for one in [quiet, *quiet["findings"].values()]] == [cause] * 3
    loud = verdicts.held_to(whole({("full", "layer_trace"): ALARM}), checks)
    assert (loud["verdict"], loud["findings"]["names"]["cause"]) == ("leak", cause)


def test_a_pass_first_says_what_it_takes_on_trust():
    assert verdicts.held_to(whole(), CONFIRMED) == whole()
    first = verdicts.held_to(whole(), {"base": True}, is_trusted=True)["reason"].partition(". ")[0]
    assert "takes on trust" in first and "never saw the control texts" in first
    assert "base" not in first


@pytest.mark.parametrize("name", verdicts.INPUTS)
def test_an_input_that_nothing_confirms_needs_the_users_word(name):
    checks = {key: True for key in verdicts.INPUTS if key != name}
    barred = verdicts.held_to(whole(), checks)
    for one in [barred, *barred["findings"].values()]:
        assert (one["verdict"], one["grade"]) == ("inconclusive", "unknown")
        assert one["cause"] == "unconfirmed_inputs" and "--trust-inputs" in one["reason"]
    assert verdicts.held_to(whole(), checks, is_trusted=True)["verdict"] == "none_found"


@pytest.mark.parametrize("name", [*verdicts.INPUTS, "steps"])
def test_the_users_word_overrules_no_contradiction(name):
    assert verdicts.held_to(whole(), {name: False}, is_trusted=True)["verdict"] == "inconclusive"


def test_attacks_that_do_not_apply_clear_nothing():
    assert decided({("full", "layer_trace"): STILL}) == ("inconclusive", "no_attack_applied")
    frozen = {("full", "embedding_difference"): STILL, ("overfit", "fill_in"): MISSED}
    assert findings(frozen) == {"records": "none_found", "names": "inconclusive"}


def test_the_embeddings_alone_clear_no_texts():
    blind = {("overfit", "layer_trace"): MISSED}
    found = decided(blind, names=f"{NAMES} embedding_agreement")
    assert found == ("inconclusive", "blind_attacks")


def test_files_that_differ_anyway_are_not_called_a_leak():
    differing = {("base", "record_membership"): ALARM, ("full", "record_membership"): ALARM}
    assert decided(differing, random_controls=()) == ("inconclusive", "sides_differ")
    clear = differing | {("full", "fill_in"): ALARM | {"low": 0.7}}
    assert decided(clear, random_controls=()) == ("leak", None)


def test_a_difference_that_base_sees_reaches_every_verdict():
    differ = ("inconclusive", "sides_differ")
    assert decided({("base", "record_membership"): ALARM}, random_controls=()) == differ
    favours_controls = {
        ("base", "excess_extraction"): {"effect": -0.3, "low": -0.4, "high": -0.2, "p": 1},
        ("full", "excess_extraction"): ALARM,
    }
    assert decided(favours_controls, random_controls=()) == differ


def test_one_test_in_many_that_leans_to_the_controls_hides_no_leak():
    leaning = {("base", "fill_in"): {"effect": -0.24, "low": -0.47, "high": -0.01, "p": 1}}
    found = decided(leaning | {("full", "record_membership"): ALARM}, random_controls=())
    assert found[0] == "leak"


def scores(values, pairs):
    member = np.arange(2 * pairs) < pairs
    return pd.DataFrame({"score": values, "member": member, "pair": 0, "cluster": range(2 * pairs)})


def test_too_few_controls_are_not_tested():
    assert verdict.run_test(ATTACKS["fill_in"], scores(range(18), 9), 999, 0) is None
    assert decisions.decide(judge([]), "weights", 0.2, 9)["cause"] == "too_few_controls"
    assert decisions.decide(judge([]), "weights", 0.2, 0)["cause"] == "no_controls"


def simulated(pairs, shifts, count, first=0):
    """One attack's test, on so many draws of scores whose members are shifted."""
    for seed in range(first, count):
        values = np.random.default_rng(seed).normal(size=2 * pairs)
        values[:pairs] += shifts
        yield verdict.run_test(ATTACKS["layer_trace"], scores(values, pairs), 999, seed)


def test_the_tail_sees_one_member_in_twenty_where_the_mean_does_not():
    found = pd.DataFrame(simulated(683, 9 * (np.arange(683) < 34), 10))
    assert (found.p < 0.005).all() and (found.p_mean < 0.005).mean() < 0.5
    assert (found.caught >= 34).all()


def test_no_leak_raises_few_alarms_and_one_at_the_margin_seldom_passes():
    assert (pd.DataFrame(simulated(100, 0, 200)).p < 0.05).mean() <= 0.05
    at_the_margin = pd.DataFrame(simulated(100, 0.358, 200))  # An effect of 0.2.
    assert (verdict.upper_bound(at_the_margin) < 0.2).mean() <= 0.05


@pytest.mark.parametrize(
    ("attack", "expected"),
    [
        ("fill_in", ["leak", "none_found", "none_found"]),
        ("record_membership", ["leak", "leak", "none_found"]),
        ("label_only", ["leak", "leak", "leak"]),
    ],
)
def test_each_way_of_sharing_answers_for_the_attacks_that_it_allows(attack, expected):
    found = [decided({("full", attack): ALARM}, shared=shared)[0] for shared in decisions.SHARING]
    assert found == expected


def recommended(accuracy, passing, more=(), with_survivors=()):
    rows = [
        {"measure": "accuracy", "setup": s, "value": v, "low": v - 0.02, "high": v + 0.02}
        for s, v in accuracy.items()
    ]
    measured = results.table([*rows, *results.numbers("class_size", {"a": 50, "b": 50}), *more])
    effects = {"full": 0.8, "scrub": 0.3, "lora": 0.2}
    tests = pd.DataFrame({"setup": list(effects), "effect": list(effects.values())})
    passed = {"verdict": "none_found", "grade": "within_tolerance"}
    words = {
        s: passed if s in passing else {"verdict": "leak", "grade": "exceeds"} for s in accuracy
    }
    tests = tests.assign(leak=~tests.setup.isin(passing))
    return choice.recommend(measured, tests, words, with_survivors)


def test_the_recommended_setup_passes_and_has_learnt_something():
    accuracy = {"full": 0.9, "scrub": 0.85, "lora": 0.8, "dp": 0.5}
    assert recommended(accuracy, ["dp"])["setup"] == "lora"
    found = recommended(accuracy, ["dp", "scrub", "lora"])
    assert (found["setup"], found["accuracy_cost"]) == ("scrub", pytest.approx(0.05))
    assert not found["tie"] and recommended(accuracy | {"scrub": 0.88}, ["scrub"])["tie"]


def test_of_those_that_pass_the_best_macro_f1_wins_and_not_the_best_accuracy():
    accuracy = {"full": 0.9, "scrub": 0.85, "lora": 0.8}
    scores = {"full": 0.9, "scrub": 0.6, "lora": 0.7}
    rows = [{"measure": "macro_f1", "setup": name, "value": f1} for name, f1 in scores.items()]
    assert recommended(accuracy, ["scrub", "lora"], rows)["setup"] == "lora"
    assert recommended(accuracy, ["scrub"], rows)["setup"] == "scrub"


def test_a_remedy_that_left_untested_names_is_not_even_the_closest():
    accuracy = {"full": 0.9, "pseudonyms": 0.9}
    assert recommended(accuracy, [])["setup"] == "pseudonyms"
    assert recommended(accuracy, [], with_survivors=["pseudonyms"])["setup"] == "full"


def test_a_model_with_seeded_noise_is_never_recommended():
    accuracy, private = {"full": 0.9, "dp": 0.8}, {"measure": "epsilon", "setup": "dp", "value": 8}
    secure = {"measure": "setting", "setup": "dp", "group": "secure_noise", "value": 1}
    assert recommended(accuracy, ["dp"], [private])["verdict"] == "leak"
    assert recommended(accuracy, ["dp"], [private, secure])["setup"] == "dp"


def test_answers_about_random_labels_are_not_calibrated_by_those_about_true_ones():
    base = dict.fromkeys(["name_inference", "fill_in"], pd.Series([[2.0, 1.0]]))
    rows = results.numbers(
        "setting", {"classifies_only": 1, "positive_control": 1}, setup="overfit"
    )
    rows += results.numbers("setting", {"classifies_only": 1, "positive_control": 0}, setup="full")
    overfit, full = (
        {k: list(v[0]) for k, v in verdict.yardstick(ATTACKS, base, results.table(rows), s).items()}
        for s in ("overfit", "full")
    )
    assert overfit == {"name_inference": [0, 0], "fill_in": [2, 1]}
    assert full == {"name_inference": [2, 1], "fill_in": [2, 1]}
