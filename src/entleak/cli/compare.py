"""`entleak compare`: earlier runs side by side."""

from argparse import Namespace

from helpers.errors import InputError
from helpers.views import comparing


def main(arguments: Namespace) -> None:
    folders = [path.parent if path.is_file() else path for path in arguments.folders]
    if len({folder.resolve() for folder in folders}) < 2:
        raise InputError("Give two or more folders, each with a results.csv.")
    names = [folder.resolve().name for folder in folders]
    are_distinct = len({*names, *comparing.HEADINGS}) == len(names) + len(comparing.HEADINGS)
    distinct = names if are_distinct else (f"{folder}/" for folder in folders)
    runs = dict(zip(distinct, folders, strict=True))
    print(comparing.differences(runs), comparing.side_by_side(runs), sep="\n\n")
