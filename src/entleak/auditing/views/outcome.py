"""Grades, and what a repair came to, in words for the terminal, the report and the card."""

from typing import Any

import pandas as pd

from entleak.auditing.evidence import choice, confirmation, grades
from entleak.auditing.evidence.verdicts import IF_USED, UNITS
from helpers.storage.results import select

GRADE_WORDS = {
    "certified": "Certified",
    "within_tolerance": "Within tolerance",
    "exceeds": "Exceeds the limit",
    "unknown": "Unknown",
}
NOT_COVERED = [
    "The held-out texts, the scores and the audit's result, which have no noise.",
    "The choice of this model among others, and any setting that was tuned on the same data.",
    "Any other model from the same data. If you release two, their budgets add up.",
]
LABELS_NOT_COVERED = "The list of labels, in `config.json`. A rare label shows that its rows exist."


def _odds(effect: float) -> str:
    return f"{50 + 50 * effect:.0f} times in 100"


def in_words(found: dict[str, Any], units: str, margin: float) -> str:
    """Why names or texts have their grade."""
    kind, grade = UNITS[units], found.get("grade", "unknown")
    limit = f"{_odds(margin)}, or recognise {grades.MOST_CAUGHT:.0%} of them"
    limit += " while wrongly accusing 1% of the others"
    if grade == "certified":
        proof = found["proof"]
        return (
            f"By the guarantee, no attack can tell a {proof['unit']} in the training file from "
            f"another more than {_odds(proof['effect'])}, where guessing gives 50. None can "
            f"recognise more than {proof['caught']:.1%} while wrongly accusing 1% of the others."
        ) + " Our attacks do find a leak, within that bound." * (found["verdict"] == "leak")
    if grade == "within_tolerance":
        small = " They did find a smaller leak." * (found["verdict"] == "leak")
        return (
            f"No attack of ours that works on these data can pick the trained-on one of two {kind} "
            f"as often as {limit}."
            f"{small} That is a measurement, and a stronger attack may find more."
        )
    if found.get("cause") == "added_names":
        return str(found["summary"])
    if grade == "exceeds":
        return f"An attack can pick the trained-on one of two {kind} more than {limit}."
    if "cause" in found:
        return str(found["reason"])
    return (
        f"The data neither show nor rule out an attack that can pick the trained-on one of two "
        f"{kind} {limit}. More held-out texts may settle it, {IF_USED}."
    )


def judged(verdict: dict[str, Any], setup: str, way: str) -> dict[str, Any]:
    [own] = (
        s for s in verdict["setups"] if (s["dataset"], s["setup"]) == (verdict["dataset"], setup)
    )
    return dict(own.get("access", {}).get(way, own))


def _scores(row: Any) -> str:
    f1 = f" and a macro-F1 of {row.macro_f1:.3f}" if pd.notna(row.macro_f1) else ""
    return f"an accuracy of {row.value:.1%}{f1}"


def scores(measured: pd.DataFrame, verdict: dict[str, Any], setup: str) -> str:
    """Beside those of the model that it would replace."""
    options = choice.candidates(measured, dict.fromkeys([setup, verdict["setup"]]))
    said = f"On the held-out texts it has {_scores(options.loc[setup])}."
    if setup != verdict["setup"] and verdict["setup"] in options.index:
        said += f" The model before repair has {_scores(options.loc[verdict['setup']])}."
    said += f" Always answering the largest class has an accuracy of {choice.floor(measured):.1%}."
    for row in select(measured, "withheld_classes", setup=setup).query("hits > 0").itertuples():
        rows = select(measured, "withheld_rows", setup=setup).hits.sum()
        said += (
            f" It never answers {row.hits:,} of the {row.total:,} classes, with {rows:,} training "
            "rows in all: they are so small that listing them could give a row away."
        )
    return said


def unconfirmed(verdict: dict[str, Any], way: str) -> dict[str, str]:
    """Why each candidate whose grade would pass may not be recommended."""
    ways = {one["setup"]: one.get("access", {}).get(way, {}) for one in verdict["setups"]}
    causes = {setup: one["unconfirmed"] for setup, one in ways.items() if "unconfirmed" in one}
    return {setup: confirmation.REASONS[cause] for setup, cause in causes.items()}


def shortfalls(measured: pd.DataFrame, verdict: dict[str, Any], way: str) -> dict[str, str]:
    """What each candidate lacks, with its scores."""
    options = choice.candidates(measured, dict.fromkeys(one["setup"] for one in verdict["setups"]))
    margin, found = verdict["provenance"]["settings"]["audit"].get("margin", 0.2), {}
    for row in options.drop(verdict["setup"], errors="ignore").itertuples():
        lacks = [f"It has {_scores(row)}."]
        if row.low <= (floor := choice.floor(measured)):
            lacks.append(
                f"That is not clearly above always answering the largest class, {floor:.1%}."
            )
        elif not row.eligible:
            lacks.append("Its noise came from a known seed, so it can be taken out.")
        for units, one in judged(verdict, row.Index, way).get("findings", {}).items():
            if one.get("grade", "unknown") not in grades.ACCEPTED:
                word = GRADE_WORDS[one.get("grade", "unknown")].lower()
                lacks.append(
                    f"For {UNITS[units]} its grade is “{word}”. {in_words(one, units, margin)}"
                )
        lacks += [why for setup, why in unconfirmed(verdict, way).items() if setup == row.Index]
        found[row.Index] = " ".join(lacks)
    return found


def uncovered(measured: pd.DataFrame, setup: str, proof: dict[str, Any]) -> list[str]:
    """What a guarantee leaves open."""
    if proof["unit"] == "person":
        first = (
            "What others wrote about a person. Only the rows that are a person's own are hidden."
        )
    else:
        first = "A name that is in several rows, or a text that has near-copies."
    hides_labels = len(select(measured, "withheld_classes", setup=setup))
    return [first, *[LABELS_NOT_COVERED] * (not hides_labels), *NOT_COVERED]
