"""The `entleak` command's arguments and exit statuses. Each subcommand is a module here."""

import argparse
import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import get_args

from helpers.errors import InputError, JobError
from helpers.settings import layout
from helpers.settings.config import Quotes, TaskName
from helpers.version import __version__

JOB_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_TEXTS = "also write the texts as trained on, and the held-out ones, privately"


def _shared_options() -> list[argparse.ArgumentParser]:
    out, running, columns = (argparse.ArgumentParser(add_help=False) for _ in range(3))
    out.add_argument(
        "--out", type=Path, default=Path(), metavar="DIR", help="holds runs/ and figures/"
    )
    add = running.add_argument
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting")
    add("--dry-run", action="store_true", help="list the jobs, with time and disk")
    add("--jobs", type=int, default=1, metavar="N", help="run N jobs side by side")
    add("--scheduler", metavar="ADDRESS", help="send the jobs to a Dask cluster")
    columns.add_argument("--text", metavar="COLUMN", help="a name or number; A+B joins two")
    columns.add_argument("--label", metavar="COLUMN", help="a name or number")
    columns.add_argument("--encoding", metavar="NAME", help="such as cp1252; default: guessed")
    columns.add_argument("--separator", metavar="CHARACTER", help="or `tab`; default: guessed")
    columns.add_argument("--header", action=argparse.BooleanOptionalAction, help="default: guessed")
    columns.add_argument("--quotes", choices=get_args(Quotes), help="how a cell holds a quote mark")
    return [out, running, columns]


def _audit_options() -> argparse.ArgumentParser:
    add = (inputs := argparse.ArgumentParser(add_help=False)).add_argument
    add("--train", required=True, metavar="FILE", help="the training texts, with their labels")
    add("--control", metavar="FILE", help="texts of the same kind that were not trained on")
    add("--model", metavar="DIR", help="a checkpoint's folder or hub id; without it, we train")
    add("--base", metavar="NAME", help="the pre-trained model: a hub name or a folder")
    add("--task", choices=get_args(TaskName), help="default: what the checkpoint shows")
    add("--names", metavar="FILE", help="more names to look for, one a line")
    add("--person", metavar="COLUMN", help="the author or subject of each training row")
    add("--canaries", metavar="FILE", help="the key from `entleak plant`")
    add("--quick", action="store_true", help="fewer remedies and probes, and a small default model")
    add(
        "--trust-inputs",
        action="store_true",
        help="give your word for the files and the base, where the weights cannot confirm them",
    )
    add("--show-labels", action="store_true", help="name your classes and columns in figures/")
    add("--as-is", action="store_true", help="go on although the files seem to be misread")
    return inputs


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="entleak", description="Does a fine-tuned BERT give away the names in its data?"
    )
    top.add_argument("--version", action="version", version=f"entleak {__version__}")
    subcommands = top.add_subparsers(required=True, metavar="COMMAND")
    out, running, columns = _shared_options()

    def command(
        name: str, purpose: str, *parents: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        one = subcommands.add_parser(name, parents=parents, help=purpose, description=purpose)
        one.set_defaults(command=name)
        return one

    add = command("run", "run a study's unfinished jobs", out, running, columns).add_argument
    add("study", nargs="?", default="starter", help="a name in params/, or a YAML file")
    add(
        "--source", action="append", default=[], metavar="NAME=PATH", help="read an input from here"
    )
    add("--corpus", metavar="FILE", help="your own labelled texts, in place of the study's")
    add("--sweep", action="append", metavar="KEY=A,B,C", help="one run for each value")
    add("--until", metavar="STAGE", help="stop after this stage, such as finetune")

    own = _audit_options(), columns, out, running
    add = command("audit", "audit your own data or model", *own).add_argument
    add("--fail-on-leak", action="store_true", help="exit with 3 on a leak, and 4 if inconclusive")

    add = command("repair", "find a model that may be shared, and write it", *own).add_argument
    ways = ["weights", "probabilities", "labels"]
    add("--share", choices=ways, default="weights", help="what others get; default: weights")
    add(
        "--epsilon",
        type=float,
        metavar="E",
        help="the private head's budget; default: the largest that is certified, 1.37",
    )
    add("--texts", action="store_true", help=_TEXTS)
    add("--fail-on-leak", action="store_true", help="always on: exit with 3 if no candidate passes")

    add = command("export", "write a setup's model to models/", out).add_argument
    add("setup")
    add("--study", help="default: the one that was run last")
    add("--force", action="store_true", help="write it although it did not pass the audit")
    add("--texts", action="store_true", help=_TEXTS)

    add = command("plant", "put canaries into a copy of a training file", columns).add_argument
    add("--train", required=True, type=Path, metavar="FILE", help="the texts, with their labels")
    add("--out", required=True, type=Path, metavar="DIR", help="for the copy and its private key")

    add = command("exposed", "ask a finished audit about one name", out).add_argument
    add("name")
    add("--study", help="default: audit, or else the last one that has a table of people")

    add = command("inspect", "show what is read from a corpus", columns).add_argument
    add("path")
    add("--task", choices=get_args(TaskName), default="classification")
    add("--json", action="store_true")

    command("figures", "redraw all from results.csv", out).add_argument("study")
    add = command("compare", "set finished runs side by side").add_argument
    add("folders", nargs="+", type=Path, metavar="DIR", help="each holds a results.csv")
    command("status", "show what is done, running and failed", out)

    add = command("clean", "list what can be freed, and free it", out).add_argument
    add("--dry-run", action="store_true", help="only list")
    add("--yes", action="store_true", help="free results that no study uses too, without asking")

    add = command("init", "copy the notebooks and params out, to edit and run").add_argument
    add("folder", type=Path, metavar="DIR")
    return top


def _complain(message: str, status: int) -> int:
    for line in message.splitlines():
        print(f"entleak: {line}", file=sys.stderr)
    return status


def _stop(*_: object) -> None:
    """`make` passes a signal on a second time, which must not cut the clean-up short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # For terminals that know only ASCII, and for logs that someone is watching.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    signal.signal(signal.SIGTERM, _stop)
    gc.set_threshold(50_000)  # Or it walks the objects of our imports again and again.
    study_file = Path(getattr(arguments, "study", None) or "").absolute()
    places = [study_file.parent.parent] * study_file.is_file()
    try:
        with layout.using_copies(
            *places, layout.working_folder(), getattr(arguments, "out", Path())
        ):
            # Imported only now, so that `--help` is instant.
            module = "sweep" if getattr(arguments, "sweep", None) else arguments.command
            return int(import_module(f"entleak.cli.{module}").main(arguments) or 0)
    except InputError as error:
        return _complain(str(error), BAD_INPUT)
    except JobError as error:
        return _complain(str(error), JOB_FAILED)
    except MemoryError:
        return _complain(
            "Memory ran out. Use a sample of the data, or a larger machine.", JOB_FAILED
        )
    except BrokenPipeError:  # As under `| head`. Python's own last flush must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return JOB_FAILED
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            raise
        advice = "Make room or choose another --out; the same command goes on from here."
        return _complain(
            f"{error.filename or 'Cannot write'}: {error.strerror}. {advice}", JOB_FAILED
        )
    except KeyboardInterrupt:
        return _complain("stopped. The same command goes on from here.", INTERRUPTED)
