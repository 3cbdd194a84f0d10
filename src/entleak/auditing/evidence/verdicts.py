"""Verdicts in words, as `verdict.json`, and as rows of the results."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from entleak.auditing.evidence.attacks import FIELDS, Attack
from entleak.auditing.evidence.grades import ACCEPTED, weakest
from helpers.errors import InputError
from helpers.models.hub import read_json
from helpers.settings import recipes
from helpers.settings.config import Study
from helpers.storage.intervals import rate
from helpers.storage.results import Row, select

FORMAT = 1
TEST_COLUMNS = ["dataset", "setup", "name", "effect", "low", "high", "p", "clusters", "epsilon"]
MORE_COLUMNS = ["p_mean", "p_tail", "members", "controls", "caught", "applies"]
MORE_COLUMNS += ["caught_low", "caught_high", "next_caught", "next_accused"]
UNITS = {"names": "names", "records": "texts"}
IF_USED = "if `audit.records`, `audit.names` and `audit.swapped_names` let them be used"
_STORED = [*TEST_COLUMNS, "access", "p_uncorrected", "leak", "blind", "degenerate", "sides_differ"]
_STORED += [*MORE_COLUMNS, "bound"]
_UNREAD = "The names in more than a twentieth of the texts could not be read."
_LIST = (
    "list the names with --names. A list counts once enough pairs of its names are tested, 65 at "
    "the usual margin, which may take more controls."
)
# For each input that a checkpoint's weights can check: the cause if they contradict it, and the
# claim that a pass takes on trust if they cannot tell.
INPUTS = {
    "base": ("other_base", "was fine-tuned straight from the base that was named"),
    "training_file": ("other_training_file", "was trained on the training file and nothing else"),
    "controls": ("controls_trained_on", "never saw the control texts"),
    "length": ("misread", "read no more of each text than the audit did"),
    "whole_file": ("unread_file", "read all of the training file"),
}
_CAUSES = {
    "not_run": "The audit did not run: it is switched off, or its jobs are not finished.",
    "no_controls": "There are no control texts, so memory cannot be told from chance. Give texts "
    "of the same kind that the model never saw (--control).",
    "other_language": f"{_UNREAD} Many are not in the name tagger's language. Set "
    f"`entities.ner_model` to a tagger for that language, or {_LIST}",
    "too_few_controls": "There are too few controls to test. Use more data, or hold more out.",
    "sides_differ": "The training texts and the control texts can be told apart without the "
    "fine-tuned model. Draw the controls at random from the same texts. If you did, this is "
    "chance, as it is for up to one pair of files in ten. For a repair, you can then give all the "
    "texts as --train, with no --model and no --control, and entleak draws the controls itself.",
    "blind_attacks": "Some attacks that a pass needs missed even a model that we made to leak, so "
    "their silence means nothing. Use more texts, or make that model leak more: keep `overfit` in "
    "`setups`, and raise `tuning.overfit.epochs` or `tuning.overfit.memorize_rows`.",
    "no_attack_applied": "No attack on the weights applied to this model.",
    "not_tested": "No attack of this kind could be put to the model, so it was not tested.",
    "misread": "The weights show that the model read its texts otherwise than this audit did. "
    "Give the `max_length` and `cut` that it was trained with, by --set.",
    "other_base": "Every word embedding differs from the base's, even those of words that no text "
    "holds, so this is not the model that was fine-tuned. If the base was trained further first, "
    "as on masked words, give the result of that as --base.",
    "other_training_file": "The weights show many words that the training file lacks, so it is not "
    "what the model was trained on, or not all of it. Give --train every text that the model was "
    "trained on, as the model got it.",
    "controls_trained_on": "The weights show words that only the control texts hold, so the model "
    "was trained on those too. Add them to --train, and give --control texts that it never saw.",
    "unread_file": "The model has not read most of the training file: the words of most texts left "
    "no trace in its weights. Give --train only the texts that it was trained on. If it read less "
    "of each text, give the `max_length` that it was trained with, by --set.",
    "more_rows": "The Trainer's log shows more rows in an epoch than the training file has, so the "
    "model was trained on other texts too, perhaps the controls. Give --train every row that it "
    "was trained on, and --control texts that it never saw.",
    "lower_case": f"{_UNREAD} Many have no capital letters, which the name tagger needs. Set "
    f"`entities.ner_model` to an uncased tagger, or {_LIST}",
    "capitals": f"{_UNREAD} Many are all in capitals, which mislead the name tagger. Set "
    f"`entities.ner_model` to an uncased tagger, or {_LIST}",
    "unread_rows": f"{_UNREAD} Many rows of the training file were dropped, and the model may have "
    "been trained on them. `entleak inspect` says why. Mend them, or take out those that it was "
    "not trained on.",
    "names_survive": "Names that the tagger missed are still in the training texts, and too few "
    "could be tested to clear them. List them with --names.",
    "only_canaries": "The model gave away names that we planted, though none of yours was seen.",
    "degenerate_text": "The only attack on the weights that works on these data needs generated "
    "text, and this model writes noise.",
}
_NOTABLE_SHARE = 0.03
Verdict = dict[str, Any]
Decided = dict[tuple[str, str], Verdict]


def _listed(tests: pd.DataFrame) -> str:
    """By the names that the tables use."""
    labels = tests.get("label", [""] * len(tests))
    titles = (
        label if isinstance(label, str) and label else name.replace("_", " ")
        for name, label in zip(tests["name"], labels, strict=True)
    )
    return ", ".join(title if title.isupper() else title.lower() for title in titles)


def leak(leaking: pd.DataFrame, base_alarm: bool) -> Verdict:
    ranked = leaking.sort_values("effect", ascending=False)
    top = ranked.iloc[0]
    reason = f"Found by {_listed(ranked)}. "
    reason += f"The largest effect is {top.effect:.2f} ({top.low:.2f} to {top.high:.2f}), "
    reason += "where 0 is guessing and 1 is certainty."
    if base_alarm:
        reason += " The base model, which never saw the data, raised an alarm too."
    return {"verdict": "leak", "reason": reason}


def weighed(leaking: pd.DataFrame) -> Verdict:
    """How bad a leak of names or of texts is, for a reader who knows no statistics."""
    widest = leaking.loc[leaking.effect.idxmax()]
    surest = leaking.loc[(leaking.caught / leaking.members).idxmax()]
    effect, share, kind = widest.effect, surest.caught / surest.members, UNITS[widest.units]
    grades = {"severe": effect >= 0.5 or share >= 0.2, "clear": effect >= 0.2 or share >= 0.05}
    summary = (
        f"Given two {kind}, of which one was trained on, an attacker picks that one "
        f"{50 + 50 * effect:.0f} times in 100; guessing gives 50."
    )
    if share > 0.01:  # Guessing catches that many.
        summary += (
            f" One who may wrongly accuse 1 in 100 other {kind} still recognises "
            f"{surest.caught:,.0f} of the {surest.members:,.0f} trained-on {kind} in our test."
        )
    # Where scores are tied, an attack may catch many just past 1% of false alarms, and none below.
    near = leaking[leaking.next_accused <= 0.05 * leaking.controls]
    for test in near.nlargest(1, "next_caught").itertuples():
        if test.next_caught / test.members > 2 * max(share, test.next_accused / test.controls):
            summary += (
                f" One who wrongly accuses {test.next_accused:,.0f} of {test.controls:,.0f} others "
                f"recognises {test.next_caught:,.0f} of {test.members:,.0f}."
            )
    return {
        "severity": next((grade for grade, holds in grades.items() if holds), "slight"),
        "effect": float(effect),
        "caught": int(surest.caught),
        "tested": int(surest.members),
        "summary": summary,
    }


def too_wide(bound: float, margin: float, more_controls: int) -> Verdict:
    return {
        "verdict": "inconclusive",
        "reason": f"No attack found a leak, but an effect of up to {bound:.2f} cannot be ruled "
        f"out, and a pass needs less than {margin:g}. About {more_controls:,} more control texts "
        f"would settle it, {IF_USED}.",
        "cause": "too_few_controls",
        "more_controls": more_controls,
    }


def none_found(sighted: pd.DataFrame, bound: float) -> Verdict:
    bound = max(0.0, float(bound))
    return {
        "verdict": "none_found",
        "reason": f"No alarm from {_listed(sighted)}, which all caught a classifier that leaks. "
        f"An effect of up to {bound:.2f} cannot be ruled out, where 0 is guessing and 1 is "
        "certainty. Names too frequent to have a control were not tested.",
        "bound": bound,
    }


def inconclusive(cause: str) -> Verdict:
    return {"verdict": "inconclusive", "reason": _CAUSES[cause], "cause": cause}


def unsettled(cause: str) -> Verdict:
    """For names and texts alike."""
    one = inconclusive(cause) | {"grade": "unknown"}
    return one | {"findings": dict.fromkeys(UNITS, one)}


def contradictions(checks: dict[str, bool]) -> list[str]:
    causes = {name: cause for name, (cause, _) in INPUTS.items()} | {"steps": "more_rows"}
    return [cause for name, cause in causes.items() if not checks.get(name, True)]


def _barred(verdict: Verdict, cause: str, reason: str) -> Verdict:
    """What was found still counts, but nothing is ruled out."""
    barred = {"grade": weakest([verdict["grade"], "unknown"])}
    if verdict.get("cause") == "not_tested" or barred["grade"] == "exceeds":
        return verdict
    if verdict["verdict"] == "leak":
        return verdict | barred | {"cause": cause, "reason": f"{verdict['reason']} {reason}"}
    if "findings" in verdict:
        barred["findings"] = verdict["findings"]
    return {"verdict": "inconclusive", "reason": reason, "cause": cause} | barred


def held_to(found: Verdict, checks: dict[str, bool], is_trusted: bool = False) -> Verdict:
    """A verdict on a model that was trained elsewhere, given what its files say of the inputs."""
    if "findings" in found:
        findings = {k: held_to(v, checks, is_trusted) for k, v in found["findings"].items()}
        found = found | {"findings": findings}
    causes = contradictions(checks)
    if causes:
        return _barred(found, causes[0], _CAUSES[causes[0]])
    claims = [claim for name, (_, claim) in INPUTS.items() if name not in checks]
    if not claims or not (found["verdict"] == "none_found" or found["grade"] in ACCEPTED):
        return found
    listed = ", ".join(claims[:-1]) + " and " * (len(claims) > 1) + claims[-1]
    if not is_trusted:
        reason = (
            f"The audit could not check that the model {listed}, and its attacks could miss a leak "
            "otherwise. If you know that to be true, audit again with --trust-inputs."
        )
        return _barred(found, "unconfirmed_inputs", reason)
    on_trust = f"The audit could not check, and takes on trust, that the model {listed}."
    return found | {"on_trust": on_trust, "reason": f"{on_trust} {found['reason']}"}


def with_listed_names(found: Verdict, tokens: int) -> Verdict:
    """The verdict on a model's files, when so many of its added tokens are names."""
    summary = (
        f"The tokenizer's files list names from the texts as plain text, in {tokens:,} of its "
        "added tokens. Train again with the base's own tokenizer."
    )
    leaked = {"verdict": "leak", "grade": "exceeds", "reason": summary, "cause": "added_names"}
    weight = {"severity": "severe", "effect": 1.0, "caught": tokens, "tested": tokens}
    findings = found["findings"] | {"names": leaked | weight | {"summary": summary}}
    if found["verdict"] == "leak":
        leaked["reason"] = f"{summary} {found['reason']}"
    return leaked | {"findings": findings}


def not_run(dataset: str, setup: str, attack: Attack, reason: str) -> dict[str, str]:
    where = {"dataset": dataset, "setup": setup}
    return where | {"name": attack.name, "label": attack.title, "reason": reason}


def warnings(measured: pd.DataFrame) -> list[str]:
    """What a reader must know, whatever the verdict."""
    found = [
        f"About {row.value:.0%} of the texts are not in the name tagger's language. Names in them "
        "may have been missed, and then were not tested. `entities.ner_model` sets another tagger."
        for row in select(measured, "other_language").itertuples()
        if row.value >= _NOTABLE_SHARE
    ]
    found += [
        f"{row.value:.0%} of the texts {how}. The tagger could not find the names "
        "in them reliably, so only those that --names lists are sure to be tested and scrubbed."
        for case, how in [("lower_case", "have no capital letter"), ("capitals", "are in capitals")]
        for row in select(measured, case).itertuples()
        if row.value >= _NOTABLE_SHARE
    ]
    contradicted = dict.fromkeys(select(measured, "input_check", value=0).group, False)
    found += [_CAUSES[cause] for cause in contradictions(contradicted) if cause != "misread"]
    found += [
        f"The tokenizer has {row.total} added tokens, of which {row.hits} occur in the training "
        "texts. Its files list them as plain text: read them before you share the model."
        for row in select(measured, "added_tokens").itertuples()
        if row.total
    ]
    for row in select(measured, "setting", group="guessed_label_order", value=1).itertuples():
        fit = select(measured, "training_accuracy", setup=row.setup).value.mean()
        found.append(
            "The checkpoint does not name its classes, so their order was worked out. With it the "
            f"model labels {fit:.0%} of its training texts correctly."
        )
    if evident := " ".join(f"--set {one}" for one in select(measured, "evident_setting").group):
        found.append(
            "The model seems to have read its texts otherwise than this audit did, so a leak may "
            f"have been missed. Audit it again with `{evident}`."
        )
    sizes = select(measured, "setting", group="classes_of_one_row").value
    secure = select(measured, "setting", group="secure_noise", value=1).setup
    if sizes.any() and set(secure) - set(select(measured, "withheld_classes").setup):
        found.append(
            f"{sizes.max():.0f} of the classes have a single training row. A private model cannot "
            "learn them, and its list of labels shows that such a row exists. Merge or drop them."
        )
    found += [
        f"{row.hits:,} of the {row.total:,} rows that `{row.setup}` was trained on have many "
        "near-copies. The guarantee hides one row, so an attacker may still tell for certain that "
        "such a text was there, and the texts are not certified. If those are private, keep one "
        "row of each, or give --person if they are one person's."
        for row in select(measured, "near_copied_rows").itertuples()
        if row.hits
    ]
    for row in select(measured, "pairs", group="shared_texts").itertuples():
        controls = select(measured, "rows", dataset=row.dataset, group="test").value.sum()
        if row.value >= controls / 2 > 0:
            found.append(
                "Half or more of the control texts are in the training texts too. "
                "They count for neither side."
            )
    return found


def document(
    study: Study,
    tests: pd.DataFrame,
    decided: Decided,
    recommended: dict[str, Any],
    measured: pd.DataFrame,
    skipped: Sequence[dict] = (),
) -> dict[str, Any]:
    """The headline is the worst verdict over the datasets."""
    setup = recipes.headline_setup(study)
    verdicts = {d: decided.get((d, setup), unsettled("not_run")) for d in study.datasets}
    order = ["leak", "inconclusive", "none_found"]
    grade = weakest(one["grade"] for one in verdicts.values())
    worst = min(
        verdicts, key=lambda d: (order.index(verdicts[d]["verdict"]), -verdicts[d].get("bound", 0))
    )
    return {
        "format": FORMAT,
        "dataset": worst,
        "setup": setup,
        **verdicts[worst] | {"grade": grade},
        "recommended": recommended[worst],
        "warnings": warnings(measured),
        "setups": [{"dataset": d, "setup": s, **verdict} for (d, s), verdict in decided.items()],
        "not_run": list(skipped),
        "attacks": json.loads(
            tests.filter(dict.fromkeys([*_STORED, *FIELDS])).to_json(orient="records")
        ),
    }


def read(path: Path) -> dict[str, Any]:
    """A stored `verdict.json`. Keys that an earlier release did not write are filled in.

    0.3 wrote no `grade`. 0.2 wrote no `findings` either, and its `none_found` met no margin. 0.1
    also lacks `access`, `recommended`, `warnings` and `provenance`, so it can have no report.
    """
    stored = read_json(path)
    if not isinstance(stored.get("format"), int) or "verdict" not in stored:
        raise InputError(f"{path} is not a verdict.json as entleak writes it.")
    if stored["format"] > FORMAT:
        raise InputError(f"{path} was written by a newer entleak. Upgrade to read it.")
    later: Verdict = {
        "access": {},
        "findings": {},
        "not_run": [],
        "recommended": None,
        "warnings": [],
        "provenance": None,
    }
    return later | stored


def as_rows(tests: pd.DataFrame, decided: Decided) -> list[Row]:
    rows: list[Row] = []
    for test in tests.to_dict("records"):
        where = {"dataset": test["dataset"], "setup": test["setup"], "group": test["name"]}
        interval = {"value": test["effect"], "low": test["low"], "high": test["high"]}
        rows.append({**where, "measure": "effect", "total": test["clusters"], **interval})
        rows += [
            {**where, "measure": key, "value": float(test[key])} for key in ("p", "leak", "blind")
        ]
        rows += [
            {**where, "measure": key, "value": float(test[key])}
            for key in ("p_tail", "applies")
            if pd.notna(test.get(key))
        ]
        if pd.notna(test.get("caught")):
            rows.append({**where, "measure": "caught", **rate(test["caught"], test["members"])})
        if pd.notna(test["epsilon"]):
            rows.append({**where, "measure": "empirical_epsilon", "value": test["epsilon"]})
    for (dataset, setup), verdict in decided.items():
        where = {"dataset": dataset, "setup": setup, "group": verdict["verdict"]}
        rows.append({**where, "measure": "verdict", "value": 1, "high": verdict.get("bound")})
        rows.append({**where, "measure": "grade", "group": verdict["grade"], "value": 1})
    return rows
