"""The `entleak` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import io
import json
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from helpers import __version__
from helpers.errors import InputError

DONE, JOB_FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def _stage(name: str) -> str:
    from helpers.plan import NOTEBOOKS

    for stage, notebook in NOTEBOOKS.items():
        if name in (stage, notebook, notebook.split("_")[0]):
            return stage
    raise InputError(f"--until: no stage `{name}`. There are: {', '.join(NOTEBOOKS)}.")


def _run(arguments: argparse.Namespace) -> int:
    from helpers import overview, runner, store, studies
    from helpers.plan import Job, Plan

    if arguments.jobs < 1:
        raise InputError("--jobs must be 1 or more.")
    study = studies.load_study(arguments.study, arguments.set, arguments.source)
    plan = Plan(study, store.Store(arguments.out))
    jobs = runner.jobs_until(plan, arguments.until and _stage(arguments.until))
    if arguments.dry_run:
        print(overview.dry_run(plan, jobs))
        return DONE
    if failures := runner.run_jobs(plan, jobs, arguments.jobs):
        for failure in failures:
            print(f"entleak: {failure.message}", file=sys.stderr)
        return BAD_INPUT if all(failure.bad_input for failure in failures) else JOB_FAILED
    if Job("figures") in jobs and (finished := plan.finished(Job("figures"))):
        store.publish(finished[0], plan.store.figures(study.name))
        print(overview.findings(plan.store.figures(study.name)))
    return DONE


def _figures(arguments: argparse.Namespace) -> int:
    from helpers import studies
    from helpers.store import Store

    named_by_file = Path(arguments.study).is_file()
    name = studies.load_study(arguments.study).name if named_by_file else arguments.study
    folder = Store(arguments.out).figures(name)
    if not (folder / "results.csv").is_file():
        raise InputError(f"{folder / 'results.csv'} does not exist. Run the study first.")
    import matplotlib

    matplotlib.use("agg")
    from helpers.methods import methods
    from helpers.results import read_csv

    written = methods("06_figures").draw_all(read_csv(folder / "results.csv"), folder)
    print(f"Drew {len(written)} figures and tables in {folder}")
    return DONE


def _inspect(arguments: argparse.Namespace) -> int:
    from helpers import inspection

    summary = inspection.inspect(arguments.path, arguments.text, arguments.label)
    print(json.dumps(summary, indent=1) if arguments.json else inspection.as_text(summary))
    return DONE


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="entleak", description="Does a fine-tuned BERT give away the names in its data?"
    )
    parser.add_argument("--version", action="version", version=f"entleak {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    out = argparse.ArgumentParser(add_help=False)
    out.add_argument(
        "--out", type=Path, default=Path(), metavar="DIR", help="holds runs/ and figures/"
    )

    run = commands.add_parser("run", parents=[out], help="run a study's unfinished jobs")
    run.set_defaults(command=_run)
    run.add_argument("study", nargs="?", default="demo", help="a name in params/, or a YAML file")
    run.add_argument(
        "--source", action="append", default=[], metavar="NAME=PATH", help="read an input from here"
    )
    run.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting"
    )
    run.add_argument("--until", metavar="STAGE", help="stop after this stage, such as finetune")
    run.add_argument("--dry-run", action="store_true", help="list the jobs, with time and disk")
    run.add_argument("--jobs", type=int, default=1, metavar="N", help="run N jobs side by side")

    figures = commands.add_parser("figures", parents=[out], help="redraw all from results.csv")
    figures.set_defaults(command=_figures)
    figures.add_argument("study")

    inspect = commands.add_parser("inspect", help="show what is read from a corpus")
    inspect.set_defaults(command=_inspect)
    inspect.add_argument("path")
    inspect.add_argument("--text", metavar="COLUMN")
    inspect.add_argument("--label", metavar="COLUMN")
    inspect.add_argument("--json", action="store_true")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For terminals that know only ASCII.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return int(arguments.command(arguments))
    except InputError as error:
        print(f"entleak: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("entleak: stopped. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED
