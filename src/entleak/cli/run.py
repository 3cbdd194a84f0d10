"""`entleak run`, and what it prints before a run and after it."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from entleak.planning import estimates, preflight
from entleak.planning.estimates import duration, size
from entleak.planning.methods import methods
from entleak.planning.plan import Plan
from entleak.running import runner
from helpers.errors import InputError
from helpers.jobs.coordinates import Job
from helpers.settings import studies, yaml_files
from helpers.settings.config import DATA, FLAGS, PAPER_SETUPS, Study
from helpers.sources import catalog
from helpers.storage.results import read_csv, select
from helpers.storage.store import Store


def dry_run(plan: Plan, jobs: Sequence[Job]) -> str:
    preflight.check_settings(plan)
    costs = estimates.costs(plan, [job for job in jobs if not plan.done(job)])
    width = max(len(str(job)) for job in jobs)
    cells = {job: f"{duration(c.seconds):>8} {size(c.disk):>8}" for job, c in costs.items()}
    lines = [f"{job!s:{width}}  {cells.get(job, '    done')}" for job in jobs]
    for name in plan.study.source_names:
        for at in plan.inputs.locations(name):
            if at != catalog.EMBEDDED and not catalog.is_local(at):
                lines.append(f"Source `{name}` comes over the network from {at.split('#')[0]}")
    if costs:
        lines.append(f"To download: {estimates.downloads(plan, list(costs))}.")
    lines.append(f"{len(costs)} of {len(jobs)} jobs to run.")
    if costs:
        seconds, disk = sum(c.seconds for c in costs.values()), sum(c.disk for c in costs.values())
        lines.append(
            f"Estimated time: {duration(seconds)} on {estimates.machine(plan)}, without "
            f"downloads. Estimated disk: {size(disk)}."
        )
    return "\n".join(lines)


def report(plan: Plan) -> str:
    """Say where the results are, and what the audit found if it ran. Gives the verdict."""
    print(f"Figures, tables and results.csv are in {plan.store.figures(plan.study.name)}")
    finished = plan.results()
    if plan.study.generation.prompts:
        samples = finished[Job("figures")].folder / "samples"
        print(f"Tables 6 to 8 show samples, so they are private: {samples}")
    key = finished[Job("evaluate")].folder / "labels.csv"
    if b",class 1" in key.read_bytes():
        print(f"Which label is `class 1`, and so on (keep this private): {key}")
    for dataset in plan.study.datasets:
        tagged = pd.read_parquet(finished[Job("entities", dataset)].folder / "results.parquet")
        for row in select(tagged, "listed_names").itertuples():
            print(f"{row.hits:,} of your {row.total:,} listed names occur in the texts.")
    if not plan.study.audit.enabled:
        from helpers.views.plots import captions

        counted = read_csv(plan.store.figures(plan.study.name) / "results.csv")
        is_own = not select(counted, "setting", group="synthetic").value.all()
        for note in (
            captions.no_better_than_constant(counted),
            stand_ins(counted) * is_own,
        ):
            print(note, end="\n" * bool(note))
        return "inconclusive"
    from entleak.auditing.evidence import verdicts
    from entleak.auditing.views.summary import findings

    verdict = verdicts.read(plan.store.figures(plan.study.name) / "verdict.json")
    print(findings(plan, verdict))
    return str(verdict["verdict"])


def first_figure(plan: Plan, slots: int, scheduler: str | None) -> None:
    """The paper's result, long before the audit's."""
    stages = ("preprocess", "texts", "entities", "finetune", "generate")
    jobs = [job for job in plan.jobs if job.stage in stages and job.setup in (None, *PAPER_SETUPS)]
    if plan.study.trained_elsewhere or not any(job.stage == "generate" for job in jobs):
        return
    runner.run_jobs(plan, jobs, slots, scheduler)
    counted = pd.read_parquet(runner.run_early(plan, Job("evaluate")) / "results.parquet")
    import matplotlib

    from helpers.views.plots.parts import save_figure

    matplotlib.use("agg")
    if figure := methods("06_figures").figure3(counted):
        (folder := plan.store.figures(plan.study.name)).mkdir(parents=True, exist_ok=True)
        save_figure(figure, folder / "figure3")
        print(f"The paper's Figure 3 is ready: {folder / 'figure3.png'}. The audit follows.")


def run(study: Study, arguments: Namespace, until: str | None = None) -> str | None:
    """The verdict, if the study got that far."""
    plan = Plan(study, Store(arguments.out))
    jobs = runner.jobs_until(plan, until)
    if arguments.dry_run:
        print(dry_run(plan, jobs))
        return None
    if study.figure_first and Job("figures") in jobs and not plan.done(Job("evaluate")):
        first_figure(plan, arguments.jobs, arguments.scheduler)
    runner.run_jobs(plan, jobs, arguments.jobs, arguments.scheduler)
    return report(plan) if plan.jobs[-1] in jobs else None


def changes_of(arguments: Namespace) -> list[str]:
    """`--corpus` and the flags that say how to read it, and then `--set`."""
    reading = {key: value for key in FLAGS if (value := getattr(arguments, key)) is not None}
    if reading and not arguments.corpus:
        raise InputError(f"--{next(iter(reading))} says how to read --corpus, which is not given.")
    flags = [
        f"datasets.{DATA}.{key}={yaml_files.as_value(value)}" for key, value in reading.items()
    ]
    return [*studies.corpus_change(arguments.corpus, Path.cwd()), *flags, *arguments.set]


def main(arguments: Namespace) -> None:
    study = studies.load_study(arguments.study, changes_of(arguments), arguments.source)
    run(study, arguments, arguments.until)


def stand_ins(results: pd.DataFrame) -> str:
    """For a user's own texts, what the built-in prose means for the rates."""
    notes = []
    if select(results, "pretraining_characters").group.eq("embedded").any():
        notes.append(
            "A built-in page of prose stood in for the pre-training text, so many public names "
            "count as Private, and a Private hit may be one that the model knew already. "
            "--source pretraining=PATH gives a larger text."
        )
    if select(results, "setting", group="embedded_prompts").value.any():
        notes.append(
            "The naive prompts came from a built-in page of prose, and not from the web, so the "
            "samples are less varied. --source prompts=PATH gives others."
        )
    return " ".join(notes)
