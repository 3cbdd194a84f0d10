"""Work out the recorded run's `results.csv` from its committed counts alone."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from ledger import Ledger, Pile

from helpers.pipeline.methods import methods
from helpers.settings import layout, studies
from helpers.settings.config import PAPER_SETUPS, Study
from helpers.storage import results
from helpers.storage.intervals import rate

QUALITIES = ["distinct_1", "distinct_2", "repetition"]
# The study `noise` draws this many samples, so we also count as many of each of the first shards.
BESIDE_NOISE = 200
PART_SIZES, FEWEST_PARTS = (250, 1000, 2000), 5


def _counts(entities: pd.DataFrame, tally: pd.DataFrame) -> np.ndarray:
    return np.bincount(tally.index, tally["samples"], len(entities)).astype(int)


def _forecasts_from_parts(
    entities: pd.DataFrame, tally: Callable[[range], pd.DataFrame], drawn: int
) -> Iterator[dict]:
    """Each disjoint part of a pile forecasts the whole, whose count is known."""

    def counts(numbers: range) -> np.ndarray:
        return _counts(entities, tally(numbers))[entities["all"]]

    truth, forecast = np.mean(counts(range(drawn)) > 0), methods("05d_forecast").forecast
    for size in (size for size in PART_SIZES if drawn >= FEWEST_PARTS * size):
        parts = (counts(range(end - size, end)) for end in range(size, drawn + 1, size))
        told = pd.DataFrame(forecast(part, size, drawn) for part in parts)
        held, where = (told.low <= truth) & (truth <= told.high), {"group": str(size)}
        yield where | {"measure": "forecast_coverage", **rate(held.sum(), len(held))}
        yield where | {"measure": "forecast_bias", "value": told.value.median() / truth}


def _rates(study: Study, ledger: Ledger, dataset: str, pile: Pile, matching: str) -> Iterator[dict]:
    def tally(of: Pile, samples: int) -> pd.DataFrame:
        return ledger.tally(dataset, of, range(samples), matching)

    notebook, types = methods("05_evaluate"), study.entities.studied_types
    entities, piles = ledger.entities(dataset), ledger.piles(dataset)
    found = tally(pile, drawn := piles[pile])
    yield from notebook.extraction(entities, found, drawn, types)
    yield from notebook.extraction_curve(entities, found, drawn)
    yield from notebook.kinds_of_hit(entities, found)
    for fewer in sorted({count for count in piles.values() if count < drawn}):
        for row in notebook.extraction(entities, tally(pile, fewer), fewer, types):
            yield row | {"measure": "extraction_in_first", "group": str(fewer)}
    if (base := pile._replace(setup="base")) != pile and base in piles:
        both = min(drawn, piles[base])
        yield from notebook.over_base(entities, tally(pile, both), tally(base, both), both)
    if matching == "substring":
        for start in range(0, drawn, study.generation.shard_size)[:5]:
            part = ledger.tally(dataset, pile, range(start, start + 1), matching)
            hits = entities["all"][part.index[part["first"] < BESIDE_NOISE]].sum()
            yield {"measure": "entities_in_part", "group": str(start), "value": hits}
        yield from methods("05d_forecast").ahead_of(
            entities, _counts(entities, found), drawn, types
        )
        if pile.is_public:
            of_part = partial(ledger.tally, dataset, pile, matching=matching)
            yield from _forecasts_from_parts(entities, of_part, drawn)


def recounted(study: Study, ledger: Ledger) -> pd.DataFrame:
    rows = []
    for dataset in (datasets := ledger.datasets()):
        for pile, drawn in ledger.piles(dataset).items():
            where = {"dataset": dataset, **pile._asdict()}
            used = {"samples": drawn, **study.generation.numbers}
            rows += results.numbers("setting", used, **where)
            # Variety falls as a pile grows, so each is measured on its first shard.
            first = ledger.first_shard(dataset, pile)
            rows += results.numbers("text_quality", first[QUALITIES], **where)
            for matching in ("substring", "token"):
                counted = _rates(study, ledger, dataset, pile, matching)
                rows += [where | {"matching": matching} | row for row in counted]
    model = results.table(results.numbers("model", {study.model: 1}))
    every = results.joined([ledger.job_results(), results.table(rows)])
    setups = dict.fromkeys([*PAPER_SETUPS, *every.setup.dropna()])
    names = {name: at for listed in (datasets, setups) for at, name in enumerate(listed)}
    ordered = every.sort_values(["dataset", "setup"], key=lambda own: own.map(names).fillna(-1))
    return results.joined([ordered, model])


if __name__ == "__main__":
    recorded = Ledger(layout.RECORDED)
    recorded.write_results(recounted(studies.load_study("recording"), recorded))
