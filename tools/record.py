"""Store a finished run in figures/recorded/ without its names. See the README there.

What was recorded for the run's datasets is replaced, and what was recorded for others stays.
"""

import argparse
import itertools
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import yaml

import helpers
from entleak.planning.methods import methods
from helpers.jobs.coordinates import Job
from helpers.jobs.current import Current
from helpers.models import hub, vocabulary
from helpers.models.loading import load_tokenizer
from helpers.names.mentions import HIT, MATCHINGS
from helpers.settings import layout, studies
from helpers.settings.config import CHECKED_SETS, ENTITY_SETS
from helpers.settings.recipes import recipe, trained_setups
from helpers.storage import manifests, results, writing
from helpers.storage.store import Store

FIRST_SAMPLES, SAMPLES_FOR_AN_ENTITY = 250, 3
PILE = ["dataset", "setup", "seed", "prompt"]
# The measures that are kept, by the stage that files them. Notebook 5 works out its own again.
# The attacks' tests go with the corpus, since the recorded run has no jobs of the audit.
MEASURES = {
    "preprocess": "rows dropped_rows unread_rows class_size prompt_pages setting effect p leak",
    "entities": "entities entities_by_side mentions pretraining_characters changed_by_decoding",
    "finetune": "accuracy majority_accuracy training_loss epsilon delta noise_multiplier steps",
    "generate": "text_quality",
}
COUNTED = """extraction extraction_curve extraction_over_base one_piece_hits public_hits
memory_rate memory_ratio memory_p""".split()


def save(counts: Path, job: Job, facts: dict, **tables: pd.DataFrame) -> None:
    """A job's folder and its pointer, as in `runs/`."""
    place = f"{job.stage}/{'-'.join(map(str, job.coordinates.values())) or 'all'}"
    shutil.rmtree(counts / place, ignore_errors=True)
    working = writing.partial(counts / place)
    working.mkdir(parents=True)
    for name, table in tables.items():
        path = working / f"{name}.parquet"
        table.to_parquet(path, index=False, compression="zstd", compression_level=19)
    manifest = {"stage": job.stage, **job.coordinates, "inputs": [], **facts}
    manifests.seal(counts / place, manifest, working)
    writing.write_text(counts / f"studies/recorded/latest/{job.slug}.txt", place)


def without_names(entities: pd.DataFrame) -> pd.DataFrame:
    """Each word piece becomes 0, so that only their number is left."""
    known = entities.filter(["type", "occurrences", "side", *ENTITY_SETS, *CHECKED_SETS])
    return known.assign(pieces=[[0] * len(pieces) for pieces in entities.pieces])


def kept_numbers(entities: pd.DataFrame, hits: pd.DataFrame) -> set[int]:
    """The first samples, those behind the private hits, and one for each cell of the table."""
    held = hits.sort_values("sample").drop_duplicates(["matching", "entity", "sample"])
    held = held[["matching", "entity", "sample"]].join(entities, on="entity")
    private = held[held.get("checked_private", held.private)]
    numbers = set(range(FIRST_SAMPLES))
    numbers.update(private.groupby(["matching", "entity"]).head(SAMPLES_FOR_AN_ENTITY)["sample"])
    for entity_set in entities.filter(ENTITY_SETS + CHECKED_SETS):
        numbers.update(held[held[entity_set]].groupby(["matching", "type"])["sample"].min())
    return numbers


def pile_tables(entities: pd.DataFrame, samples: pd.DataFrame, hits: pd.DataFrame) -> dict:
    """The tallies of all the samples, and some of the samples without their prompts."""
    tally, numbers = methods("05_evaluate").tally, kept_numbers(entities, hits)
    tallies = {matching: tally(hits[hits.matching == matching]) for matching in MATCHINGS}
    kept = samples[samples["sample"].isin(numbers)]
    return {
        "tally": pd.concat(tallies, names=["matching"]).reset_index(),
        "samples": kept[["sample", "tokens", "text"]].assign(prompt=""),
        "hits": hits.loc[hits["sample"].isin(numbers), [*HIT, "matching"]],
    }


def job_of(row: dict) -> Job | None:
    """The job that files a row of the results."""
    if row["measure"] in ("setting", "text_quality") and row["prompt"]:
        return Job("generate", *(row[name] for name in PILE))
    if row["measure"] in MEASURES["finetune"].split():
        return Job("finetune", row["dataset"], row["setup"], row["seed"])
    for stage in ("preprocess", "entities"):
        if row["measure"] in MEASURES[stage].split() and row["dataset"]:
            return Job(stage, row["dataset"])
    return None


def record(run: helpers.Run, figures: Path, into: Path) -> None:
    provenance = json.loads((figures / "provenance.json").read_bytes())
    counts, settings = into / "counts", provenance["settings"]
    study = studies.load_study(str(figures / "study.yaml"))
    trained = itertools.product(study.datasets, trained_setups(study))
    recipes = [recipe(study, dataset, setup) for dataset, setup in trained]
    if any(recipe.objective == "language" or recipe.memorize_rows for recipe in recipes):
        raise helpers.InputError("A model that learnt to write the corpus cannot be recorded.")
    facts = {"digests": provenance["digests"], "versions": provenance["versions"]}
    facts["device"], facts["precision"] = provenance["devices"][0].split(", ")
    pieces = vocabulary.vocabulary(load_tokenizer(hub.pretrained(study.model)))

    for dataset in study.datasets:
        for pointer in counts.glob(f"studies/recorded/latest/*-{dataset}[-.]*"):
            shutil.rmtree(counts / pointer.read_text())
            pointer.unlink()
    jobs = pd.Series(map(job_of, run.results.to_dict("records")), run.results.index)
    for job, rows in run.results.groupby(jobs, sort=False):
        tables = {"results": rows}
        entities = run.entities[run.entities.dataset == job.dataset].reset_index(drop=True)
        if job.stage == "entities":
            tables |= {"entities": without_names(entities), "vocabulary": pieces}
        if job.stage == "generate":
            pile = "dataset == @job.dataset and setup == @job.setup and seed == @job.seed"
            pile += " and prompt_kind == @job.prompt"
            tables |= pile_tables(entities, run.samples.query(pile), run.hits.query(pile))
        save(counts, job, facts, **tables)

    numbers = run.results[jobs.notna() | run.results.measure.isin(COUNTED)]
    for path in counts.glob("evaluate/all/results.parquet"):
        earlier = pd.read_parquet(path)
        numbers = results.joined([numbers, earlier[~earlier.dataset.isin(study.datasets)]])
    examples = run.samples[run.samples["sample"] == 0].assign(prompt=lambda own: own.prompt_kind)
    examples = examples[["dataset", "setup", "prompt", "text"]]
    settings |= {"name": "recorded", "changed": [], "audit": {"enabled": False}}
    settings["sources"] = {name: f"YOUR_{name.upper()}" for name in study.sources}
    latest = counts / "studies/recorded/latest.yaml"
    writing.write_text(latest, yaml.safe_dump(settings, sort_keys=False))
    # Notebook 6 follows these inputs to the piles, to say what devices drew them.
    current = Current.of("recorded", Store(into, root=counts))
    asked = {"stage": "generate", "file": "tally.parquet", "where": {}}
    facts["inputs"] = [(asked, current.digests(Job("evaluate"), "generate", "tally.parquet", {}))]
    save(counts, Job("evaluate"), facts, results=numbers, examples=examples)
    model = results.select(run.results, "model")
    results.write_csv(results.joined([numbers, model]), into / "results.csv")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", default="recording")
    parser.add_argument("--out", type=Path, default=Path(), help="holds runs/ and figures/")
    parser.add_argument("--into", type=Path, default=layout.RECORDED)
    arguments = parser.parse_args(argv)
    run = helpers.load(arguments.study, arguments.out)
    record(run, arguments.out / "figures" / arguments.study, arguments.into)


if __name__ == "__main__":
    main()
