"""`entleak init`: copy the notebooks and params out, to edit and run."""

import shutil
from argparse import Namespace
from pathlib import Path

from entleak import private_files
from helpers.errors import InputError
from helpers.settings.layout import MARKER, PARAMS, bundled_notebooks, refuse_old_copies
from helpers.storage import store


def main(arguments: Namespace) -> None:
    written, kept = copy_out(folder := arguments.folder.expanduser())
    store.Store(folder).create()
    # A notebook that was saved in JupyterLab holds its outputs, and so names.
    private_files.ignore_in_git(folder, ["runs/", "models/", "book/", "out.ipynb", "notebooks/"])
    print(f"Copied {written} files to {folder}" + f", and left {kept} as they were" * bool(kept))
    print("Run entleak in that folder, and it uses them.")


def copy_out(folder: Path) -> tuple[int, int]:
    """Copy the notebooks and params, and count the files written and those left as they were."""
    refuse_old_copies(folder)
    bundled = [*bundled_notebooks(), *PARAMS.rglob("*.yaml"), *PARAMS.glob("attacks/*.py")]
    places = {path: folder / path.relative_to(PARAMS.parent) for path in bundled}
    new = {source: copy for source, copy in places.items() if not copy.exists()}
    try:
        for source, copy in new.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
        (folder / MARKER).write_text("entleak runs the notebooks and params in this folder.\n")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    return len(new), len(bundled) - len(new)
