"""A user's own list of names."""

import csv
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from helpers.errors import InputError
from helpers.sources import catalog, files

_BULLET = re.compile(r"^(?:[-*•–]|\d+[.)])\s+")


def _name(line: str, path: Path) -> str:
    """`Roe, Jane` is one name. A comma with no space after it parts two cells."""
    cells = re.split(r"[;\t]|,(?! )", line)
    if line.lstrip().startswith('"'):
        cells = next(csv.reader([re.sub(r'"\s*[;\t]', '",', line.strip())], skipinitialspace=True))
    cells = [cell for cell in cells if cell.strip()]
    if len(cells) > 1:
        raise InputError(f"{path} has several columns. Save it with one whole name on each line.")
    return _BULLET.sub("", " ".join("".join(cells).split()))


def _listed(path: Path) -> list[str]:
    if not files.is_text(path):
        raise InputError(f"{path} is not a text file with one name a line.")
    lines = list(files.lines(path))
    with suppress(ValueError, RecursionError):
        listed = json.loads("".join(lines))
        if isinstance(listed, list | dict):
            if isinstance(listed, dict) or not all(isinstance(name, str) for name in listed):
                raise InputError(f"{path} is JSON, but not a plain list of names.")
            return [" ".join(name.split()) for name in listed]
    return [_name(line, path) for line in lines]


def read(locations: Sequence[str]) -> list[str]:
    """One name a line, or a JSON list. Empty lines are skipped."""
    with catalog.without_paths(locations, "names"):
        names = [name for at in locations for name in _listed(Path(at)) if name]
        if not names:
            raise InputError(f"{locations[0]} lists no names.")
    return names
