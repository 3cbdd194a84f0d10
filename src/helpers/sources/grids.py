"""Rows of cells, from a CSV file or a worksheet, as dictionaries: find the header, if any."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.sources import limits
from helpers.sources.records import Dropped

Cells = list[str]
TableRows = Iterator[dict[str, Any] | Dropped]
SAMPLE_ROWS = 1000


def filled(rows: Iterable[Cells]) -> Iterator[Cells]:
    return (row for row in rows if any(cell.strip() for cell in row))


def known_header(rows: list[Cells], known_columns: set[str]) -> int | None:
    """The position of a row near the top that names two columns which we know."""
    for position, cells in enumerate(rows[:20]):
        if sum(cell.strip().lower() in known_columns for cell in cells) >= 2:
            return position
    return None


def usual_width(rows: list[Cells]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _top(rows: list[Cells], known_columns: set[str]) -> tuple[int, Cells | None]:
    """The number of rows above the data, and the header among them."""
    if (position := known_header(rows, known_columns)) is not None:
        return position + 1, rows[position]
    counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = max(counts, key=Counter(counts).__getitem__, default=0)
    width = usual_width(rows)[1]
    # A title has fewer cells than the table under it.
    first = next((i for i, row in enumerate(rows) if len(row) >= width and counts[i] >= usual), 0)
    cells, below = (rows[first], rows[first + 1 :]) if rows else ([], [])
    # A header's cells are short, and none of them comes again in its column.
    repeated = any(
        a == b != "" for row in below if row != cells for a, b in zip(cells, row, strict=False)
    )
    if repeated or any(len(cell) > 60 or len(cell.split()) > 7 for cell in cells):
        # With no header, a first row that lacks a cell may be data, so it is read and counted.
        return next((i for i, row in enumerate(rows) if len(row) >= width), 0), None
    return first + 1, cells


def named_rows(cells: Iterable[Cells], known_columns: set[str], path: Path) -> TableRows:
    """Columns without a name go by their number, from 1."""
    rows = filled(cells)
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    skipped, header = _top(sample, known_columns)
    blank = [""] * usual_width(sample)[1]
    if len(header or blank) > limits.COLUMNS:
        raise InputError(f"{path} has more than {limits.COLUMNS:,} columns, which is the limit.")
    names = [cell.strip() or str(number) for number, cell in enumerate(header or blank, 1)]
    for name, count in Counter(name.lower() for name in names).items():
        if count > 1 and name in known_columns:
            raise InputError(f"{path} has {count} columns named `{name}`. Rename all but one.")
    for row in itertools.chain(sample[skipped:], rows):
        if any(cell.strip() for cell in row[len(names) :]):
            yield Dropped("more cells than columns")
        elif row == header:
            yield Dropped("repeated header")
        else:
            yield dict(itertools.zip_longest(names, row[: len(names)], fillvalue=""))
