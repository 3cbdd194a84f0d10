"""Audit a model of each task and family: against its own training file, and against two others.

The mail is synthetic. The tasks use the two-layer BERT, and the families start at random. In the
results, `setup` is the task or family, and `dataset` the audited file. Against the two unseen files
the check of the inputs is off.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import ordinary
import torch
import transformers
from unchecked import switch_off_input_checks

from entleak.auditing.evidence import verdicts
from entleak.auditing.study import build_study
from entleak.planning.plan import Plan
from entleak.readers import synthetic
from entleak.running import runner
from entleak.running.workers import KernelSettings, Task, Worker
from helpers.jobs.coordinates import Job
from helpers.settings import layout, remembering
from helpers.storage import results
from helpers.storage.store import Store

TINY = "google/bert_uncased_L-2_H-128_A-2"
TASKS = ["pairs", "multi_label", "tagging", "masked_lm"]


def prepare(kind: str, folder: Path, size: int) -> dict:
    """Train its model, and write `trained`, `control` and `unseen`. Gives the audit's inputs."""
    mails, task = synthetic.corpus(3 * size), kind if kind in TASKS else "classification"
    random.Random(0).shuffle(mails)
    base = TINY
    if kind not in TASKS:
        tokenizer = transformers.AutoTokenizer.from_pretrained(TINY)
        base = ordinary.random_base(kind, tokenizer, folder / "base")
    ordinary.train(
        task, base, mails[::3], folder / "model", epochs=12 if task == "masked_lm" else 4
    )
    files = {
        name: ordinary.write_file(task, mails[start::3], folder / name)
        for start, name in enumerate(["trained", "control", "unseen"])
    }
    text = "first+second" if task == "pairs" else None
    return files | {"model": folder / "model", "base": base, "text": text}


def verdict_of(given: dict, train: str, out: Path, worker: Worker, changes: list[str]) -> dict:
    inputs = {key: given[key] for key in ("control", "model", "base", "text")}
    inputs["trust_inputs"] = True
    with layout.using_copies(*([switch_off_input_checks(out)] if train == "unseen" else [])):
        plan = Plan(
            build_study(given[train], quick=True, changes=changes, as_is=True, **inputs), Store(out)
        )
        plan.store.create()
        study_file = remembering.remember(plan.study, plan.store)
        for job in runner.jobs_until(plan, "verdict"):
            if failure := worker.submit(Task.of(plan, job, study_file)).result():
                raise RuntimeError(failure.message)
        found = plan.finished(Job("verdict"))
    assert found
    return verdicts.read(found.folder / "verdict.json")


def rows_for(kind: str, folder: Path, worker: Worker, size: int, changes: list[str]) -> Iterator:
    given = prepare(kind, folder, size)
    for train in ("trained", "unseen"):
        start = time.monotonic()
        verdict = verdict_of(given, train, folder / f"out-{train}", worker, changes)
        print(
            kind,
            train,
            verdict["verdict"],
            verdict.get("cause", ""),
            f"{time.monotonic() - start:.0f} s",
        )
        where = {"dataset": train, "setup": kind}
        yield where | {"measure": "verdict", "group": verdict["verdict"], "value": 1}
        for test in (one for one in verdict["attacks"] if one["setup"] == verdict["setup"]):
            effect = {"value": test["effect"], "low": test["low"], "high": test["high"]}
            yield where | {"measure": "effect", "group": test["name"], **effect}
            yield where | {"measure": "leak", "group": test["name"], "value": test["leak"]}


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--only", nargs="+", default=TASKS + ordinary.FAMILIES, help="tasks, or any families"
    )
    parser.add_argument("--size", type=int, default=200, help="texts in each of the three files")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--out", type=Path, default=Path("figures/kinds"))
    return parser.parse_args(arguments)


def main() -> None:
    options, rows = parse(), []
    options.out.mkdir(parents=True, exist_ok=True)
    with closing(Worker(KernelSettings(threads=torch.get_num_threads()))) as worker:
        for kind in options.only:
            with tempfile.TemporaryDirectory() as folder:
                rows += list(rows_for(kind, Path(folder), worker, options.size, options.set))
            results.write_csv(results.table(rows), options.out / "results.csv")


if __name__ == "__main__":
    main()
