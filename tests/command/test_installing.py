"""Installed from a wheel or a git address, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
from conftest import ROOT, SMALL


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


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_it_runs_with_its_own_notebooks_and_then_with_edited_copies(route, repository, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    if route == "wheel":
        pip("wheel", repository, "--wheel-dir", tmp_path)
    pip("install", next(tmp_path.glob("*.whl"), f"git+{repository.as_uri()}"), "--target", site)
    places = {"notebooks": "helpers/notebooks", "params": "helpers/params"}
    for folder, inside in (places | {"src/helpers": "helpers", "src/entleak": "entleak"}).items():
        for path in (repository / folder).rglob("*.*"):
            assert (site / inside / path.relative_to(repository / folder)).exists()

    def entleak(*arguments, cwd=tmp_path):
        command = [sys.executable, site / "bin" / "entleak", *arguments]
        run = subprocess.run(
            command,
            cwd=cwd,
            env=os.environ | {"PYTHONPATH": str(site)},
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stderr
        return run.stdout

    (tmp_path / "paper.yaml").write_text(json.dumps(SMALL | {"audit": {"enabled": False}}))
    entleak("run", "paper.yaml")
    assert (tmp_path / "figures/paper/figure3.png").is_file()
    entleak("run", "smoke", "--until", "preprocess", "--out", work)
    executed = work / "runs/studies/smoke/01_preprocess-synthetic.ipynb"
    assert nbformat.read(executed, 4).metadata.papermill.input_path.startswith(str(site))

    entleak("init", work)
    for name in ("05_evaluate", "06_figures"):
        command = [sys.executable, "-m", "papermill", f"notebooks/{name}.ipynb", "runs/out.ipynb"]
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables = os.environ | {"PYTHONPATH": str(site), "PATH": path}
        subprocess.run([*command, "-p", "study", "recorded"], cwd=work, env=variables, check=True)
    assert (work / "figures/recorded-redrawn/figure3.png").is_file()
    notebook = nbformat.read(path := work / "notebooks/01_preprocess.ipynb", 4)
    notebook.cells[2].source += "\nprint('my own ' + 'copy')"
    nbformat.write(notebook, path)
    (work / "params/mine.yaml").write_text("extends: smoke\nname: smoke\nsetups: [base, own]")
    (work / "params/setups/own.yaml").write_text("extends: full")
    assert "Copied 0 files" in entleak("init", work)
    entleak("run", "mine", "--until", "preprocess", cwd=work)
    assert "my own copy" in executed.read_text()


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
