"""CSV and TSV: which character parts the cells, and what a quotation mark means."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from entleak.readers import columns, grids, table_limits
from entleak.readers.grids import Cells
from entleak.readers.records import Reading, Table
from helpers.errors import InputError
from helpers.sources import files, limits

_SEPARATORS = ",\t;|"
QUOTES: dict[str, dict[str, Any]] = {
    "double": {},
    "backslash": {"escapechar": "\\"},
    "none": {"quoting": csv.QUOTE_NONE},
}

csv.field_size_limit(limits.ITEM_BYTES)


def _reader(lines: Iterable[str], separator: str, quotes: str, strict: bool = False) -> Any:
    options = {"skipinitialspace": separator != " ", "strict": strict, **QUOTES[quotes]}
    return csv.reader(lines, delimiter=separator, **options)


def separator_of(start: str, reading: Reading) -> str:
    """For a file of one column, a character that it does not hold."""

    def fit(separator: str, quotes: str) -> tuple:
        reader = _reader(io.StringIO(start, newline=""), separator, quotes)
        rows = list(itertools.islice(grids.filled(reader), 200))
        header, (count, width) = grids.known_header(rows, reading), grids.usual_width(rows)
        is_one_column = rows and len(rows[0]) == 1 and columns.is_known(rows[0][0], reading)
        fits = header is not None or (count > len(rows) / 2 and not is_one_column)
        return fits, header is not None, -(header or 0), count, width

    # In a TSV, a stray quote would hide the rows after it.
    fits = {one: fit(one, "double") for one in _SEPARATORS}
    fits["\t"] = max(fits["\t"], fit("\t", "none"))
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][0] else "\x1f"


class _Scan(NamedTuple):
    """A whole file under one rule for quotes."""

    bad_line: int | None
    spanning_line: int | None  # The first row that goes on in the next line.
    widths: Counter[int]


def _scan(path: Path, encoding: str, separator: str, quotes: str, strict: bool = True) -> _Scan:
    # The last line shows a quote that is still open.
    reader = _reader(
        itertools.chain(files.lines(path, encoding), "\n\n"), separator, quotes, strict
    )
    line, spanning, widths = 1, None, Counter[int]()
    try:
        for count, row in enumerate(filter(None, reader), 1):
            if spanning is None and reader.line_num > line and {"\n", "\r"} & set("".join(row)):
                spanning = line
            line = reader.line_num + 1
            widths[len(row)] += 1
            if count > table_limits.ROWS + 1:  # One may be the header.
                table_limits.check_rows(path, count)
    except csv.Error:
        return _Scan(line, spanning, widths)
    return _Scan(None, spanning, widths)


def quotes_of(path: Path, encoding: str, separator: str, asked: str | None) -> str:
    """The rule that explains the whole file. Read by another, one stray mark swallows rows."""

    def scan(quotes: str, strict: bool = True) -> _Scan:
        return _scan(path, encoding, separator, quotes, strict)

    def every_line_is_a_row() -> bool:
        lines = scan("none").widths
        return len(lines.keys() - {1}) == 1 and lines[1] <= found.widths[1]  # But for a title.

    # A CSV has a standard for quotes. A TSV is often written with no thought for them.
    found, may_be_unquoted = scan(asked or "double"), separator == "\t" and not asked
    if found.bad_line is None:
        if may_be_unquoted and found.spanning_line and every_line_is_a_row():
            raise InputError(
                f"{path}, line {found.spanning_line}: a quoted cell goes on over lines that look "
                "like rows. Give --quotes double if it is one cell, or else --quotes none."
            )
        return asked or "double"
    if not asked and scan("backslash").bad_line is None:
        return "backslash"
    if may_be_unquoted and every_line_is_a_row():
        return "none"
    lenient = scan(asked or "double", strict=False)
    if lenient.bad_line is None and lenient.spanning_line is None:
        return asked or "double"
    raise InputError(
        f"{path}, line {found.bad_line}: a closing quote is missing or out of place, or a cell is "
        f"over {limits.ITEM_BYTES // limits.MIB} MiB. If the quotation marks are part of the "
        "texts, give --quotes none."
    )


def table(path: Path, start: str, encoding: str, reading: Reading, notes: list[str]) -> Table:
    separator = reading.separator or separator_of(start, reading)
    quotes = quotes_of(path, encoding, separator, reading.quotes)
    if quotes != "double":
        notes.append(f"quotes: {quotes}" + " (guessed)" * (not reading.quotes))

    def cells() -> Iterator[Cells]:
        return iter(_reader(files.lines(path, encoding), separator, quotes))

    return lambda wanted: grids.named_rows(cells(), wanted, reading, path, notes)
