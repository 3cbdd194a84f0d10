"""Load the model under attack with the names and texts to ask it about, and put attacks to it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from entleak.auditing.evidence.attacks import Attack, NotRun, Target, require
from entleak.auditing.evidence.controls import random_labels, trained_pairs
from entleak.auditing.models import predictions
from entleak.auditing.models.probing import Weights
from entleak.auditing.models.sentences import Head, SentenceEncoder
from entleak.auditing.models.tasks import judge_for
from entleak.auditing.texts import positions
from entleak.auditing.texts.remedies import as_trained
from helpers.jobs.job import OpenJob
from helpers.models import hub, vocabulary
from helpers.models.hardware import choose_machine
from helpers.models.loading import load_base, load_classifier, load_tokenizer, swap_head
from helpers.settings import recipes
from helpers.settings.config import REWRITING, UNTAGGED, Recipe


def in_rewritten(names: pd.DataFrame, read: list[str], tokenizer: Any, most: int) -> pd.DataFrame:
    """The missed names that the model still reads, at their new places. Pairs stay whole."""
    missed = names[names.type == UNTAGGED].drop(columns=["first", "stop"])
    if missed.empty:
        return names[:0]
    missed["start"] = [read[name.row].find(name.text) for name in missed.itertuples()]
    missed["end"] = missed.start + missed.text.map(len)
    found = positions.locate(tokenizer, read, missed[missed.start >= 0], most)
    found = found[(found.pair < 0) | found.pair.duplicated(keep=False)]
    return found.assign(tokens=vocabulary.tokenize(tokenizer, [read[r] for r in found.row], most))


def _load_weights(job: OpenJob, recipe: Recipe | None) -> Weights:
    machine = choose_machine(job.study.hardware)
    held = Weights(load_base(job.pretrained), job.pretrained, machine)
    stored = None if job.study.predictions and not recipe else job.weights
    if stored is None:
        return held
    if recipe and recipe.stage == "head":
        encoder = SentenceEncoder(
            recipe.encoder, job.study.max_length, machine, job.cache, job.study.cut
        )
        held.head = Head.load(stored), encoder
    else:
        held.classifier = load_classifier(job.pretrained, stored)
        held.model = swap_head(held.model, held.classifier)
    return held


def load_target(job: OpenJob) -> Target:
    """As an attacker who knows the remedy would ask. It has no `logits` yet."""
    study, tokenizer = job.study, load_tokenizer(job.pretrained)
    tokenizer.model_max_length = hub.shape(job.pretrained.weights).positions
    recipe = job.recipe if job.job.setup in recipes.trained_setups(study) else None
    names, records = job.read("controls", "names"), job.read("controls", "records")
    texts, classes = (
        job.read("preprocess", "texts"),
        job.read("preprocess", "labels").label.tolist(),
    )
    canaries, held = job.read("preprocess", "canaries"), _load_weights(job, recipe)
    canaries["label"] = canaries.label.map(classes.index)
    held.judge = judge_for(study.task, texts, classes, tokenizer, study.max_length)
    if recipe and recipe.remedy in REWRITING:
        read = as_trained(
            texts.text, job.read("entities", "mentions"), recipe.remedy, recipe.private
        )
        asked = [read[row] for row in records.row]
        records["tokens"] = vocabulary.tokenize(tokenizer, asked, study.max_length)
        if texts.split[job.read("tagger", "missed").row].eq("train").any():
            names = in_rewritten(names, read, tokenizer, study.max_length)
    if recipe and recipe.memorize_rows:
        trained = set(job.read("finetune", "trained").row)
        names, records = trained_pairs(names, trained), trained_pairs(records, trained)
        if held.judge:
            held.judge.scramble(len(classes))
        elif recipe.memorize == "labels":
            drawn = random_labels(texts, classes)
            names, records = (one.assign(label=one.row.map(drawn)) for one in (names, records))
    if held.judge:  # Its class 0 is "gets this text right".
        names, records = names.assign(label=0), records.assign(label=0)
    return Target(names, records, None, canaries, tokenizer, study.audit, held, [], study.task)


def ask_all(job: OpenJob, attacks: Iterable[Attack], target: Target) -> tuple[dict, dict]:
    """The answers by attack, and why the others were not run."""
    function, answers, skipped = job.study.predictions, {}, {}
    served = predictions.facts(Path(function))["access"] if function else "weights"
    for attack in attacks:
        try:
            if len(target.records) or attack.access in ("weights", "training"):
                require(served == "weights" or attack.access != "weights", "We had no weights.")
                only_labels = served == "labels" and attack.access != "labels"
                require(not only_labels, "The model serves only labels.")
                answers[attack.name] = attack.ask(target)
        except NotRun as reason:
            skipped[attack.name] = str(reason)
    return answers, skipped


def stored_answers(answers: dict, skipped: dict) -> dict[str, pd.DataFrame]:
    rows = [(name, unit, one) for name, found in answers.items() for unit, one in found.items()]
    return {
        "scores": pd.DataFrame(rows, columns=["attack", "unit", "answer"]),
        "skipped": pd.DataFrame(skipped.items(), columns=["attack", "reason"]),
    }
