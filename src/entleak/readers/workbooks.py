"""Stream the rows of an Excel workbook, with each cell as its text."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime, time
from pathlib import Path
from typing import Any

from entleak.readers import grids, table_limits
from entleak.readers.grids import Cells
from entleak.readers.records import Dropped, Reading, TableRows
from helpers.errors import InputError
from helpers.sources import files, limits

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


def _rows(path: Path, reading: Reading, notes: list[str]) -> TableRows:
    import openpyxl

    with path.open("rb") as first, path.open("rb") as second:
        with warnings.catch_warnings(action="ignore"):
            written = openpyxl.load_workbook(first, read_only=True)
            computed = openpyxl.load_workbook(second, read_only=True, data_only=True)
        sheets = []
        for number, sheet in enumerate(written.worksheets, 1):
            rows = grids.filled(_cells(sheet, computed[sheet.title]))
            if sample := list(table_limits.sampled(rows, grids.SAMPLE_ROWS)):
                rank = sheet.sheet_state == "visible", sum(len("".join(row)) for row in sample)
                name = f"`{sheet.title}`" if reading.revealing else str(number)
                sheets.append((rank, name, sample, itertools.chain(sample, rows)))
        if not sheets:
            return

        def named(
            sample: list[Cells], rows: Iterator[Cells], notes: list[str], flags: Reading = reading
        ) -> TableRows:
            width = max(map(len, sample))
            padded = (row + [""] * (width - len(row)) for row in rows)
            return grids.named_rows(padded, None, flags, path, notes)

        def layout(sample: list[Cells]) -> set[str] | None:
            with suppress(InputError):  # A sheet of notes need not be a table.
                return next(
                    (set(r) for r in named(sample, iter(sample), []) if type(r) is dict), None
                )
            return None

        best = max(sheets, key=lambda sheet: sheet[0])
        alike = [s for s in sheets if s[0][0] == best[0][0] and layout(s[2]) == layout(best[2])]
        if len(sheets) > 1:
            notes.append(f"from sheet {', '.join(sheet[1] for sheet in alike)}")
        for sheet in sheets:
            sample, every = sheet[2:]
            if sheet in alike:
                yield from named(sample, every, notes)
            else:
                others = named(
                    sample, every, [], reading if layout(sample) else Reading(header=True)
                )
                yield from (Dropped("on another sheet") for _ in others)


def read_workbook(
    path: Path, reading: Reading, notes: list[str], _: Collection[str] | None
) -> TableRows:
    """The sheet with the most text, and any others that have the same columns."""
    try:
        yield from _rows(path, reading, notes)
    except (InputError, MemoryError):
        raise
    except Exception:  # openpyxl passes on whatever the zip and XML parsers raise.
        raise InputError(f"{path} is damaged or cut off.") from None
