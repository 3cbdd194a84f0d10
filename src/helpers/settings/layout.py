"""Where the notebooks and study files are: the user's own copies, or else the package's."""

import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from helpers.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]
# Tells kernels and workers which copies the command that started them chose.
COPIES = "ENTLEAK_COPIES"
MARKER = ".entleak"
_chosen: ContextVar[str] = ContextVar("copies")


def _bundled(name: str) -> Path:
    in_wheel = PACKAGE / name
    return in_wheel if in_wheel.is_dir() else PACKAGE.parents[1] / name


NOTEBOOKS = _bundled("notebooks")
PARAMS = _bundled("params")
RECORDED = _bundled("figures") / "recorded"


def working_folder() -> Path:
    """The folder that holds `runs/`. JupyterLab starts a kernel in the notebook's own."""
    here = Path.cwd()
    for folder in (here, here.parent):
        if folder.name == "notebooks":
            return folder.parent
    for folder in (here, *here.parents):  # An executed notebook was opened where it is kept.
        if folder.name == "runs" and (
            (folder / "studies").is_dir() or (folder / ".gitignore").is_file()
        ):
            return folder.parent
    return here


def _copies_in(*folders: Path) -> Path | None:
    return next((folder.resolve() for folder in folders if (folder / MARKER).is_file()), None)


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


@cache
def inside(notebook: str) -> str:
    """Its path below `notebooks/`."""
    return next(NOTEBOOKS.rglob(f"{notebook}.ipynb")).relative_to(NOTEBOOKS).as_posix()


def stamp(notebook: Path) -> str | None:
    """The digest of its working cells as they were shipped. An editor keeps it when it saves."""
    try:
        return json.loads(notebook.read_bytes())["metadata"].get("entleak")
    except (ValueError, LookupError):
        raise InputError(f"{notebook} is not a whole notebook.") from None


def _is_old(copy: Path, name: str) -> bool:
    return copy.is_file() and stamp(copy) != stamp(NOTEBOOKS / name)


def notebook_path(name: str) -> Path:
    """One that the copies lack comes from the package. Nothing runs beside an old copy."""
    copy = (copies() or NOTEBOOKS.parent) / "notebooks" / inside(name)
    return copy if copy.is_file() and not _is_old(copy, inside(name)) else NOTEBOOKS / inside(name)


def refuse_old_copies(folder: Path | None = None) -> None:
    own = folder or copies()
    names = (path.relative_to(NOTEBOOKS).as_posix() for path in bundled_notebooks())
    if own and any(_is_old(own / "notebooks" / name, name) for name in names):
        raise InputError(
            f"The notebooks in {own} are copies from another release of entleak, and do not run "
            "with this one. Move the folders `notebooks` and `params` away, run `entleak init` "
            "there again, and carry your edits over. Your results in `runs` stay as they are."
        )


def bundled_notebooks() -> list[Path]:
    return sorted(NOTEBOOKS.glob("*.ipynb")) + sorted(NOTEBOOKS.glob("[!.]*/*.ipynb"))


def _params_folders() -> list[Path]:
    own = copies()
    return [own / "params", PARAMS] if own else [PARAMS]


def _with_subfolders(file: str) -> list[str]:
    path = Path(file)
    return [str(path.parent / folder / path.name) for folder in ("", "audit", "beyond")]


def params_path(file: str) -> Path:
    """A study or a setup has the same name in a subfolder. The user's copies come first."""
    paths = [folder / name for folder in _params_folders() for name in _with_subfolders(file)]
    return next(filter(Path.is_file, paths), PARAMS / file)


def params_names(pattern: str) -> list[str]:
    names: set[str] = set()
    for folder, where in itertools.product(_params_folders(), _with_subfolders(pattern)):
        names.update(path.stem for path in folder.glob(where))
    return sorted(names)
