"""`entleak init`: copy the notebooks and params out, to edit and run."""

from argparse import Namespace

from helpers.settings import layout
from helpers.storage import store


def main(arguments: Namespace) -> None:
    written, kept = layout.copy_out(folder := arguments.folder.expanduser())
    store.Store(folder).create()
    # A notebook that was saved in JupyterLab holds its outputs, and so names.
    store.ignore_in_git(folder, ["runs/", "models/", "book/", "out.ipynb", "notebooks/"])
    print(f"Copied {written} files to {folder}" + f", and left {kept} as they were" * bool(kept))
    print("Run entleak in that folder, and it uses them.")
