"""Where the notebooks and study files are: the user's own copies, or else the package's."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from helpers.errors import InputError

PACKAGE = Path(__file__).resolve().parent
# Tells kernels and workers which copies the command that started them chose.
COPIES = "ENTLEAK_COPIES"
REPORT_TEMPLATE = PACKAGE / "data" / "report.html"
_MARKER = ".entleak"
_chosen: ContextVar[str] = ContextVar("copies")


def _bundled(name: str) -> Path:
    in_wheel = PACKAGE / name
    return in_wheel if in_wheel.is_dir() else PACKAGE.parents[1] / name


NOTEBOOKS = _bundled("notebooks")
PARAMS = _bundled("params")


def working_folder() -> Path:
    """The folder that holds `runs/`. JupyterLab starts a kernel one below it, in `notebooks/`."""
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


def _copies_in(*folders: Path) -> Path | None:
    return next((folder.resolve() for folder in folders if (folder / _MARKER).is_file()), None)


@contextmanager
def using_copies(*folders: Path) -> Iterator[None]:
    """Use the first of these folders that `entleak init` has filled, if any."""
    token = _chosen.set(str(_copies_in(*folders) or ""))
    try:
        yield
    finally:
        _chosen.reset(token)


def copies() -> Path | None:
    chosen = _chosen.get(os.environ.get(COPIES))
    if chosen is None:
        return _copies_in(working_folder())
    return Path(chosen) if chosen else None


def _folders(name: str, bundled: Path) -> list[Path]:
    """A file that the copies lack, such as one from a later release, comes from the package."""
    own = copies()
    return [own / name, bundled] if own else [bundled]


def _first(folders: list[Path], file: str) -> Path:
    return next((at / file for at in folders if (at / file).is_file()), folders[-1] / file)


def notebook_path(name: str) -> Path:
    return _first(_folders("notebooks", NOTEBOOKS), f"{name}.ipynb")


def params_path(file: str) -> Path:
    return _first(_folders("params", PARAMS), file)


def params_names(pattern: str) -> list[str]:
    return sorted({path.stem for at in _folders("params", PARAMS) for path in at.glob(pattern)})


def copy_out(folder: Path) -> tuple[int, int]:
    """Copy the notebooks and params, and count the files written and those left as they were."""
    bundled = [*NOTEBOOKS.glob("*.ipynb"), *PARAMS.rglob("*.yaml"), *PARAMS.glob("attacks/*.py")]
    targets = {folder / path.relative_to(PARAMS.parent): path for path in bundled}
    new = {target: source for target, source in targets.items() if not target.exists()}
    try:
        for target, source in new.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
        (folder / _MARKER).write_text("entleak runs the notebooks and params in this folder.\n")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    return len(new), len(targets) - len(new)
