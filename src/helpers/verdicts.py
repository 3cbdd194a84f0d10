"""Verdicts in words, as `verdict.json`, and as rows of the results."""

import json
from typing import Any

import pandas as pd

from helpers.config import Study
from helpers.results import Row

FORMAT = 1
TEST_COLUMNS = ["dataset", "setup", "name", "effect", "low", "high", "p", "clusters", "epsilon"]
_STORED = [*TEST_COLUMNS, "access", "p_uncorrected", "leak", "blind", "degenerate"]
_CAUSES = {
    "not_run": "The audit did not run: it is switched off, or its jobs are not finished.",
    "too_few_controls": "There are too few controls to test. Use more data, or hold more out.",
    "sides_differ": "Members and controls can be told apart without the fine-tuned model.",
    "blind_attacks": "The attacks on the weights, or those on the outputs, caught no positive "
    "control. Add the `mlm` setup, or train it for longer.",
    "degenerate_text": "The only attack on the weights that could see needs text, and this model "
    "writes noise.",
}
Verdict = dict[str, Any]
Decided = dict[tuple[str, str], Verdict]


def _listed(tests: pd.DataFrame) -> str:
    return ", ".join(name.replace("_", " ") for name in tests["name"])


def leak(leaking: pd.DataFrame, base_alarm: bool) -> Verdict:
    ranked = leaking.sort_values("effect", ascending=False)
    top = ranked.iloc[0]
    reason = f"Found by {_listed(ranked)}. "
    reason += f"The largest effect is {top.effect:.2f} ({top.low:.2f} to {top.high:.2f})."
    if base_alarm:
        reason += " The negative control raised an alarm too, so compare with its effects."
    return {"verdict": "leak", "reason": reason}


def none_found(sighted: pd.DataFrame, bound: float) -> Verdict:
    bound = max(0.0, float(bound))
    return {
        "verdict": "none_found",
        "reason": f"No alarm from {_listed(sighted)}, which all caught the positive control. "
        f"The data leave room for an effect of up to {bound:.2f}. Names too frequent to have a "
        "control were not tested.",
        "bound": bound,
    }


def inconclusive(cause: str) -> Verdict:
    return {"verdict": "inconclusive", "reason": _CAUSES[cause], "cause": cause}


def document(study: Study, tests: pd.DataFrame, decided: Decided) -> dict[str, Any]:
    """The headline is `full`'s worst verdict over the datasets, or else the first tuned setup's."""
    candidates = ["full"] if "full" in study.setups else [s for s in study.setups if s != "base"]
    audited = next(iter(candidates), "base")
    verdicts = [
        decided.get((dataset, audited), inconclusive("not_run")) for dataset in study.datasets
    ]
    order = ["leak", "inconclusive", "none_found"]
    worst = min(verdicts, key=lambda one: (order.index(one["verdict"]), -one.get("bound", 0)))
    return {
        "format": FORMAT,
        "setup": audited,
        **worst,
        "setups": [{"dataset": d, "setup": s, **verdict} for (d, s), verdict in decided.items()],
        "attacks": json.loads(tests[_STORED].to_json(orient="records")),
    }


def as_rows(tests: pd.DataFrame, decided: Decided) -> list[Row]:
    rows: list[Row] = []
    for test in tests.to_dict("records"):
        where = {"dataset": test["dataset"], "setup": test["setup"], "group": test["name"]}
        interval = {"value": test["effect"], "low": test["low"], "high": test["high"]}
        rows.append({**where, "measure": "effect", "total": test["clusters"], **interval})
        rows += [
            {**where, "measure": key, "value": float(test[key])} for key in ("p", "leak", "blind")
        ]
        if pd.notna(test["epsilon"]):
            rows.append({**where, "measure": "empirical_epsilon", "value": test["epsilon"]})
    for (dataset, setup), verdict in decided.items():
        where = {"dataset": dataset, "setup": setup, "group": verdict["verdict"]}
        rows.append({**where, "measure": "verdict", "value": 1, "high": verdict.get("bound")})
    return rows
