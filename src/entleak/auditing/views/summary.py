"""What a command prints about a finished audit."""

from typing import Any

from entleak.auditing.evidence import verdicts
from entleak.auditing.evidence.grades import ACCEPTED
from entleak.auditing.views import outcome
from entleak.planning.plan import Plan
from helpers.jobs.coordinates import Job
from helpers.settings import recipes
from helpers.storage.results import read_csv


def _setups(plan: Plan, verdict: dict[str, Any]) -> list[str]:
    """The controls get a line of their own, so that nobody takes their leak for the model's."""
    positive, way = recipes.positive_controls(plan.study), plan.study.audit.share
    lines, caught = [], []
    for one in verdict["setups"]:
        if one["setup"] in positive:
            caught.append(one["verdict"] == "leak")
        elif one["setup"] != "base":
            own = one.get("access", {}).get(way, one)
            where = f" on {one['dataset']}" * (len(plan.study.datasets) > 1)
            lines.append(f"Model `{one['setup']}`{where}: {own['verdict']}, graded {own['grade']}.")
    if caught:
        did = "caught" if any(caught) else "missed"
        lines.append(f"As a check, the attacks {did} a model that we made to leak.")
    return lines


def findings(plan: Plan, verdict: dict[str, Any]) -> str:
    folder = plan.store.figures(plan.study.name)
    lines = _setups(plan, verdict)
    lines += [f"Warning: {warning}" for warning in verdict["warnings"]]
    if (pick := verdict["recommended"]) and not plan.study.audit.share:
        passes = pick["grade"] in ACCEPTED
        heading = "Recommended" if passes else "No model that may be shared passes. Closest"
        cost = f"{100 * pick['accuracy_cost']:.1f} points below the most accurate"
        cost = "a tie with the most accurate" if pick.get("tie") else cost
        lines.append(
            f"{heading}: {pick['setup']}, with an accuracy of {pick['accuracy']:.1%}, {cost}."
        )
        if pick.get("macro_f1") is not None:
            lines[-1] += f" Its macro-F1 is {pick['macro_f1']:.3f}."
        if pick.get("bound") is not None:
            lines[-1] += (
                f" A leak with an effect of up to {pick['bound']:.2f} could have been missed."
            )
    ranked = plan.results().get(Job("people"))
    if ranked:
        lines.append(f"Who is at risk (keep this private): {ranked.folder / 'people.csv'}")
    if ways := verdict.get("access"):
        lines.append(f"Report: {folder / 'report.html'}")
        lines += ["About the model before repair:"] * bool(plan.study.audit.share)
        lines.append(" ".join(f"Sharing its {way}: {one['verdict']}." for way, one in ways.items()))
        for units, one in verdict["findings"].items():
            weight = f" ({one['severity']}). {one['summary']}" if "severity" in one else ""
            lines.append(f"{verdicts.UNITS[units].title()}: {one['verdict']}{weight}")
    about = " on the model before repair" * bool(plan.study.audit.share)
    lines.append(f"Grade{about}, by the size of the leak: {verdict['grade']}")
    return "\n".join([*lines, f"Verdict{about}: {verdict['verdict']}. {verdict['reason']}"])


def repair_outcome(plan: Plan) -> str:
    folder, way = plan.store.figures(plan.study.name), str(plan.study.audit.share)
    verdict, measured = verdicts.read(folder / "verdict.json"), read_csv(folder / "results.csv")
    if not (pick := verdict["recommended"]):
        lacks = [f"  {k}: {v}" for k, v in outcome.shortfalls(measured, verdict, way).items()]
        first = f"No candidate both learnt the task and passed for sharing its {way}."
        last = "No model was written. Mend what the closest candidate lacks, and run this again."
        return "\n".join([first, *lacks, last])
    lines = [f"Recommended: {pick['setup']}, graded {pick['grade']} for sharing its {way}."]
    lines.append(f"  {outcome.scores(measured, verdict, pick['setup'])}")
    for units, one in outcome.judged(verdict, pick["setup"], way)["findings"].items():
        why = outcome.in_words(one, units, plan.study.audit.margin)
        lines.append(f"  {verdicts.UNITS[units].title()}: {one['grade']}. {why}")
    lines += [f"Passed over: {k}. {why}" for k, why in outcome.unconfirmed(verdict, way).items()]
    return "\n".join(lines)
