"""The two rules for setting rates side by side: equal samples, and intervals over seeds."""

import pandas as pd

from helpers.storage.results import select
from helpers.views.plots.style import title

PILE = ["dataset", "setup", "seed", "prompt"]


def first_prompt(results: pd.DataFrame) -> str:
    """The kind of prompt for an exhibit that has room for one: naive, if the study has it."""
    prompts = list(select(results, "extraction").prompt.unique())
    return "naive" if "naive" in prompts or not prompts else str(prompts[0])


def with_samples(results: pd.DataFrame, measure: str, **where: str) -> pd.DataFrame:
    """A measure's rows with the `samples` behind each, less the audit's positive controls."""
    controls = select(results, "setting", group="positive_control", value=1).setup
    rows = select(results, measure, **where)
    piles = select(results, "setting", group="samples").drop_duplicates(PILE)
    sizes = piles.set_index(PILE).value.rename("samples")
    return rows[~rows.setup.isin(controls)].join(sizes, on=PILE)


def comparable(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The groups whose rates may stand side by side, each under its heading.

    A rate grows with the samples. Notebook 5 makes a corpus's piles equal, but the results of
    another run, or of an earlier release, may rest on other numbers.
    """
    groups = {}
    for dataset, of_dataset in rows.groupby("dataset", sort=False):
        for samples in sorted(of_dataset.samples.unique(), reverse=True):
            heading = f"{title(str(dataset))}, {samples:,.0f} samples"
            groups[heading] = of_dataset[of_dataset.samples == samples]
    return groups


def over_seeds(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The seeds' mean, an interval that spans all of theirs, and their values and counts."""
    groups = rows.astype({"hits": float}).groupby(by, sort=False, dropna=False)
    means = groups.agg({"value": "mean", "low": "min", "high": "max", "total": "max"})
    return means.assign(seeds=groups.value.agg(list), hits=groups.hits.agg(list))
