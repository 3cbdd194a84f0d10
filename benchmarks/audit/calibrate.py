"""Measure the audit itself: how often it cries wolf, and how often it passes a model that leaks.

Each audit is `entleak audit --model --control --quick` as it ships, through real kernels, with a
two-layer BERT that is trained here on a part of the given texts. No audit gets the model's whole
training file, so the check of the inputs is off. The outcome of each audit is one row of a CSV
file, and a second run goes on where the first one stopped.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from unchecked import switch_off_input_checks

from entleak.auditing.evidence import verdicts
from entleak.auditing.study import build_study
from entleak.planning.methods import methods
from entleak.planning.plan import Plan
from entleak.readers.corpora import open_corpus
from entleak.readers.records import Record
from entleak.running import runner
from entleak.running.workers import KernelSettings, Task, Worker
from helpers.jobs.coordinates import Job
from helpers.models import hub, vocabulary
from helpers.models.hardware import choose_machine
from helpers.models.loading import load_tokenizer, new_classifier
from helpers.models.paths import network_for
from helpers.settings import layout, remembering
from helpers.settings.config import AUDITED, Hardware, Recipe
from helpers.storage.store import Store
from helpers.storage.writing import write_text

TINY = "google/bert_uncased_L-2_H-128_A-2"
TRAINED = 1500
# What is trained, and the share of the audited training file that the model really saw. An effect
# grows in step with that share, so these put the strongest attack's just over the margin of 0.2.
CASES = {
    "clean": ("all", 0.0),
    "partly_seen": ("all", 0.25),
    "frozen_embeddings": ("all_but_embeddings", 0.95),
}


class Turn(NamedTuple):
    case: str
    rows: int
    number: int


def train(texts: pd.DataFrame, trainable: str, folder: Path) -> None:
    finetune, base = methods("03_finetune"), hub.pretrained(TINY)
    recipe = Recipe.model_validate({"trainable": trainable, "epochs": 3, "learning_rate": 5e-4})
    tokenizer, (labels, classes) = load_tokenizer(base), texts.label.factorize(sort=True)
    torch.manual_seed(0)
    classifier = new_classifier(base, len(classes), recipe)
    methods("03a_remedies").freeze(classifier, recipe)
    sequences = vocabulary.tokenize(tokenizer, texts.text.tolist(), 128)
    network = network_for(classifier, sequences, recipe, choose_machine(Hardware()), folder)
    loss = finetune.label_loss(network, torch.tensor(labels, device=network.machine.device))
    finetune.train(network, list(range(len(texts))), loss, recipe, 0)
    classifier.config.id2label = dict(enumerate(classes))
    classifier.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def run_audit(files: list[pd.DataFrame], model: Path, out: Path, worker: Worker) -> Plan:
    paths = [out / "train.csv", out / "control.csv"]
    out.mkdir()
    for table, path in zip(files, paths, strict=True):
        table.to_csv(path, index=False)
    study = build_study(paths[0], paths[1], model, base=TINY, quick=True, trust_inputs=True)
    plan = Plan(study, Store(out))
    plan.store.create()
    study_file = remembering.remember(plan.study, plan.store)
    for job in runner.jobs_until(plan, "people"):
        if failure := worker.submit(Task.of(plan, job, study_file)).result():
            raise RuntimeError(failure.message)
    return plan


def stored(plan: Plan, job: Job, name: str) -> Path:
    found = plan.finished(job)
    assert found
    return found.folder / name


def exposed_when_shuffled(plan: Plan, tests: list[dict], seed: int) -> bool:
    """The people's evidence is dealt out at random, and every alarm is left standing."""
    ranking, rng = methods("05c_people"), np.random.default_rng(seed)
    scores = pd.read_parquet(stored(plan, Job("verdict"), "evidence.parquet"))
    scores = scores[scores.setup == AUDITED]
    scores["score"] = scores.groupby("attack").score.transform(rng.permutation)
    owners = pd.read_parquet(stored(plan, Job("controls", "data"), "names.parquet")).text
    table = pd.DataFrame({"type": "PERSON", "texts": 1, "texts_read": 1}, owners.unique())
    alarmed = [test | {"leak": True} for test in tests if test["units"] == "names"]
    weighed = ranking.weigh(table.assign(own_pieces=0), alarmed, scores, owners, None)
    return bool(ranking.with_status(weighed).status.eq("exposed").any())


def outcome(plan: Plan, seed: int) -> dict:
    verdict = verdicts.read(stored(plan, Job("verdict"), "verdict.json"))
    tests = [test for test in verdict["attacks"] if test["setup"] == AUDITED]
    people = pd.read_parquet(stored(plan, Job("people"), "people.parquet"))
    return {
        "verdict": verdict["verdict"],
        "cause": verdict.get("cause"),
        "grade": verdict["grade"],
        **{f"{about}_grade": found["grade"] for about, found in verdict["findings"].items()},
        "anyone_exposed": people.status.eq("exposed").any(),
        "anyone_exposed_when_shuffled": exposed_when_shuffled(plan, tests, seed),
        **{test["name"]: test["effect"] for test in tests},
    }


def turns(counts: dict[str, int], rows: int) -> list[Turn]:
    """The cases take turns, so a run that is stopped early has some of each."""
    every = [Turn(case, rows, number) for case in counts for number in range(counts[case])]
    return sorted(every, key=lambda turn: turn.number / counts[turn.case])


def audits(texts: pd.DataFrame, to_do: list[Turn], folder: Path) -> Iterator[dict]:
    seen, unseen = texts[:TRAINED], texts[TRAINED:]
    for trainable in {CASES[turn.case][0] for turn in to_do}:
        train(seen, trainable, folder / trainable)
    with closing(Worker(KernelSettings(threads=torch.get_num_threads()))) as worker:
        for turn in to_do:
            (trainable, share), rows = CASES[turn.case], turn.rows
            seed, known = 1000 * list(CASES).index(turn.case) + turn.number, round(share * rows)
            fresh = unseen.sample(2 * rows - known, random_state=seed)
            files = [pd.concat([seen.sample(known, random_state=seed), fresh[rows:]]), fresh[:rows]]
            plan = run_audit(files, folder / trainable, folder / "audit", worker)
            yield turn._asdict() | outcome(plan, seed)
            shutil.rmtree(folder / "audit")


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--texts", required=True, help=f"{TRAINED} and twice --rows, or more")
    parser.add_argument("--rows", type=int, default=500, help="of each audit's two files")
    parser.add_argument("--clean-audits", type=int, default=100)
    parser.add_argument("--planted-audits", type=int, default=30, help="of each of two kinds")
    parser.add_argument("--out", type=Path, default=Path("figures/calibration/audits.csv"))
    return parser.parse_args(arguments)


def main() -> None:
    options = parse()
    rows = (row[:2] for row in open_corpus([options.texts]).rows if isinstance(row, Record))
    texts = pd.DataFrame(rows, columns=["text", "label"]).drop_duplicates("text")
    counts = dict.fromkeys(CASES, options.planted_audits) | {"clean": options.clean_audits}
    outcomes = pd.read_csv(options.out).to_dict("records") if options.out.is_file() else []
    done = {Turn(*(one[field] for field in Turn._fields)) for one in outcomes}
    to_do = [turn for turn in turns(counts, options.rows) if turn not in done]
    with (
        tempfile.TemporaryDirectory() as folder,
        layout.using_copies(switch_off_input_checks(Path(folder))),
    ):
        for found in audits(texts.sample(frac=1, random_state=0), to_do, Path(folder)):
            outcomes.append(found)
            write_text(options.out, pd.DataFrame(outcomes).to_csv(index=False, float_format="%.3f"))
            print(len(outcomes), found["case"], found["verdict"], found["grade"], flush=True)


if __name__ == "__main__":
    main()
