"""A user's own list of names."""

import csv
from collections.abc import Sequence
from pathlib import Path

from helpers.errors import InputError
from helpers.sources import catalog, files


def _unquoted(line: str) -> str:
    """A spreadsheet saves `Roe, Jane` in quotes."""
    return next(csv.reader([line]))[0] if line.startswith('"') and line.endswith('"') else line


def read(locations: Sequence[str]) -> list[str]:
    """One name a line. Empty lines are skipped."""
    names: list[str] = []
    with catalog.without_paths(locations, "names"):
        for path in map(Path, locations):
            if path.is_dir() or files.is_archive(path) or "\0" in files.decode(files.head(path)):
                raise InputError(f"{path} is not a text file with one name a line.")
            names += (_unquoted(" ".join(line.split())) for line in files.lines(path))
        if not any(names):
            raise InputError(f"{locations[0]} lists no names.")
    return list(filter(None, names))
