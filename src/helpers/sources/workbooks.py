"""Stream the rows of an Excel workbook, with each cell as its text."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.sources import files, grids, limits
from helpers.sources.grids import Cells, TableRows
from helpers.sources.records import Dropped

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_SHEET_ROWS = 2**20


def is_workbook(path: Path) -> bool:
    if not path.is_file() or files.head(path, 4) != b"PK\x03\x04":
        return False
    with files.reading(path), zipfile.ZipFile(path) as zipped:
        limits.check_zip(path, zipped)
        return "xl/workbook.xml" in zipped.namelist()


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        # Excel shows 7 as 007 under the format 000.
        return str(int(value)).zfill(len(cell.number_format) * (set(cell.number_format) == {"0"}))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def _cells(written: Any, computed: Any) -> Iterator[Cells]:
    """A formula gives its last result, or else stays as it was typed."""
    for sheet in (written, computed):
        sheet.reset_dimensions()  # Some programs declare a wrong size.
    results = enumerate(computed.iter_rows())  # Read only as far as a formula needs.
    for number, row in enumerate(itertools.islice(written.iter_rows(), _SHEET_ROWS)):
        if any(cell.data_type == "f" for cell in row):
            shown = next(cells for at, cells in results if at == number)
            row = [a if b.value is None else b for a, b in zip(row, shown, strict=True)]
        yield list(map(_text, row))


def _sheet_rows(written: Any, computed: Any, known_columns: set[str], path: Path) -> TableRows:
    rows = grids.filled(_cells(written, computed))
    sample = list(itertools.islice(rows, grids.SAMPLE_ROWS))
    width = max(map(len, sample), default=0)
    padded = (row + [""] * (width - len(row)) for row in itertools.chain(sample, rows))
    return grids.named_rows(padded, known_columns, path)


def _rows(path: Path, known_columns: set[str], notes: list[str]) -> TableRows:
    import openpyxl

    with path.open("rb") as first, path.open("rb") as second:
        with warnings.catch_warnings(action="ignore"):
            written = openpyxl.load_workbook(first, read_only=True)
            computed = openpyxl.load_workbook(second, read_only=True, data_only=True)
        sheets = []
        for sheet in written.worksheets:
            rows = _sheet_rows(sheet, computed[sheet.title], known_columns, path)
            sample = list(itertools.islice(rows, grids.SAMPLE_ROWS))
            if records := [row for row in sample if isinstance(row, dict)]:
                size = sum(len(cell) for row in records for cell in row.values())
                rank = (sheet.sheet_state == "visible", size)
                sheets.append((rank, sheet.title, set(records[0]), itertools.chain(sample, rows)))
        if not sheets:
            return
        (visible, _), _, columns, _ = max(sheets, key=lambda sheet: sheet[0])
        wanted = [s[1] for s in sheets if s[2] == columns and s[0][0] == visible]
        if len(sheets) > 1:
            notes.append(f"from sheet {', '.join(f'`{title}`' for title in wanted)}")
        for _, title, _, every in sheets:
            yield from every if title in wanted else (Dropped("on another sheet") for _ in every)


def read_workbook(path: Path, known_columns: set[str], notes: list[str]) -> TableRows:
    """The sheet with the most text, and any others that have the same columns."""
    try:
        yield from _rows(path, known_columns, notes)
    except (InputError, MemoryError):
        raise
    except Exception:  # openpyxl passes on whatever the zip and XML parsers raise.
        raise InputError(f"{path} is damaged or cut off.") from None
