"""The commands and links in the README and the docs."""

import importlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import click
import pytest
import yaml
from conftest import ROOT, TINY, entleak
from warm import warm_kernel

from entleak.readers import synthetic
from helpers import InputError

pytestmark = pytest.mark.slow

READMES = [ROOT / "README.md", ROOT / "figures/recorded/README.md"]
PAGES = [*READMES, *sorted((ROOT / "docs").rglob("*.md"))]
# Every study that the docs name is made this small, in copies of the params.
SMALL = {
    "model": TINY,
    "max_length": 64,
    "sources": dict.fromkeys(["enron", "blogs", "prompts", "pretraining"], "embedded"),
    "setups": ["base", "dp"],
    "tuning": {"dp": {"epochs": 1}},
    "entities": {"types": ["PERSON", "ORG"]},
    "generation": {"samples": 2, "length": 16, "prompts": []},
    "audit": {"records": 40, "names": 40, "swapped_names": 1, "resamples": 999},
}
DATASETS = {
    "synthetic": ["demo", "starter", "decoder"],
    "enron": ["laptop"],
    "data": ["audit", "audit_quick"],
}

# test_when.py and test_recorded.py execute these in an empty folder, and check what they draw.
RUN_ELSEWHERE = [
    "papermill notebooks/beyond/06b_when.ipynb runs/out.ipynb",
    "papermill notebooks/06_figures.ipynb runs/out.ipynb -p study recorded",
]


def blocks(language):
    for page in PAGES:
        yield from re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


[A_SETUP] = (block for block in blocks("yaml") if block.startswith("trainable"))


def commands():
    lines = (line for block in blocks("sh") for line in block.replace("\\\n", " ").splitlines())
    return list(
        dict.fromkeys(shlex.join(shlex.split(line, comments=True)) for line in lines if line)
    )


@pytest.fixture(scope="module")
def folder(outside, tiny, tmp_path_factory):
    """What the docs take a reader to have. The commands run in it in the docs' order."""
    folder = Path(shutil.copytree(outside, tmp_path_factory.mktemp("docs") / "work"))
    entleak("init", folder)
    for dataset, names in DATASETS.items():
        for name in names:
            study = SMALL | {"datasets": {dataset: {"max_rows": 120}}}
            study["tuning"] = SMALL["tuning"] | dict.fromkeys(
                ["mlm", "overfit"], {"memorize_rows": 8, "epochs": 1}
            )
            (folder / "params" / f"{name}.yaml").write_text(json.dumps(study))
    mending = {"setups": ["base", "full", "dp_head"], "extends": "audit_quick"}
    mending["tuning"] = {"full": {"epochs": 1}, "dp_head": {"encoder": TINY}}
    (folder / "params/repair_quick.yaml").write_text(json.dumps(mending))
    shutil.copytree(tiny.weights, folder / "google-bert/bert-base-cased")  # my-model's true base.
    listed = (name for mail in synthetic.corpus(900) for name in mail.names)
    (folder / "names.txt").write_text("\n".join(listed))  # Some occur in any sample of the rows.
    (folder / "params/setups/biases.yaml").write_text(A_SETUP + "epochs: 1")
    (folder / "greetings.txt").write_text("Dear Ms\nPlease call")
    (folder / "public_text").mkdir()
    (folder / "public_text/a.txt").write_text("Houston is a city.")
    return folder


def run(arguments, cwd):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        arguments,
        cwd=cwd,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        input="",
    )


def check(line, folder):
    """Run it. If it takes hours, builds or serves, its own parser checks its arguments."""
    if "models/NAME" in line:  # A study this small passes no model, so we ask for one.
        printed = entleak("export", "dp_head", "--force", cwd=folder).stdout
        line = line.replace("models/NAME", printed.split()[1]).removeprefix(".env/bin/")
    program, *arguments = words = shlex.split(line)
    if arguments[0] == "run_all.py":
        program, arguments[0] = "entleak", "run"
    if Path(program).name == "entleak":
        if "--scheduler" in arguments or re.search(r"=[A-Z]{3,}\b", line):
            arguments = [re.sub(r"=[A-Z]{3,}$", "=embedded", one) for one in arguments]
            done = entleak(*arguments, "--dry-run", "--out", folder / "dry", cwd=ROOT)
        else:
            done = entleak(*arguments, cwd=folder)
    elif program == "dask":
        importlib.import_module(f"distributed.cli.dask_{arguments[0]}").main.make_context(
            arguments[0], arguments[1:]
        )
        return
    elif arguments[0].startswith("benchmarks/"):
        importlib.import_module(Path(arguments[0]).stem).parse(arguments[1:])
        return
    elif program in ("make", "pip"):
        offline = ["--no-deps", "--no-build-isolation", "--no-index"] * (program == "pip")
        done = run([*words, "--dry-run", *offline], ROOT)
    elif line in RUN_ELSEWHERE:
        done = run([*words, "--prepare-only"], folder)
    else:
        done = run(words, folder)
    is_gate = "--fail-on-leak" in arguments or arguments[0] == "repair"
    assert done.returncode in ((0, 3, 4) if is_gate else (0,)), done.stderr


@pytest.mark.parametrize("line", commands())
def test_a_command(line, folder):
    check(line, folder)


@pytest.mark.parametrize(
    "line",
    [
        "python benchmarks/waiting.py",
        "python benchmarks/run.py --only sampler",
        "python benchmarks/waiting.py --texts news.csv --rows ten",
        "python benchmarks/audit/calibrate.py",
        "dask worker tcp://127.0.0.1:8786 --nthreads one",
        "entleak run laptop --source enron=SPLIT --set generation.samples=0",
        "entleak run laptop --source blogs=BLOGS",
        "make check",
    ],
)
def test_a_wrong_value_or_a_missing_argument_fails_the_check(line, folder):
    with pytest.raises((SystemExit, AssertionError, InputError, click.UsageError)):
        check(line, folder)


def test_the_python_examples(folder):
    examples = list(blocks("python"))
    assert examples
    for example in examples:
        with chdir(folder), warm_kernel():
            exec(example, {})


def test_the_study_files(folder):
    for number, block in enumerate(set(blocks("yaml")) - {A_SETUP}):
        assert "extends" in yaml.safe_load(block)
        (folder / f"{number}.yaml").write_text(block)
        done = entleak("run", f"{number}.yaml", "--dry-run", cwd=folder)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
        ]


def test_every_committed_figure_is_shown_or_is_the_data_behind_one():
    text = " ".join(page.read_text() for page in PAGES)
    for path in (ROOT / "docs/figures").rglob("*.*"):
        is_data = path.name.endswith("results.csv") or path.name == "verdict.json"
        assert is_data or path.relative_to(ROOT / "docs").as_posix() in text, path
