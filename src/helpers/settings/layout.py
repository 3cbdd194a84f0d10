"""Where the notebooks and study files are: the user's own copies, or else the package's."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from helpers import __version__
from helpers.errors import InputError
from helpers.storage import digests

PACKAGE = Path(__file__).resolve().parents[1]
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


def attack_path(name: str) -> Path:
    if not (path := params_path(f"attacks/{name}.py")).is_file():
        known = ", ".join(params_names("attacks/*.py"))
        raise InputError(f"`audit.extra_attacks`: no attack `{name}`. There are: {known}.")
    return path


def _bundled_files() -> dict[str, Path]:
    found = [*NOTEBOOKS.glob("*.ipynb"), *PARAMS.rglob("*.yaml"), *PARAMS.glob("attacks/*.py")]
    return {path.relative_to(PARAMS.parent).as_posix(): path for path in sorted(found)}


def _origins(folder: Path) -> dict[str, dict[str, str]]:
    """The version and the digest that each copy started from. 0.2 recorded none."""
    try:
        return dict(json.loads((folder / _MARKER).read_text())["files"])
    except (OSError, ValueError):
        return {}


def older_copies(folder: Path) -> dict[str, str]:
    """The copies of files that the package has changed since, each with the version copied."""
    origins, older = _origins(folder), {}
    for name, path in _bundled_files().items():
        if (copy := folder / name).is_file():
            origin, current = origins.get(name, {}), digests.of_file(path)
            if current not in (origin.get("sha256"), digests.of_file(copy)):
                older[name] = origin.get("version", "0.2")
    return older


def has_notebooks_of_0_2() -> bool:
    older = older_copies(own) if (own := copies()) else {}
    return any(name.endswith(".ipynb") and old == "0.2" for name, old in older.items())


def require_current_notebooks(feature: str) -> None:
    if has_notebooks_of_0_2():
        raise InputError(
            f"{feature} needs newer notebooks than the copies of 0.2 in {copies()}. Run it in "
            "another folder, or move them away and run `entleak init` again."
        )


def age_warning(folder: Path | None) -> str | None:
    if not (older := folder and older_copies(folder)):
        return None
    return (
        f"Warning: these copies, from entleak {', '.join(sorted(set(older.values())))}, are older "
        f"than this package's ({__version__}): {', '.join(older)}. They are still used. To renew "
        "one, move it away and run `entleak init` again."
    )


def copy_out(folder: Path) -> tuple[int, int]:
    """Copy the notebooks and params, and count the files written and those left as they were."""
    bundled, origins = _bundled_files(), _origins(folder)
    new = {name: path for name, path in bundled.items() if not (folder / name).exists()}
    try:
        for name, source in new.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / name)
            origins[name] = {"version": __version__, "sha256": digests.of_file(source)}
        (folder / _MARKER).write_text(json.dumps({"version": __version__, "files": origins}))
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    return len(new), len(bundled) - len(new)
