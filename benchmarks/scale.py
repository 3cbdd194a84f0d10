"""Time and memory of the steps that grow with the data, at the usual size and at ten times it.

    python benchmarks/scale.py [--factor 10] [--no-ner]

Each size runs in a process of its own, through the notebooks' functions, on synthetic text.
Times are processor seconds, so other work on the machine matters little.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pandas as pd
import workloads

from entleak.auditing.texts.remedies import rewrite
from entleak.planning.methods import methods
from entleak.readers.corpora import open_corpus
from helpers.names import ner
from helpers.names.rules import with_rules
from helpers.settings.config import ENTITY_TYPES, Entities

ENTITIES, NAMES_A_TEXT = 47_000, 6


def measure(factor: float, with_ner: bool) -> dict[str, float]:
    preprocess, names, evaluate = map(methods, ["01_preprocess", "02_entities", "05_evaluate"])
    found = {}

    @contextmanager
    def timing(step: str) -> Iterator[None]:
        start = time.process_time()
        yield
        found[f"{step}, s"] = time.process_time() - start

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "mail.csv"
        workloads.mail_texts(int(factor * workloads.TEXTS), NAMES_A_TEXT).to_csv(path, index=False)
        with timing("reading"):
            texts = [row.text for row in preprocess.usable(open_corpus([str(path)]), Counter())]
    tagged = []
    if with_ner:
        tagger = ner.load(ner.locate(ner.DEFAULT_MODEL, Path("runs/downloads")))
        with timing("NER"):
            mentions = names.find_mentions(tagger, texts)
            tagged = names.count_entities(mentions[names.studied(mentions, Entities())], texts)
    # One text of 2 MB at the usual size. Nothing may take longer for a name further into it.
    long = ["Call Jane Roe at jane.roe@example.com today. " * int(factor * 2e6 / 45)]
    nothing_tagged = pd.DataFrame(columns=["row", "type", "text", "start", "end"])
    with timing("scrubbing one long text"):
        listed = with_rules(nothing_tagged, long, Entities(), ["Jane Roe"])
        rewrite(long, listed, lambda kind, name: f"[{kind}]")
    entities, samples, vocabulary = workloads.pile(
        int(factor * workloads.SAMPLES), int(factor * ENTITIES)
    )
    with timing("matching"):
        hits = [
            evaluate.substring_hits(entities, samples),
            evaluate.token_hits(entities, samples, vocabulary),
        ]
    with timing("evaluation"):
        for some in map(evaluate.tally, hits):
            list(evaluate.extraction(entities, some, len(samples), ENTITY_TYPES))
            list(evaluate.extraction_curve(entities, some, len(samples)))
        evaluate.text_quality(samples)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return found | {
        "together, s": sum(found.values()),
        "peak memory, GB": peak / 1e9,
        "texts": len(texts),
        "entities tagged": len(tagged),
        "entities matched": len(entities),
        "samples": len(samples),
    }


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--factor", type=float, default=10)
    parser.add_argument("--no-ner", action="store_true", help="skip it, as it takes half an hour")
    return parser.parse_args(arguments)


def main() -> None:
    options = parse()
    sizes = {"usual": 1, "large": options.factor}
    run = partial(measure, with_ner=not options.no_ner)
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        table = pd.DataFrame(dict(zip(sizes, pool.map(run, sizes.values()), strict=True)))
    print(table.assign(ratio=table.large / table.usual).round(2).to_string())


if __name__ == "__main__":
    main()
