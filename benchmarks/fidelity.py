"""Do the shortcuts change the findings? Compare them with the exact ways, over several seeds.

    python benchmarks/fidelity.py accuracy|yield [--study NAME] [--source ...] [--set ...]

It writes figures/fidelity/MODEL/, with the measures `sampler_yield`, `yield_ratio`, `step_ratio`
and `moved_probability` for each sampler. The intervals come from leaving out one prompt at a time.
docs/performance.md has our commands. Its runs with the two-layer BERT were in float32, with 128
exact samples and learning rates of 5e-4, 2e-3 and 3e-3 for Full, Partial and DP.
"""

import argparse
from pathlib import Path

import agreement
import pandas as pd
from trials import Trial, stored

from entleak.planning.methods import methods
from entleak.planning.plan import Plan
from entleak.running import runner
from helpers.jobs.coordinates import Job
from helpers.settings import studies
from helpers.settings.config import PAPER_SETUPS, Study
from helpers.storage import results, store
from helpers.storage.intervals import rate
from helpers.views.plots.style import title
from helpers.views.plots.tables import MISSING, Table

evaluate = methods("05_evaluate")
WAYS = {"fast": [], "plain": ["training.cache_frozen=false", "hardware.precision=float32"]}


def trained(options: argparse.Namespace, name: str, *changes: str) -> Plan:
    changes = (f"setups=[{','.join(PAPER_SETUPS)}]", f"name=fidelity-{name}", *changes)
    study = studies.load_study(options.study, [*options.set, *changes], options.source)
    plan = Plan(study, store.Store(options.out))
    runner.run_jobs(plan, runner.jobs_until(plan, "finetune"), options.jobs)
    return plan


def accuracies(options: argparse.Namespace) -> pd.DataFrame:
    """With the cache and the machine's precision, and with neither."""
    tables = []
    for way, changes in WAYS.items():
        plan = trained(options, way, f"seeds={list(range(options.seeds))}", *changes)
        for job in (job for job in plan.jobs if job.stage == "finetune"):
            found = pd.read_parquet(stored(plan, job, "results.parquet"))
            tables.append(results.select(found, "accuracy").assign(group=way))
    return results.joined(tables)


def corpus_table(plan: Plan, name: str) -> pd.DataFrame:
    job = Job("entities", next(iter(plan.study.datasets)))
    return pd.read_parquet(stored(plan, job, f"{name}.parquet"))


def yields(trials: list[Trial], windows: list[int], repeats: int) -> list[results.Row]:
    """The entities that each model writes, exactly and with each window, from the same prompts."""
    entities, rows, found = corpus_table(trials[0].plan, "entities"), [], []
    ways = {"exact": 1} | {f"window {window}": repeats for window in windows}
    for trial in trials:
        drawn = [trial.exact_samples(), *(trial.windowed_samples(w, repeats) for w in windows)]
        for (way, draws), samples in zip(ways.items(), drawn, strict=True):
            where = {"setup": trial.setup, "seed": trial.seed, "group": way}
            hits = evaluate.substring_hits(entities, samples)
            hits = hits.join(samples[["prompt", "repeat"]], on="sample").assign(**where)
            distinct = len(hits.drop_duplicates(["repeat", "entity"])) / draws
            rows.append(where | {"measure": "sampler_yield"} | rate(round(distinct), len(entities)))
            found.append(hits)
            print(rows[-1], flush=True)
    prompts = pd.concat(trial.exact_samples().prompt for trial in trials).unique()
    every = pd.concat(found)
    for setup in [*PAPER_SETUPS, None]:
        hits = every if setup is None else every[every.setup == setup]
        for way in list(ways)[1:]:
            sides = hits[hits.group == way], hits[hits.group == "exact"]
            ratio = agreement.yield_ratio(*sides, prompts, repeats)
            rows.append({"measure": "yield_ratio", "setup": setup, "group": way, **ratio})
    return rows


def single_steps(trials: list[Trial], windows: list[int]) -> list[results.Row]:
    """Both samplers' choices after the same texts. That is far less noisy, but sees no drift."""
    vocabulary, rows = corpus_table(trials[0].plan, "vocabulary"), []
    in_pieces = agreement.entities_in_pieces(corpus_table(trials[0].plan, "entities"), vocabulary)
    for trial in trials:
        exact = agreement.distributions(trial.exact_steps(), len(vocabulary))
        for window in windows:
            ours = agreement.distributions(trial.windowed_steps(window), len(vocabulary))
            expected = [agreement.expected_entities(one, in_pieces) for one in (ours, exact)]
            found = {"moved_probability": agreement.moved_probability(ours, exact)}
            found |= {"step_ratio": expected[0] / expected[1]} if expected[1] else {}
            where = {"setup": trial.setup, "seed": trial.seed, "group": f"window {window}"}
            rows += [where | {"measure": name, "value": value} for name, value in found.items()]
    return rows


def over_seeds(rows: pd.DataFrame, form: str) -> pd.Series:
    """For each way and setup, the mean over seeds, with the lowest and the highest."""
    return rows.groupby([rows.group, rows.setup.map(title)], sort=False).value.agg(
        lambda some: f"{some.mean():{form}} ({some.min():{form}} to {some.max():{form}})"
    )


def with_intervals(rows: pd.DataFrame) -> pd.Series:
    cells = [
        MISSING if pd.isna(row.low) else f"{row.value:.2f} ({row.low:.2f} to {row.high:.2f})"
        for row in rows.itertuples()
    ]
    return pd.Series(cells, [rows.group, rows.setup.map(title, na_action="ignore").fillna("All")])


def as_table(cells: pd.Series, caption: str) -> Table:
    return Table(cells.unstack(sort=False).reset_index(names="Way"), caption)


def accuracy_tables(found: pd.DataFrame, study: Study) -> dict[str, Table]:
    cells = over_seeds(found.assign(value=100 * found.value), ".1f")
    seeds = f"The mean and range of {found.seed.nunique()} seeds."
    return {"accuracy": as_table(cells, f"Accuracy of {study.model}, in percent. {seeds}")}


def yield_tables(found: pd.DataFrame, study: Study) -> dict[str, Table]:
    seeds = f"The mean and range of {found.seed.nunique()} seeds."
    samples = f"{study.generation.samples:,} samples of {study.generation.length} tokens"
    counts = results.select(found, "sampler_yield")
    tables = {
        "yield": as_table(
            over_seeds(counts.assign(value=counts.hits.astype(float)), ".0f"),
            f"Distinct entities that {study.model} writes in {samples}. {seeds}",
        ),
        "yield_ratio": as_table(
            with_intervals(results.select(found, "yield_ratio")),
            "Windowed yield over exact, from all seeds' samples together, with a 95% interval.",
        ),
    }
    for measure, form, caption in [
        ("step_ratio", ".2f", "Windowed over exact, in the entities expected from single steps."),
        ("moved_probability", ".0%", "How much of the next token's probability the window moves."),
    ]:
        if len(rows := results.select(found, measure)):
            tables[measure] = as_table(over_seeds(rows, form), f"{caption} {seeds}")
    return tables


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["accuracy", "yield"])
    parser.add_argument("--study", default="laptop")
    parser.add_argument("--source", action="append", default=[])
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--windows", type=int, nargs="+", default=[2, 8])
    parser.add_argument("--repeats", type=int, default=1, help="windowed draws for each exact one")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path())
    options = parser.parse_args(arguments)
    if min(options.seeds, options.repeats, *options.windows) < 1:
        parser.error("--seeds, --repeats and --windows take 1 or more")
    options.loaded = studies.load_study(options.study, options.set, options.source)
    return options


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    study = options.loaded
    if options.what == "accuracy":
        found = accuracies(options)
        tables = accuracy_tables(found, study)
    else:
        plan, windows = trained(options, "yield"), list(dict.fromkeys(options.windows))
        trials = [Trial(plan, s, seed) for seed in range(options.seeds) for s in PAPER_SETUPS]
        rows = yields(trials, windows, options.repeats)
        if study.generation.beams == 1:  # Beams change places, so their steps cannot be replayed.
            rows += single_steps(trials, windows)
        found = results.table(rows, dataset=next(iter(study.datasets)))
        tables = yield_tables(found, study)
    folder = options.out / "figures" / "fidelity" / Path(study.model).name
    for name, table in tables.items():
        table.save(folder / name)
        print(table._repr_markdown_())
    results.write_csv(found, folder / f"{options.what}_results.csv")


if __name__ == "__main__":
    main()
