"""Run mypy on the source and on the notebooks' code cells."""

import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
from nbconvert import PythonExporter

ROOT = Path(__file__).resolve().parents[1]
# An error names a script in here, whose comments give each cell's place.
SCRIPTS = ROOT / "build" / "notebooks"


def export(path: Path) -> Path:
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", []):  # Papermill may give any value.
            cell.source = "import typing\n" + cell.source.replace(" = ", ": typing.Any = ")
    script = SCRIPTS / f"notebook_{path.stem}.py"
    script.write_text(PythonExporter().from_notebook_node(notebook)[0], encoding="utf-8")
    return script


if __name__ == "__main__":
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    sources = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mypy"]["files"]
    scripts = map(export, sorted(ROOT.glob("notebooks/*.ipynb")))
    sys.exit(subprocess.call([sys.executable, "-m", "mypy", *sources, *scripts], cwd=ROOT))
