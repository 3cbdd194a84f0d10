"""Installed from a wheel or a git address, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
from conftest import ROOT, STARTUP, TINY

import helpers


def pip(*arguments):
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--quiet"]
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), *offline], check=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in ("src", "notebooks", "params", "figures/recorded"):
        shutil.copytree(
            ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.egg-info", "__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def sites(repository, tmp_path_factory):
    """The folder into which each route has installed it."""
    folder = tmp_path_factory.mktemp("sites")
    pip("wheel", repository, "--wheel-dir", folder)
    pip("install", next(folder.glob("*.whl")), "--target", folder / "wheel")
    pip("install", f"git+{repository.as_uri()}", "--target", folder / "git")
    return {route: folder / route for route in ("wheel", "git")}


def installed(site, program, *arguments, cwd):
    variables = {
        "PYTHONPATH": os.pathsep.join([str(site), STARTUP]),
        "PATH": os.pathsep.join([str(site / "bin"), str(Path(sys.executable).parent), os.defpath]),
    }
    run = subprocess.run(
        [program, *arguments], cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_it_is_whole_and_runs_starter_outside_the_checkout(route, sites, repository, tmp_path):
    site = sites[route]
    places = {
        "notebooks": "helpers/notebooks",
        "params": "helpers/params",
        "figures/recorded/counts": "helpers/figures/recorded/counts",
        "src/helpers": "helpers",
        "src/entleak": "entleak",
    }
    for folder, inside in places.items():
        for path in (repository / folder).rglob("*.*"):
            assert (site / inside / path.relative_to(repository / folder)).exists()

    installed(site, "entleak", "run", "starter", f"--set=model={TINY}", cwd=tmp_path)
    assert (tmp_path / "figures/starter/figure3.png").is_file()
    assert set(helpers.load("starter", tmp_path).samples.setup) == {"base", "full", "partial", "dp"}
    executed = nbformat.read(tmp_path / "runs/studies/starter/06_figures.ipynb", 4)
    assert executed.metadata.papermill.input_path.startswith(str(site))


@pytest.mark.slow
def test_its_copies_open_the_recorded_run_and_are_run_as_they_are_edited(sites, tmp_path):
    site, work = sites["wheel"], tmp_path / "work"
    installed(site, "entleak", "init", work, cwd=tmp_path)
    for name in ("05_evaluate", "06_figures"):
        notebooks = [f"notebooks/{name}.ipynb", "runs/out.ipynb"]
        installed(site, "papermill", *notebooks, "-p", "study", "recorded", cwd=work)
    assert (work / "figures/recorded-redrawn/figure3.png").is_file()

    notebook = nbformat.read(path := work / "notebooks/01_preprocess.ipynb", 4)
    notebook.cells[2].source += "\nprint('my own ' + 'copy')"
    nbformat.write(notebook, path)
    (work / "params/mine.yaml").write_text("extends: smoke\nname: smoke\nsetups: [base, own]")
    (work / "params/setups/own.yaml").write_text("extends: full")
    assert "Copied 0 files" in installed(site, "entleak", "init", work, cwd=tmp_path)
    installed(site, "entleak", "run", "mine", "--until", "preprocess", cwd=work)
    assert "my own copy" in (work / "runs/studies/smoke/01_preprocess-synthetic.ipynb").read_text()


def test_every_dependency_is_in_the_environment_file_and_the_lock_file():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    environment, lock = (
        (ROOT / name).read_text() for name in ("environment.yml", "requirements.lock")
    )
    for requirement in project["dependencies"] + project["optional-dependencies"]["test"]:
        name = requirement.split(">=")[0]
        assert re.search(rf"- (py)?{name}(-base|-core)?==", environment)
        assert f"\n{name}==" in lock


def test_conda_is_asked_for_the_versions_in_the_lock_file():
    locked = (ROOT / "requirements.lock").read_text().splitlines()
    for asked in re.findall(r"- (\S+==\S+)", (ROOT / "environment.yml").read_text()):
        on_pypi = re.sub("-base|-core", "", asked).replace("pytorch", "torch")
        assert on_pypi in locked or asked.startswith("spacy-model")


def test_each_lower_bound_is_a_version_that_was_tested():
    locked = dict(re.findall(r"(\S+)==(\d+\.\d+)", (ROOT / "requirements.lock").read_text()))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    bounds = dict(one.split(">=") for one in project["dependencies"])
    assert bounds == {name: locked[name] for name in bounds} | {"torch": "2.11"}  # On a GPU.
