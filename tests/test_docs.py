"""The commands and links in the README and the docs."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from conftest import ROOT, TINY, entleak

from helpers import cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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
DATASETS = {"synthetic": ["demo"], "enron": ["laptop"], "data": ["audit", "audit_quick"]}


def blocks(language):
    for page in PAGES:
        yield from re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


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
            study = SMALL | {"datasets": {dataset: {}}}
            study["tuning"] = SMALL["tuning"] | {"mlm": {"memorize_rows": 8, "epochs": 1}}
            (folder / "params" / f"{name}.yaml").write_text(json.dumps(study))
    shutil.copytree(tiny.weights, folder / "google-bert/bert-base-cased")  # my-model's true base.
    shutil.copy(ROOT / "run_all.py", folder)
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


@pytest.mark.parametrize("line", commands())
def test_a_command(line, folder):
    """Those that take hours, build the environment or need other data are only checked."""
    program, *arguments = words = shlex.split(line)
    needs_more = "--scheduler" in arguments or re.search(r"=[A-Z]{3,}\b", line)
    if program == "make":
        done = run([*words, "--dry-run"], ROOT)
    elif program in ("dask", "pip") or arguments[0].startswith("benchmarks/"):
        done = run([*words, "--help"], ROOT)
    elif needs_more:
        assert cli.parser().parse_args(arguments).command
        return
    else:
        done = run([Path(program).name, *arguments], folder)
    assert done.returncode in ((0, 3) if "--fail-on-leak" in arguments else (0,)), done.stderr


def test_the_python_examples(folder):
    examples = [block for block in blocks("python") if "dask_jobqueue" not in block]
    assert examples
    for example in examples:
        done = run([sys.executable, "-c", example], folder)
        assert done.returncode == 0, done.stderr


def test_the_study_files(folder):
    for number, block in enumerate(blocks("yaml")):
        assert "extends" in yaml.safe_load(block)
        (folder / f"{number}.yaml").write_text(block)
        done = run(["entleak", "run", f"{number}.yaml", "--dry-run"], folder)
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
