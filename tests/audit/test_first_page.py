"""Every branch of the report's first page agrees with the numbers behind it."""

import copy
import html
import re

import pytest

from entleak.auditing.evidence import confirmation, grades, verdicts
from entleak.auditing.views import outcome, report
from helpers.storage import results

WAYS = ["weights", "probabilities", "labels"]


def first_page(measured, verdict):
    page = report.render(measured, verdict).partition("</style>")[2].partition('class="page"')[0]
    # A message marks a setting with backticks, and the page must set it as code.
    assert "`" not in page
    page = re.sub(r"</?code>", "`", page)
    return " ".join(html.unescape(re.sub(r"<[^>]*>?", " ", page)).split())


def stored(folder):
    return results.read_csv(folder / "results.csv"), verdicts.read(folder / "verdict.json")


def with_grade(one, word, grade):
    """A verdict, as `decide_all` gives it, whose names and texts are alike."""
    finding = {"verdict": word, "grade": grade, "reason": "Because.", "bound": 0.1}
    finding |= {"severity": "slight", "summary": "Some.", "cause": "too_few_controls"}
    finding |= (
        {"proof": {"effect": 0.18, "caught": 0.024, "unit": "person"}}
        if grade == "certified"
        else {}
    )
    whole = finding | {"findings": dict.fromkeys(verdicts.UNITS, finding)}
    one |= whole | {"access": dict.fromkeys(WAYS, whole)}


@pytest.mark.parametrize("grade", grades.GRADES)
@pytest.mark.parametrize("way", WAYS)
def test_a_repair_leads_with_the_model_that_the_reader_gets(way, grade, mended):
    measured, verdict = stored(mended / "figures/repair")
    verdict["provenance"]["settings"]["audit"]["share"] = way
    for one in verdict["setups"]:
        with_grade(one, "leak", grade if one["setup"] == "dp_head" else "exceeds")
    pick = {
        "setup": "dp_head",
        "verdict": "leak",
        "grade": grade,
        "folder": "models/F",
        "loading": "L",
    }
    verdict["recommended"] = pick if grade in grades.ACCEPTED else None
    page = first_page(measured, verdict)
    accuracy = results.select(measured, "accuracy").set_index("setup").value
    assert f"accuracy of {accuracy['dp_head']:.1%}" in page and "Leak found" not in page
    assert ("You may take" in page) == ("models/F" in page) == (grade in grades.ACCEPTED)
    if grade in grades.ACCEPTED:
        assert f"before repair has an accuracy of {accuracy['audited']:.1%}" in page
        constant = results.select(measured, "majority_accuracy").value.max()
        assert f"largest class has an accuracy of {constant:.1%}" in page
        assert page.count(outcome.GRADE_WORDS[grade]) == 2
        assert ("and share its files" in page) == (way == "weights")
        assert ("59 times in 100" in page) == ("2.4%" in page) == (grade == "certified")
    else:
        assert f"For texts its grade is “{outcome.GRADE_WORDS[grade].lower()}”" in page


@pytest.mark.parametrize(
    ("word", "grade"),
    [("leak", grade) for grade in grades.GRADES]
    + [("none_found", grade) for grade in grades.GRADES[1:]]
    + [("inconclusive", "unknown"), ("inconclusive", "certified")],
)
def test_an_audits_decision_follows_its_verdict_and_its_grade(word, grade, seen):
    measured, verdict = copy.deepcopy(stored(seen / "figures/audit"))
    with_grade(verdict, word, grade)
    page = first_page(measured, verdict)
    assert page.count(outcome.GRADE_WORDS[grade]) == 2
    is_barred = word == "leak" and grade not in grades.ACCEPTED
    assert ("Do not give" in page) == ("as private as its training data" in page) == is_barred
    assert ("does not clear the model" in page) == (word == "inconclusive")


@pytest.mark.parametrize("cause", confirmation.REASONS)
@pytest.mark.parametrize("has_a_pick", [True, False])
def test_a_passing_grade_that_was_passed_over_is_explained(cause, has_a_pick, mended):
    measured, verdict = stored(mended / "figures/repair")
    for one in verdict["setups"]:
        is_passing = one["setup"] in ("frozen_embeddings", "dp_head" * has_a_pick)
        with_grade(one, "leak", "within_tolerance" if is_passing else "exceeds")
        if one["setup"] == "frozen_embeddings":
            one["access"]["weights"]["unconfirmed"] = cause
    pick = {"setup": "dp_head", "verdict": "leak", "grade": "within_tolerance"}
    verdict["recommended"] = pick if has_a_pick else None
    assert first_page(measured, verdict).count(confirmation.REASONS[cause]) == 1


def test_the_first_page_gives_the_real_leak_and_not_that_of_the_planted_names(smoke):
    measured, verdict = stored(smoke / "figures/smoke")
    page = first_page(measured, verdict)
    for units, kind in verdicts.UNITS.items():
        finding = verdict["findings"][units]
        assert f"The leak of {kind} is severe. {finding['summary']}" in page
        assert f"picks that one {50 + 50 * finding['effect']:.0f} times in 100" in page
    assert "100 times in 100" not in page
    assert "Members hit" not in report.render(measured, verdict)

    verdict["attacks"] = [test for test in verdict["attacks"] if test["units"] == "canaries"]
    verdict["findings"] = verdicts.unsettled("only_canaries")["findings"]
    assert "Shown two invented names" in first_page(measured, verdict)
