"""`entleak init`: copy the notebooks and params out, to edit and run."""

from argparse import Namespace

from helpers.settings import layout


def main(arguments: Namespace) -> None:
    written, kept = layout.copy_out(folder := arguments.folder.expanduser())
    print(f"Copied {written} files to {folder}" + f", and left {kept} as they were" * bool(kept))
    print(layout.age_warning(folder) or "Run entleak in that folder, and it uses them.")
