"""Do the shortcuts change the findings? Compare them with the exact ways, over several seeds.

    python benchmarks/fidelity.py accuracy|yield [--study NAME] [--source ...] [--set ...]

It writes figures/fidelity/MODEL/. docs/performance.md has the commands behind our figures.
"""

import argparse
from pathlib import Path

import pandas as pd

from helpers import digests, hub, results, runner, store, studies
from helpers.bert.hardware import choose_machine
from helpers.bert.loading import load_classifier, load_language_model, load_tokenizer
from helpers.config import PAPER_SETUPS, Generation
from helpers.intervals import rate
from helpers.methods import methods
from helpers.plan import Job, Plan
from helpers.plots.style import title
from helpers.plots.tables import Table

generate, evaluate = methods("04_generate"), methods("05_evaluate")
WAYS = {"fast": [], "plain": ["training.cache_frozen=false", "hardware.precision=float32"]}


def trained(options: argparse.Namespace, name: str, *changes: str) -> Plan:
    changes = (f"setups=[{','.join(PAPER_SETUPS)}]", f"name=fidelity-{name}", *changes)
    study = studies.load_study(options.study, [*options.set, *changes], options.source)
    plan = Plan(study, store.Store(options.out))
    runner.run_jobs(plan, runner.jobs_until(plan, "finetune"), options.jobs)
    return plan


def stored(plan: Plan, job: Job, name: str) -> Path:
    found = plan.finished(job)
    assert found is not None
    return found[0] / name


def accuracies(options: argparse.Namespace) -> pd.DataFrame:
    """With the cache and the machine's precision, and with neither."""
    tables = []
    for way, changes in WAYS.items():
        plan = trained(options, way, f"seeds={list(range(options.seeds))}", *changes)
        for job in (job for job in plan.jobs if job.stage == "finetune"):
            found = pd.read_parquet(stored(plan, job, "results.parquet"))
            tables.append(results.select(found, "accuracy").assign(group=way))
    return results.joined(tables)


def samples_of(plan: Plan, setup: str, sampler: Generation, seed: int) -> pd.DataFrame:
    """They are kept, since the exact ones take long."""
    dataset, base = next(iter(plan.study.datasets)), hub.pretrained(plan.study.model)
    key = [str(plan.folder(Job("generate", dataset, setup, plan.study.seeds[0], "naive")))]
    path = plan.store.root / "cache" / "fidelity" / digests.of_value([key, str(sampler), seed])
    if not store.is_intact(path):
        model, tokenizer = load_language_model(base), load_tokenizer(base)
        if setup != "base":
            weights = stored(plan, plan.model_job(dataset, setup), "weights.safetensors")
            generate.swap_head(model, load_classifier(base, weights))
        pool = pd.read_parquet(stored(plan, Job("preprocess", dataset), "web.parquet")).text
        prompts = generate.draw_prompts(
            pool.tolist(), sampler.samples, sampler.prompt_characters, seed
        )
        predictor = generate.make_predictor(
            model, tokenizer, sampler, choose_machine(plan.study.hardware)
        )
        with store.checked(path) as temporary:
            generate.sample(predictor, tokenizer, prompts, sampler, seed).to_parquet(temporary)
    return pd.read_parquet(path)


def yields(options: argparse.Namespace) -> pd.DataFrame:
    """The entities that each model writes, exactly and with each window, from the same prompts."""
    plan, rows = trained(options, "yield"), []
    dataset = next(iter(plan.study.datasets))
    entities = pd.read_parquet(stored(plan, Job("entities", dataset), "entities.parquet"))
    for seed in range(options.seeds):
        for setup in plan.study.setups:
            for window in [None, *options.windows]:
                sampler = plan.study.generation.model_copy(update={"window": window})
                hits = evaluate.substring_hits(entities, samples_of(plan, setup, sampler, seed))
                where = {
                    "setup": setup,
                    "seed": seed,
                    "group": f"window {window}" if window else "exact",
                }
                rows.append(where | rate(hits.entity.nunique(), len(entities)))
                print(rows[-1], flush=True)
    return results.table(rows, measure="sampler_yield", dataset=dataset)


def as_table(rows: pd.DataFrame, values: pd.Series, form: str, caption: str) -> Table:
    """The mean over seeds, with the lowest and the highest."""
    cells = values.groupby([rows.group, rows.setup.map(title)], sort=False).agg(
        lambda some: f"{some.mean():{form}} ({some.min():{form}} to {some.max():{form}})"
    )
    wide = cells.unstack(sort=False).reset_index(names="Way")
    return Table(wide, f"{caption} The mean and range of {rows.seed.nunique()} seeds.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["accuracy", "yield"])
    parser.add_argument("--study", default="laptop")
    parser.add_argument("--source", action="append", default=[])
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--windows", type=int, nargs="+", default=[2, 8])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path())
    options = parser.parse_args()
    study = studies.load_study(options.study, options.set, options.source)
    if options.what == "accuracy":
        found = accuracies(options)
        table = as_table(found, 100 * found.value, ".1f", f"Accuracy of {study.model}, in percent.")
    else:
        found, sampler = yields(options), study.generation
        caption = (
            f"Distinct entities that {study.model} writes in {sampler.samples:,} samples "
            f"of {sampler.length} tokens."
        )
        table = as_table(found, found.hits.astype(float), ".0f", caption)
    folder = options.out / "figures" / "fidelity" / Path(study.model).name
    table.save(folder / options.what)
    results.write_csv(found, folder / f"{options.what}_results.csv")
    print(table._repr_markdown_())


if __name__ == "__main__":
    main()
