"""The model card of an exported model. It is written from the results, so it holds no name."""

import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from entleak.auditing.evidence.verdicts import UNITS
from entleak.auditing.views import outcome
from entleak.auditing.views.recipes import method_of, protections
from helpers.models import hub
from helpers.settings import recipes
from helpers.settings.config import AUDITED, Recipe, Study, is_folder
from helpers.storage import digests
from helpers.storage.results import select

_WORDS = {"leak": "**leak found**", "none_found": "no leak found", "inconclusive": "inconclusive"}


def folder_of(study: str, setup: str, weights: Path) -> str:
    """Named by its weights, so that one model never replaces another."""
    return f"models/{study}-{setup}-{digests.of_file(weights)[:8]}"


def opens_with_pipeline(recipe: Recipe | None, own: pd.DataFrame) -> bool:
    """All but a head of 0.3, and one whose encoder is not shaped like BERT."""
    if not (recipe and recipe.stage == "head"):
        return True
    is_new = len(select(own, "withheld_classes")) > 0
    return is_new and hub.shape(hub.model_folder(recipe.encoder)).is_bert_shaped


def loading_line(folder: Path | str, with_pipeline: bool) -> str:
    """Python that runs as it stands. No setting in a model's files can make `pipeline` truncate."""
    path = json.dumps(str(folder), ensure_ascii=False)
    if with_pipeline:
        opened = f'pipeline("text-classification", {path}, truncation=True)'
        return f"from transformers import pipeline; classify = {opened}"
    opened = f"SentenceTransformer({path}).encode"
    return f"from sentence_transformers import SentenceTransformer; classify = {opened}"


def whereabouts(
    study: Study, dataset: str, setup: str, weights: Path, measured: pd.DataFrame, out: Path
) -> dict:
    """Where `repair` writes a model, and how to load it."""
    recipe = recipes.recipe(study, dataset, setup) if setup != AUDITED else None
    folder, own = folder_of(study.name, setup, weights), measured[measured.setup.eq(setup)]
    path = os.path.relpath(out / folder)  # A whole path would put the user's home into the report.
    found = {"folder": folder, "loading": loading_line(path, opens_with_pipeline(recipe, own))}
    if recipe and recipe.stage == "head":
        found["encoder"] = "in a local folder" if is_folder(recipe.encoder) else recipe.encoder
    return found


def _interval(row: Any, form: str) -> str:
    return f"{row.value:{form}} ({row.low:{form}} to {row.high:{form}})"


def _guarantee(study: Study, recipe: Recipe | None, own: pd.DataFrame, every: pd.DataFrame) -> list:
    if not (recipe and recipe.private):
        return ["None. The audit below is a measurement, and a stronger attack may find more."]
    epsilon, delta = (select(own, name).value.max() for name in ("epsilon", "delta"))
    if not recipe.release:
        return [
            f"**None.** Its noise was that of ε = {epsilon:.2f}, but came from a known seed. "
            "Whoever knows it can take it out. Do not share this model as a private one."
        ]
    if any(dataset.person for dataset in study.datasets.values()):
        unit = "**each person**, however many rows they have. A row with no person stands alone"
        unit += ", and what others wrote about a person is not theirs"
    else:
        unit = "**each row** of the training file. A name that is in k rows gets kε at best"
    hides_labels = len(select(own, "withheld_classes"))
    uncovered = [*[outcome.LABELS_NOT_COVERED] * (not hides_labels), *outcome.NOT_COVERED]
    if recipe.stage != "head" or not recipe.delta:
        uncovered.append("The number of texts or persons, which set δ or the rate of sampling.")
    if select(every, "dropped_rows").group.str.startswith("beyond").any():
        uncovered.append("The drawing of a sample from the file: a missing row is replaced there.")
    if select(every, "rows", group="canary").value.any():
        uncovered.append("The planted canaries, whose labels were drawn from the file's.")
    if recipe.stage != "head" and select(every, "added_tokens").total.any():
        uncovered.append("The tokens that were added to the tokenizer. Its files list them.")
    return [
        f"Differential privacy with ε = {epsilon:.2f} and δ = {delta:.2g}, for {unit}. The noise "
        "came from the operating system's secure generator, and was not kept.",
        "",
        "It does not cover:",
        "",
        *(f"- {line}" for line in uncovered),
    ]


def _audit(setup: str, verdict: dict[str, Any] | None, margin: float) -> list[str]:
    found = next((one for one in (verdict or {}).get("setups", []) if one["setup"] == setup), None)
    if not (verdict and found):
        return ["**This model has not been audited.**"]
    lines = ["| If others get its | Grade | Result | Why |", "|---|---|---|---|"]
    for way, one in found.get("access", {"weights": found}).items():
        grade = outcome.GRADE_WORDS.get(one.get("grade"), "–")
        lines.append(f"| {way} | {grade} | {_WORDS[one['verdict']]} | {one['reason']} |")
    for units, one in found.get("findings", {}).items() if "grade" in found else ():
        heading = f"{UNITS[units].title()}: {outcome.GRADE_WORDS[one['grade']].lower()}"
        lines += ["", f"**{heading}.** {outcome.in_words(one, units, margin)}"]
    note = (
        "At an effect of e, an attacker who is shown a trained-on text or name beside another "
        "picks the right one 50 + 50e times in 100. No leak found does not mean safe or anonymous."
    )
    return [*lines, "", note, *(f"\n**Warning.** {one}" for one in verdict["warnings"])]


def _scores(own: pd.DataFrame) -> list[str]:
    lines = ["| On held-out texts | Score (95% interval) |", "|---|---|"]
    for measure, name, form in [("accuracy", "Accuracy", ".1%"), ("macro_f1", "Macro-F1", ".3f")]:
        lines += [
            f"| {name} | {_interval(row, form)} |" for row in select(own, measure).itertuples()
        ]
    withheld = set(select(own, "withheld_output").group)
    listed = (
        r for at, r in enumerate(select(own, "recall").itertuples()) if str(at) not in withheld
    )
    for place, row in enumerate(listed):
        if row.total:  # A label may be someone's name, so each goes by its place.
            lines.append(
                f"| Recall of output {place}, on {row.total:,} | {_interval(row, '.1%')} |"
            )
    return lines


def write(
    study: Study, setup: str, recipe: Recipe | None, measured: pd.DataFrame, verdict: dict | None
) -> str:
    own = measured[
        measured.setup.eq(setup) & measured.seed.fillna(study.seeds[0]).eq(study.seeds[0])
    ]
    shown = study.shareable_settings()
    start, use = shown["model"], f"`{loading_line('FOLDER', opens_with_pipeline(recipe, own))}`"
    use += " opens it." if "pipeline" in use else " gives a logit for each label in `config.json`."
    if recipe and recipe.stage == "head":
        start = "a local sentence encoder" if is_folder(recipe.encoder) else recipe.encoder
        use += " Join a pair of texts with a space." * (study.task == "pairs")
    parts, length = {"tail": "the last ", "windows": "windows of "}, study.max_length
    if recipe and recipe.stage == "head":
        length = min(length, hub.shape(hub.model_folder(recipe.encoder)).positions)
    use += f" It reads {parts.get(study.cut, '')}{length} tokens of a text."
    sections = {
        "Method": [f"Based on {start}. {method_of(recipe)} {protections(recipe)}".strip(), "", use],
        "Guarantee": _guarantee(study, recipe, own, measured),
        "Audit": _audit(setup, verdict, study.audit.margin),
        "Scores": _scores(own),
    }
    body = (f"## {heading}\n\n" + "\n".join(lines) for heading, lines in sections.items())
    return "\n\n".join([f"# A text classifier: `{setup}`, exported by entleak", *body]) + "\n"
