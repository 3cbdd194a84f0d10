"""Rows of cells, from a CSV file or a worksheet, as dictionaries: find the header, if any."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from statistics import median

from entleak.readers import columns, table_limits
from entleak.readers.records import Dropped, Reading, TableRows
from helpers.errors import InputError

Cells = list[str]
SAMPLE_ROWS = 1000
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")


def filled(rows: Iterable[Cells]) -> Iterator[Cells]:
    return (row for row in rows if any(map(str.strip, row)))


def known_header(rows: list[Cells], reading: Reading) -> int | None:
    """The position of a row near the top that names two columns which we know."""
    known = columns.known_names(reading)
    for position, cells in enumerate(rows[:20] if reading.header is not False else []):
        if len(known.intersection(map(columns.folded, cells))) >= 2:
            return position
    return None


def usual_width(rows: list[Cells]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _stands_out(cell: str, below: Cells) -> bool:
    """A word above numbers, or a short cell above long ones."""
    words = [len(one.split()) for one in below]
    is_short = len(cell.split()) <= max(min(words) / 2, min(3, median(words) / 3))
    return is_short or all(map(_NUMBER.fullmatch, below))


def _could_be_a_text(cell: str, below: Cells) -> bool:
    return 4 < len(cell.split()) <= max(len(text.split()) for text in below)


def _is_header(cells: Cells, rows: list[Cells], reading: Reading) -> bool | None:
    """None if nothing tells."""
    named = [cell.strip() for cell in cells if cell.strip()]
    if named in ([str(n + first) for n in range(len(named))] for first in (0, 1)):
        return True  # As pandas numbers its columns.
    under = itertools.zip_longest(cells, *(row for row in rows if row != cells), fillvalue="")
    tops = [(cell.strip(), list(filter(None, map(str.strip, below)))) for cell, *below in under]
    tops = [(cell, below) for cell, below in tops if cell]
    if any(columns.is_known(cell, reading) and cell not in below for cell, below in tops):
        return True
    tops = [(cell, below) for cell, below in tops if below]
    if any(cell in below or all(map(_NUMBER.fullmatch, [cell, *below])) for cell, below in tops):
        return False
    if any(itertools.starmap(_stands_out, tops)):
        return True
    if any(len(below) >= 6 and min(Counter(below).values()) > 1 for _, below in tops):
        # A new word above a few classes. Beside a likely text, it may be a rare class instead.
        if not any(itertools.starmap(_could_be_a_text, tops)):
            return True
    elif any(len(cell) > 60 or len(cell.split()) > 7 for cell in cells):
        return False
    asked = columns.asked_names(reading)
    return not all(map(str.isdecimal, asked)) if asked else None


def _top(rows: list[Cells], reading: Reading, path: Path) -> tuple[int, Cells | None]:
    """The number of rows above the data, and the header among them."""
    if (position := known_header(rows, reading)) is not None:
        return position + 1, rows[position]
    counts, width = [sum(bool(cell.strip()) for cell in row) for row in rows], usual_width(rows)[1]

    def is_title(row: Cells, count: int) -> bool:
        is_named = any(columns.is_known(cell, reading) for cell in row)
        return len(row) < width or (count <= median(counts) / 2 and not is_named)

    first = next((at for at, row in enumerate(rows) if not is_title(row, counts[at])), 0)
    header = reading.header
    if header is None and (header := _is_header(rows[first], rows[first + 1 :], reading)) is None:
        raise InputError(
            f"{path}: cannot tell whether the first row is a header. Say which, with --header or "
            "--no-header."
        )
    # With no header, a first row that lacks a cell may be data, so it is read and counted.
    return (first + 1, rows[first]) if header else (0, None)


def named_rows(
    cells: Iterable[Cells],
    wanted: Collection[str] | None,
    reading: Reading,
    path: Path,
    notes: list[str],
) -> TableRows:
    rows = filled(cells)
    sample = list(table_limits.sampled(rows, SAMPLE_ROWS))
    if not sample:
        return
    table_limits.check_columns(path, max(map(len, sample)))
    skipped, header = _top(sample, reading, path)
    if not header or known_header(sample, reading) is None:
        guess = " (guessed)" * (reading.header is None)
        notes.append(f"{'with a' if header else 'no'} header{guess}")
    if skipped > 1:
        notes.append(f"rows above the header: {skipped - 1}")
    names = columns.distinct(header or [""] * usual_width(sample)[1])
    places = {name: at for at, name in enumerate(names) if wanted is None or name in wanted}
    for row in itertools.chain(sample[skipped:], rows):
        if any(map(str.strip, row[len(names) :])):
            yield Dropped("more cells than columns")
        elif row == header:
            yield Dropped("repeated header")
        else:
            yield {name: row[at] if at < len(row) else "" for name, at in places.items()}
