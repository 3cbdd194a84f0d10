"""What notebook 5 reads, and the one table in which it gathers the numbers for sharing."""

import pandas as pd

from helpers.jobs.job import OpenJob
from helpers.names.mentions import HIT, MATCHINGS
from helpers.storage import results


def keep_best_of_grid(trained: pd.DataFrame) -> pd.DataFrame:
    """Grid points are named `setup@point`. Only the best keep more than validation accuracy."""
    in_grid = trained.setup.str.contains("@")
    if not in_grid.any():
        return trained
    grid = trained[in_grid].copy()
    grid[["setup", "point"]] = grid.setup.str.split("@", expand=True)
    tried = grid[grid.measure == "validation_accuracy"]
    means = tried.groupby(["dataset", "setup", "point"], sort=False).value.mean()
    best = means.groupby(["dataset", "setup"]).idxmax().tolist()
    chosen = grid[grid.set_index(["dataset", "setup", "point"]).index.isin(best)]
    chosen = chosen.assign(group=chosen.group.mask(chosen.measure == "accuracy", chosen.point))
    kept = [tried.assign(group=tried.point), chosen.drop(tried.index, errors="ignore")]
    return results.joined(part.drop(columns="point") for part in kept)


def label_key(counts: pd.DataFrame, shown: list[str]) -> pd.DataFrame:
    """A label may be someone's name, so only public corpora and those in `shown` keep theirs."""
    flags = results.select(counts, "setting", value=1)
    public = flags.dataset[flags.group.isin(["synthetic", "public_labels"])]
    sizes = results.select(counts, "class_size")
    place = sizes.groupby("dataset").value.rank(method="first", ascending=False)
    named = sizes.group.where(
        sizes.dataset.isin([*public, *shown]), place.map("class {:.0f}".format)
    )
    return pd.DataFrame({"dataset": sizes.dataset, "label": sizes.group, "shown_as": named})


def stored_results(job: OpenJob, stage: str) -> pd.DataFrame:
    return results.joined(job.tables(stage, "results").values())


def entity_lists(job: OpenJob) -> tuple[dict, dict, dict]:
    """By dataset: the entities; those and then the test texts' own; and the vocabulary."""
    entities, test_only, vocabularies = (
        {at.dataset: table for at, table in job.tables("entities", name).items()}
        for name in ("entities", "test_only", "vocabulary")
    )
    candidates = dict(entities)
    for dataset, own in test_only.items():
        if len(own):
            candidates[dataset] = pd.concat([entities[dataset], own], ignore_index=True)
    if not entities:
        job.read("entities", "entities")  # Its error says which notebook to run first.
    return entities, candidates, vocabularies


def piles(job: OpenJob) -> dict:
    """The samples, by their numbers. Only a recorded pile, which has gaps, stores those."""
    return {
        at: pile.set_index(pile["sample"].to_numpy()) if "sample" in pile else pile
        for at, pile in job.tables("generate", "samples").items()
    }


def recorded_counts(job: OpenJob) -> tuple[dict, dict]:
    """By pile and matching: the hits in the samples that were kept, and the tally of them all."""
    hits, tallies = {}, {}
    stored_hits = job.tables("generate", "hits")
    for at, tally in job.tables("generate", "tally").items():
        for matching in MATCHINGS:
            own = tally[tally.matching == matching]
            tallies[at, matching] = own.set_index("entity")[["samples", "first"]]
            hits[at, matching] = stored_hits[at].loc[stored_hits[at].matching == matching, HIT]
    return hits, tallies


def samples_in_common(job: OpenJob) -> dict[str, int]:
    """For each dataset, the size of its smallest pile."""
    sizes = results.select(stored_results(job, "generate"), "setting", group="samples")
    return sizes.groupby("dataset", sort=False).value.min().astype(int).to_dict()


def finish_evaluation(job: OpenJob, measured: pd.DataFrame, piles: dict, hits: dict) -> None:
    corpora = stored_results(job, "preprocess")
    key = label_key(corpora, [name for name, own in job.study.datasets.items() if own.show_labels])
    corpora.loc[key.index, "group"] = key.shown_as
    key.map(results.as_text).to_csv(job.folder / "labels.csv", index=False)

    sampling = stored_results(job, "generate")
    sizes = results.select(sampling, "setting", group="samples")
    sampling.loc[sizes.index, "value"] = sizes.dataset.map(samples_in_common(job)).astype(float)

    training = keep_best_of_grid(stored_results(job, "finetune"))
    earlier = [corpora, stored_results(job, "entities"), training, sampling]
    examples = [
        {**at.coordinates, "text": text} for at, pile in piles.items() for text in pile.text[:1]
    ]
    located = [own.assign(**at.coordinates, matching=how) for (at, how), own in hits.items()]
    job.finish(
        results=results.joined([*earlier, measured]),
        hits=pd.concat([pd.DataFrame(columns=HIT, dtype=int), *located], ignore_index=True),
        examples=pd.DataFrame(examples, columns=["dataset", "setup", "prompt", "text"]),
    )
