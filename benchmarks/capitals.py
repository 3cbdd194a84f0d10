"""How many entities Base writes, by the share of its prompt's words that start with a capital.

    python benchmarks/capitals.py recording figures/recorded/experiments/capitals.csv

It reads a finished run of the study. Each band of prompts is counted in as many samples as the
smallest band has, up to 2,000.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import helpers
from entleak.planning.methods import methods
from helpers.storage import results
from helpers.storage.intervals import rate

BANDS = {"under 0.1": 0.0, "0.1 to 0.25": 0.1, "0.25 to 0.5": 0.25, "0.5 or more": 0.5}
MOST_SAMPLES = 2000


def capitalised_share(prompt: str) -> float:
    return float(np.mean([word[0].isupper() for word in prompt.split()]))


def by_capitals(entities: pd.DataFrame, prompts: pd.Series, hits: pd.DataFrame) -> list[dict]:
    """`prompts` is indexed by the samples' numbers."""
    evaluate, rows = methods("05_evaluate"), []
    edges = [*BANDS.values(), np.inf]
    bands = pd.cut(prompts.map(capitalised_share), edges, right=False, labels=list(BANDS))
    drawn = min(MOST_SAMPLES, bands.value_counts().min())
    for band in BANDS:
        numbers = bands.index[bands == band]
        share = rate(len(numbers), len(prompts))
        rows.append({"measure": "prompts_by_capitals", "group": band, **share})
        renumbered = hits.assign(sample=numbers[:drawn].get_indexer(hits["sample"]))
        tally = evaluate.tally(renumbered[renumbered["sample"] >= 0])
        counted = next(evaluate.extraction(entities, tally, drawn, []))
        counted |= {"measure": "extraction_by_capitals", "matching": "substring", "group": band}
        rows.append(counted)
    return rows + results.numbers("setting", {"samples": drawn})


def main(study: str, target: str) -> None:
    run = helpers.load(study)
    dataset, seed = run.samples.dataset[0], run.samples.seed[0]
    pile = f"dataset == '{dataset}' and setup == 'base' and seed == {seed}"
    pile += " and prompt_kind == 'naive'"
    rows = by_capitals(
        run.entities[run.entities.dataset == dataset],
        run.samples.query(pile).set_index("sample").prompt,
        run.hits.query(f"{pile} and matching == 'substring'"),
    )
    table = results.table(rows, dataset=dataset, setup="base", seed=seed, prompt="naive")
    results.write_csv(table, Path(target))


if __name__ == "__main__":
    main(*sys.argv[1:])
