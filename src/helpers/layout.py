"""Where the notebooks and study files are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def _bundled(name: str) -> Path:
    in_wheel = PACKAGE / name
    return in_wheel if in_wheel.is_dir() else PACKAGE.parents[1] / name


NOTEBOOKS = _bundled("notebooks")
PARAMS = _bundled("params")


def working_folder() -> Path:
    """The folder that holds `runs/`. JupyterLab starts a kernel one below it, in `notebooks/`."""
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


def notebook_path(name: str) -> Path:
    return NOTEBOOKS / f"{name}.ipynb"
