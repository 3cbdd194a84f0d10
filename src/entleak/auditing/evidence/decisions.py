"""When a model passes, for each way of sharing it. Notebook 5b explains the rules."""

from collections.abc import Iterable
from dataclasses import asdict

import numpy as np
import pandas as pd

from entleak.auditing.evidence import grades, verdicts
from helpers.settings.config import AUDITED
from helpers.storage import results


def least_room(controls: pd.Series | float) -> pd.Series | float:
    return 1.96 * np.sqrt(2 / (3 * controls))


def growth_to_settle(tests: pd.DataFrame, margin: float) -> float:
    """By what factor the controls must grow, if the effects stay as they are."""
    effect = tests.effect.clip(lower=0)
    wanted = np.maximum(margin - effect, effect / 1.5)  # An alarm takes about 1.5 times the room.
    return float((((tests.bound - effect) / wanted) ** 2).max())


def seeing(tests: pd.DataFrame) -> pd.DataFrame:
    """The attacks whose silence says something: they apply, vary, and are not known to be blind."""
    return tests[~tests.blind & ~tests.degenerate & tests.applies & (tests.access != "none")]


def finding(tests: pd.DataFrame, needs: list[str], margin: float, controls: int) -> dict:
    """From one model's tests of names, or of texts. One that sees must meet each of `needs`."""
    if tests.leak.any():
        leaking = tests[tests.leak]
        return verdicts.leak(leaking, tests.base_alarm.any()) | verdicts.weighed(leaking)
    if tests.alarm.any() or tests.sides_differ.any():
        return verdicts.inconclusive("sides_differ")
    for need in needs:
        tried = tests.query(need)
        if tried.empty:
            return verdicts.inconclusive("too_few_controls")
        if seeing(tried).empty:
            cause = "blind_attacks" if tried.applies.any() else "no_attack_applied"
            return verdicts.inconclusive(cause)
    able_to_see = seeing(tests)
    bound = able_to_see.bound.max()
    if bound >= margin:
        more = controls * (growth_to_settle(able_to_see, margin) - 1)
        in_tens = int(np.ceil(more / 10 + 1e-9)) * 10
        return verdicts.too_wide(bound, margin, in_tens)
    return verdicts.none_found(able_to_see, bound)


ON_OUTPUTS = "access in ['probabilities', 'labels']"
# For each way of sharing: the attacks that it allows, and what texts and names need to be cleared.
SHARING: dict[str, tuple[list[str], dict[str, list[str]]]] = {
    "weights": (
        ["weights", "probabilities", "labels", "training"],
        {
            "records": ["access == 'weights' and reads == 'model'", ON_OUTPUTS],
            "names": ["reads != 'samples'"],
        },
    ),
    "probabilities": (
        ["probabilities", "labels", "training"],
        {"records": ["access == 'probabilities'"], "names": []},
    ),
    "labels": (["labels"], {"records": ["access == 'labels'"], "names": []}),
}


def decide(
    tests: pd.DataFrame, shared: str, margin: float, controls: int, doubt: str | None = None
) -> dict:
    """One model's verdict and findings. `doubt` is a cause that keeps its names from passing."""
    allowed, needs = SHARING[shared]
    tests = tests[tests.access.isin([*allowed, "none"])]
    findings = {}
    for units in needs:
        own = tests[tests.units == units]
        if needs[units] or len(seeing(own)) or own.alarm.any():
            findings[units] = finding(own, needs[units], margin, controls)
    if tests.leak[tests.units == "canaries"].any():
        doubt = "only_canaries"
    if doubt and findings.get("names", {}).get("verdict") != "leak":
        findings["names"] = verdicts.inconclusive(doubt)
    if not controls:
        findings = dict.fromkeys(needs, verdicts.inconclusive("no_controls"))
    if tests.leak.any():
        return verdicts.leak(tests[tests.leak], tests.base_alarm.any()) | {"findings": findings}
    unsettled = [part for part in findings.values() if part["verdict"] == "inconclusive"]
    if unsettled:  # The cause that more controls would not cure, or else the one that needs most.
        hardest = max(unsettled, key=lambda part: part.get("more_controls", np.inf))
        return hardest | {"findings": findings}
    able_to_see = seeing(tests[tests.units != "canaries"])
    return verdicts.none_found(able_to_see, able_to_see.bound.max()) | {"findings": findings}


def _proof_for(units: str, proof: grades.Proof | None, tests: pd.DataFrame) -> grades.Proof | None:
    """The guarantee, if it covers names or texts and no attack speaks against it."""
    if proof is None or proof.is_contradicted(tests):
        return None
    if units == "records":
        return proof if proof.covers_texts else None
    # A name that leaks all the same is one that other persons wrote about.
    names_leak = tests.leak[tests.units == "names"].any()
    return proof if proof.covers_names and not names_leak else None


def _grade(
    units: str,
    tests: pd.DataFrame,
    needs: list[str],
    margin: float,
    doubt: str | None,
    proof: grades.Proof | None,
) -> dict:
    """The grade of names or of texts, and the guarantee that it rests on, if any."""
    own = counted = tests[tests.units == units]
    proof = _proof_for(units, proof, tests)
    is_in_doubt = own.sides_differ.any() or (own.alarm & ~own.leak).any()
    if units == "names":
        planted = tests[tests.units == "canaries"]
        counted = pd.concat([own, planted])
        is_in_doubt = is_in_doubt or doubt or planted.leak.any()
        if is_in_doubt:
            proof = None

    # Only attacks that could have seen a leak can clear a model, and each need takes one.
    meets_needs = len(seeing(own)) and all(len(seeing(own.query(need))) for need in needs)
    clearing = seeing(own) if meets_needs and not is_in_doubt else None
    grade = grades.grade_of(counted, clearing, margin, proof)
    return {"grade": grade, "proof": asdict(proof)} if proof else {"grade": grade}


def graded(
    verdict: dict,
    tests: pd.DataFrame,
    shared: str,
    margin: float,
    doubt: str | None = None,
    proof: grades.Proof | None = None,
) -> dict:
    """The verdict of `decide`, with a grade for names, one for texts, and the weaker of the two."""
    allowed, needs = SHARING[shared]
    tests = tests[tests.access.isin([*allowed, "none"])]
    findings = {
        units: part | _grade(units, tests, needs[units], margin, doubt, proof)
        for units, part in verdict["findings"].items()
    }
    given = [part["grade"] for part in findings.values()]
    if "names" not in findings and not _proof_for("names", proof, tests):
        # No attack on names works here. The grade is that of the texts, but certifies no name.
        given.append("within_tolerance")
    verdict = verdict | {"findings": findings, "grade": grades.weakest(given)}
    if proof:
        verdict["proof"] = asdict(proof)
    return verdict


MOST_UNREAD = 0.05


def came_from_elsewhere(measured: pd.DataFrame, setup: str) -> bool:
    """The user's own model, or one that kept its layers."""
    is_restored = len(results.select(measured, "setting", setup=setup, group="restored")) > 0
    return (setup == AUDITED or is_restored) and AUDITED in set(measured.setup.dropna())


def doubt_about_names(
    measured: pd.DataFrame, tests: pd.DataFrame, setup: str, margin: float
) -> str | None:
    """From one dataset's results, and the tests of one of its setups."""
    listed = results.select(measured, "pairs", group="listed_names").value.sum()
    is_enough = listed > 0 and least_room(listed) < margin
    causes = [] if is_enough else ["other_language", "lower_case", "capitals"]
    if came_from_elsewhere(measured, setup):
        causes.append("unread_rows")
    unread = {cause: results.select(measured, cause).value.sum() for cause in causes}
    if sum(unread.values()) > MOST_UNREAD:
        return max(unread, key=unread.__getitem__)
    rewrites = results.select(measured, "setting", setup=setup, group="rewrites").value.any()
    survivors = results.select(measured, "tagger_missed", group="name_like_words").hits.any()
    is_tested = (seeing(tests).units == "names").any()
    return "names_survive" if rewrites and survivors and not is_tested else None


def decide_all(
    tests: pd.DataFrame,
    measured: pd.DataFrame,
    setup: str,
    margin: float,
    closed: Iterable[str] = (),
    listed_names: int = 0,
    is_trusted: bool = False,
) -> dict:
    """The verdict for each way of sharing is under `access`. Those in `closed` were not tested."""
    sizes = results.select(measured, "rows").set_index("group").value
    controls = int(sizes.get("control", sizes.get("test", 0)))
    doubt = doubt_about_names(measured, tests, setup, margin)
    proof = grades.Proof.of(measured, setup)
    grades.hold_to_proof(tests, measured, setup)
    checks = results.select(measured, "input_check").set_index("group").value.eq(1).to_dict()
    ways = {}
    for shared in SHARING:
        verdict = decide(tests, shared, margin, controls, doubt)
        verdict = graded(verdict, tests, shared, margin, doubt, proof)
        if shared in closed:
            verdict = verdicts.unsettled("not_tested")
        if came_from_elsewhere(measured, setup):
            verdict = verdicts.held_to(verdict, checks, is_trusted)
        ways[shared] = verdict
    if listed_names:
        ways["weights"] = verdicts.with_listed_names(ways["weights"], listed_names)
    top = ways[next((shared for shared in SHARING if shared not in closed), "weights")]
    findings = {"names": verdicts.unsettled("not_tested")["findings"]["names"]} | top["findings"]
    grade = grades.weakest(part["grade"] for part in findings.values())
    return {**top, "grade": grade, "findings": findings, "access": ways}
