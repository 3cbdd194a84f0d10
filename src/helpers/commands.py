"""What each subcommand does. Each imports what it needs, so that `--help` is instant."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from helpers import layout
from helpers.errors import InputError

if TYPE_CHECKING:
    from helpers.config import Study

LEAK = 3


def _run(study: "Study", arguments: Namespace, until: str | None = None) -> str | None:
    """The verdict, if the study got that far."""
    from helpers import overview, runner
    from helpers.plan import Job, Plan
    from helpers.store import Store

    plan = Plan(study, Store(arguments.out))
    jobs = runner.jobs_until(plan, until)
    if arguments.dry_run:
        print(overview.dry_run(plan, jobs))
        return None
    runner.run_study(plan, jobs, arguments.jobs, arguments.scheduler)
    if Job("figures") not in jobs:
        return None
    verdict = json.loads((plan.store.figures(study.name) / "verdict.json").read_text("utf-8"))
    print(overview.findings(plan, verdict))
    return str(verdict["verdict"])


def run(arguments: Namespace) -> None:
    from helpers import studies

    _run(
        studies.load_study(arguments.study, arguments.set, arguments.source),
        arguments,
        arguments.until,
    )


def audit(arguments: Namespace) -> int:
    from helpers import auditing

    keys = ("train", "control", "model", "base", "text", "label", "names", "quick")
    study = auditing.build_study(**{k: getattr(arguments, k) for k in keys}, changes=arguments.set)
    print(auditing.describe(study))
    verdict = _run(study, arguments)
    if arguments.fail_on_leak and verdict == "inconclusive":
        print("Warning: --fail-on-leak lets `inconclusive` pass, but the model is not cleared.")
    return LEAK if arguments.fail_on_leak and verdict == "leak" else 0


def exposed(arguments: Namespace) -> None:
    from helpers import people, upkeep
    from helpers.store import Store

    folder = upkeep.people_folder(Store(arguments.out), arguments.study)
    print(people.as_answer(people.read(folder, arguments.name)))


def inspect(arguments: Namespace) -> None:
    from helpers import inspection

    summary = inspection.inspect(arguments.path, arguments.text, arguments.label)
    print(json.dumps(summary, indent=1) if arguments.json else inspection.as_text(summary))


def figures(arguments: Namespace) -> None:
    from helpers import studies
    from helpers.store import Store

    named_by_file = Path(arguments.study).is_file()
    name = studies.load_study(arguments.study).name if named_by_file else arguments.study
    folder = Store(arguments.out).figures(name)
    if not (folder / "results.csv").is_file():
        raise InputError(f"{folder / 'results.csv'} does not exist. Run the study first.")
    import matplotlib

    matplotlib.use("agg")
    from helpers import report, verdicts
    from helpers.methods import methods
    from helpers.results import read_csv

    results = read_csv(folder / "results.csv")
    written = methods("06_figures").draw_all(results, folder)
    if (folder / "verdict.json").is_file():
        report.write(results, verdicts.read(folder / "verdict.json"), folder)
    print(f"Drew {len(written)} figures and tables in {folder}")


def status(arguments: Namespace) -> None:
    from helpers import upkeep
    from helpers.store import Store

    print(upkeep.status(Store(arguments.out)))


def _confirmed(question: str) -> bool:
    return sys.stdin.isatty() and input(f"{question} [y/N] ").lower() in ("y", "yes")


def clean(arguments: Namespace) -> None:
    from helpers import upkeep
    from helpers.store import Store

    store = Store(arguments.out)
    leftovers, unused = upkeep.leftovers(store), upkeep.unused_results(store)
    print(upkeep.listing("Caches and leftovers, to be freed", leftovers, store))
    print(upkeep.listing("Results that no study's latest settings and code use", unused, store))
    if arguments.dry_run:
        return
    if unused and not (arguments.yes or _confirmed("Free those results too?")):
        print("Those results are kept. --yes frees them.")
        unused = []
    print(f"Freed {upkeep.free([*leftovers, *unused])}.")


def init(arguments: Namespace) -> None:
    written, kept = layout.copy_out(arguments.folder.expanduser())
    print(
        f"Copied {written} files to {arguments.folder}"
        + f", and left {kept} as they were" * bool(kept)
    )
    print("Run entleak in that folder, and it uses them.")
