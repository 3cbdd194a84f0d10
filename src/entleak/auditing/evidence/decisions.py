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
    return tests[~tests.blind & ~tests.degenerate & tests.applies & (tests.access != "none")]


def finding(tests: pd.DataFrame, needs: list[str], margin: float, controls: int) -> dict:
    """From one model's tests of names, or of texts. One that sees must meet each of `needs`."""
    if tests.leak.any():
        leaking = tests[tests.leak]
        return verdicts.leak(leaking, tests.base_alarm.any()) | verdicts.weighed(leaking)
    if tests.alarm.any() or tests.sides_differ.any():
        return verdicts.inconclusive("sides_differ")
    for tried in map(tests.query, needs):
        if tried.empty:
            return verdicts.inconclusive("too_few_controls")
        if seeing(tried).empty:
            return verdicts.inconclusive(
                "blind_attacks" if tried.applies.any() else "no_attack_applied"
            )
    sighted = seeing(tests)
    if (bound := sighted.bound.max()) >= margin:
        more = int(np.ceil(controls * (growth_to_settle(sighted, margin) - 1) / 10 + 1e-9)) * 10
        return verdicts.too_wide(bound, margin, more)
    return verdicts.none_found(sighted, bound)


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
    findings = {
        units: finding(own, needs[units], margin, controls)
        for units in needs
        if len(seeing(own := tests[tests.units == units])) or own.alarm.any() or needs[units]
    }
    doubt = "only_canaries" if tests.leak[tests.units == "canaries"].any() else doubt
    if doubt and findings.get("names", {}).get("verdict") != "leak":
        findings["names"] = verdicts.inconclusive(doubt)
    if not controls:
        findings = dict.fromkeys(needs, verdicts.inconclusive("no_controls"))
    if tests.leak.any():
        return verdicts.leak(tests[tests.leak], tests.base_alarm.any()) | {"findings": findings}
    unsettled = [one for one in findings.values() if one["verdict"] == "inconclusive"]
    if unsettled:  # The cause that more controls would not cure, or else the one that needs most.
        return max(unsettled, key=lambda one: one.get("more_controls", np.inf)) | {
            "findings": findings
        }
    sighted = seeing(tests[tests.units != "canaries"])
    return verdicts.none_found(sighted, sighted.bound.max()) | {"findings": findings}


def graded(
    found: dict,
    tests: pd.DataFrame,
    shared: str,
    margin: float,
    doubt: str | None = None,
    proof: grades.Proof | None = None,
) -> dict:
    """The verdict of `decide`, with a grade for names, one for texts, and the weaker of the two."""
    allowed, needs = SHARING[shared]
    tests, findings = tests[tests.access.isin([*allowed, "none"])], {}
    planted = tests[tests.units == "canaries"]
    holding = None if proof is None or proof.is_contradicted(tests) else proof
    # A name that leaks all the same is one that other persons wrote about.
    covers_names = holding and holding.covers_names and not tests.leak[tests.units == "names"].any()
    covers_texts = holding and holding.covers_texts
    for units, one in found["findings"].items():
        own, is_names = tests[tests.units == units], units == "names"
        can_see = len(seeing(own)) and all(len(seeing(own.query(need))) for need in needs[units])
        is_in_doubt = own.sides_differ.any() or (own.alarm & ~own.leak).any()
        is_in_doubt |= is_names and bool(doubt or planted.leak.any())
        sighted = seeing(own) if can_see and not is_in_doubt else None
        is_covered = covers_names and not is_in_doubt if is_names else covers_texts
        covering = holding if is_covered else None
        grade = grades.grade_of(
            pd.concat([own, planted]) if is_names else own, sighted, margin, covering
        )
        findings[units] = one | {"grade": grade}
        findings[units] |= {"proof": asdict(covering)} if covering else {}
    # Where no attack on names works, the grade is that of the texts, but certifies no name.
    unasked = ["within_tolerance"] * ("names" not in findings and not covers_names)
    overall = grades.weakest([*unasked, *(one["grade"] for one in findings.values())])
    return (
        found
        | {"findings": findings, "grade": overall}
        | ({"proof": asdict(proof)} if proof else {})
    )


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
    causes += ["unread_rows"] * came_from_elsewhere(measured, setup)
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
    ways = {shared: decide(tests, shared, margin, controls, doubt) for shared in SHARING}
    proof = grades.Proof.of(measured, setup)
    grades.hold_to_proof(tests, measured, setup)
    ways = {way: graded(one, tests, way, margin, doubt, proof) for way, one in ways.items()}
    ways |= {shared: verdicts.unsettled("not_tested") for shared in ways if shared in closed}
    if came_from_elsewhere(measured, setup):
        checks = results.select(measured, "input_check").set_index("group").value.eq(1).to_dict()
        ways = {way: verdicts.held_to(found, checks, is_trusted) for way, found in ways.items()}
    if listed_names:
        ways["weights"] = verdicts.with_listed_names(ways["weights"], listed_names)
    top = ways[next((shared for shared in SHARING if shared not in closed), "weights")]
    findings = {"names": verdicts.unsettled("not_tested")["findings"]["names"]} | top["findings"]
    grade = grades.weakest(one["grade"] for one in findings.values())
    return {**top, "grade": grade, "findings": findings, "access": ways}
