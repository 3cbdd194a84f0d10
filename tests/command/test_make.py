"""What `make` does to a `.env`, in copies of the checkout. A script stands in for conda and pip."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from conftest import ROOT

CONDA = """#!/bin/sh
mkdir -p "$4/bin" "$4/lib/python3.11/site-packages"
printf '#!/bin/sh\\necho "$@" > pip-arguments\\n' > "$4/bin/python"
chmod +x "$4/bin/python"
"""


@pytest.fixture
def checkout(tmp_path):
    for name in ("Makefile", "environment.yml", "pyproject.toml", "requirements.lock"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    return tmp_path


def make(checkout, conda=CONDA):
    (checkout / "conda").write_text(conda)
    (checkout / "conda").chmod(0o700)
    command = ["make", "env", "CONDA=./conda"]
    variables = os.environ | {"MAKEFLAGS": ""}
    return subprocess.run(command, cwd=checkout, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("name", [".env", ".env/secrets", ".env/pyvenv.cfg", ".env/conda-meta/a"])
def test_a_users_own_env_is_left_alone(name, checkout):
    (own := checkout / name).parent.mkdir(parents=True, exist_ok=True)
    own.write_text("mine")
    run = make(checkout)
    assert run.returncode and "Move .env away" in run.stderr
    assert own.read_text() == "mine" and not (checkout / ".env/.ready").exists()


def test_a_link_is_left_alone_though_it_leads_nowhere(checkout):
    (checkout / ".env").symlink_to("unmounted")
    assert "Move .env away" in make(checkout).stderr
    assert (checkout / ".env").is_symlink()


def test_an_outdated_environment_of_ours_is_built_anew_with_the_tested_versions(checkout):
    (checkout / ".env").mkdir()
    for name in ("old", ".ready"):  # An empty `.ready` is the only mark that 0.4 left.
        (checkout / ".env" / name).touch()
        os.utime(checkout / ".env" / name, (0, 0))
    assert make(checkout).returncode == 0
    assert not (checkout / ".env/old").exists()
    assert "--constraint requirements.lock" in (checkout / "pip-arguments").read_text()
    assert make(checkout, "#!/bin/sh\nexit 1").returncode == 0  # It is up to date now.


@pytest.mark.parametrize("ending", ["exit 1", "kill -TERM $PPID"])
def test_a_build_that_fails_or_is_stopped_does_not_block_the_next(ending, checkout):
    assert make(checkout, CONDA + ending).returncode and not (checkout / ".env").exists()
    assert make(checkout).returncode == 0


def test_a_users_own_python3_kernel_does_not_hide_ours(checkout):
    make(checkout)
    (theirs := checkout / "jupyter/kernels/python3").mkdir(parents=True)
    spec = {"argv": ["/no/such/python"], "display_name": "Mine", "language": "python"}
    (theirs / "kernel.json").write_text(json.dumps(spec))
    notebook = nbformat.read(ROOT / "notebooks/01_preprocess.ipynb", 4)
    notebook.cells = [nbformat.v4.new_code_cell("import sys; print(sys.prefix, end='')")]
    nbformat.write(notebook, checkout / "in.ipynb")
    start = "import site; site.addsitedir('.env/lib/python3.11/site-packages')"
    run = "import papermill; papermill.execute_notebook('in.ipynb', 'out.ipynb')"
    variables = {"JUPYTER_DATA_DIR": "jupyter", "PATH": str(Path(sys.executable).parent)}
    command = [sys.executable, "-c", f"{start}; {run}"]
    subprocess.run(command, cwd=checkout, env=variables, check=True)
    assert nbformat.read(checkout / "out.ipynb", 4).cells[0].outputs[0].text == sys.prefix


def test_a_bare_run_all_runs_starter(tmp_path):
    command = [sys.executable, ROOT / "run_all.py", "--until", "preprocess"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert [study.name for study in (tmp_path / "runs/studies").iterdir()] == ["starter"]
