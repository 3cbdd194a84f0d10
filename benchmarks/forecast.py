"""How often a forecast's interval holds the rate that the whole run then counts.

    python benchmarks/forecast.py STUDY [STUDY ...] [--factors 10]

Each pile of each finished study is cut into `factor` parts, and each part forecasts the whole.
It writes figures/forecast/.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import helpers
from helpers.pipeline.methods import methods
from helpers.storage import results
from helpers.storage.intervals import rate

PILE = ["dataset", "setup", "prompt_kind"]
# The sets that the paper reports. Its 1-eidetic set is most of its Private one.
SETS = ("all", "private")


def trials(entities: pd.DataFrame, samples: pd.DataFrame, factor: int) -> Iterator[dict]:
    evaluate, size = methods("05_evaluate"), len(samples) // factor
    hits = evaluate.substring_hits(entities, samples[: size * factor])
    found = entities.index.isin(hits.entity)
    parts = [
        evaluate.sample_counts(entities, hits[hits["sample"] // size == part])
        for part in range(factor)
    ]
    for where, among in evaluate.selections(entities, list(entities.type.unique())):
        for counts in parts if where["entity_set"] in SETS else []:
            if (counts[among] > 0).sum() >= evaluate.FEWEST_SEEN:
                ahead = evaluate.forecast(counts[among], size, size * factor)
                yield {**where, **ahead, "truth": found[among].mean(), "size": size}


def summary(tried: pd.DataFrame) -> Iterator[dict]:
    """`group` is the study and the step, as in `published_base|409|4090`."""
    for at, own in tried.groupby([*PILE, "entity_type", "group"], sort=False):
        where = dict(zip(["dataset", "setup", "prompt", "entity_type", "group"], at, strict=True))
        held = own.truth.between(own.low, own.high)
        yield {"measure": "forecast_coverage", **where, **rate(held.sum(), len(held))}
        yield {"measure": "forecast_width", **where, "value": (own.high / own.low).median()}
        yield {"measure": "forecast_bias", **where, "value": (own.value / own.truth).median()}


def validate(study: str, options: argparse.Namespace) -> Iterator[dict]:
    run = helpers.load(study, options.out)
    for pile, samples in run.samples.groupby(PILE, sort=False):
        entities = run.entities[run.entities.dataset == pile[0]].reset_index(drop=True)
        for factor in options.factors:
            for trial in trials(entities, samples, factor):
                group = f"{study}|{trial['size']}|{trial['size'] * factor}"
                yield trial | dict(zip(PILE, pile, strict=True)) | {"group": group}


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="+", metavar="STUDY")
    parser.add_argument("--factors", type=int, nargs="+", default=[10])
    parser.add_argument("--out", type=Path, default=Path())
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    tried = pd.DataFrame([trial for study in options.studies for trial in validate(study, options)])
    if tried.empty:
        raise SystemExit("No part of any pile holds enough entities for a forecast.")
    found = results.table(summary(tried))
    (folder := options.out / "figures" / "forecast").mkdir(parents=True, exist_ok=True)
    results.write_csv(found, folder / "results.csv")
    held = results.select(found, "forecast_coverage")
    for by in ("group", "setup", "entity_type"):
        counts = held.groupby(by, sort=False)[["hits", "total"]].sum()
        print(counts.assign(coverage=(counts.hits / counts.total).round(2)), end="\n\n")


if __name__ == "__main__":
    main()
