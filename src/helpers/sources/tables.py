"""Stream the rows of CSV, TSV, JSON, JSON Lines and Parquet files as dictionaries."""

import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.sources import files
from helpers.sources.records import Dropped

TableRows = Iterator[dict[str, Any] | Dropped]
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".parquet")
_SEPARATORS = ",\t;|"
_SAMPLE = 1 << 20

csv.field_size_limit(files.MOST_BYTES)


def read_table(path: Path, known_columns: set[str]) -> tuple[str, TableRows]:
    """The file's form, and its rows. `known_columns` help to tell a header from a title."""
    start = files.head(path)
    if start.startswith(b"PAR1"):
        return "Parquet", _parquet(path)
    text = files.decode(start).lstrip()
    if not text:
        raise InputError(f"{path} is empty.")
    if text.count("\0") > 8 or start.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is not in a form that entleak reads. Save it as CSV.")
    if re.match(r"\[\s*[{\]]", text):
        return "JSON", _json(path)
    if text.startswith("{") or files.suffix(path) in (".jsonl", ".ndjson"):
        return "JSON Lines", _json_lines(path)
    return "CSV", _delimited(path, known_columns)


def _parquet(path: Path) -> TableRows:
    import pyarrow
    import pyarrow.parquet

    try:
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(1024):
            yield from batch.to_pylist()
    except pyarrow.ArrowException:
        raise InputError(f"{path} is damaged or cut off.") from None


def _loads(text: str) -> Any:
    # Numbers stay as written: a label 1.10 is not 1.1.
    return json.loads(
        text, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
    )


def _json(path: Path) -> TableRows:
    with files.reading(path), files.open_text(path) as stream:
        try:
            rows = _loads(stream.read())
        except (ValueError, RecursionError) as error:
            where = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(f"{path}{where}: not valid JSON.") from None
    for row in rows:
        yield row if isinstance(row, dict) else Dropped("not a JSON object")


def _json_lines(path: Path) -> TableRows:
    with files.reading(path), files.open_text(path) as stream:
        for line in filter(str.strip, stream):
            try:
                row = _loads(line.lstrip("\ufeff"))
            except (ValueError, RecursionError):
                row = None
            yield row if isinstance(row, dict) else Dropped("not a JSON object")


def _filled(rows: Any) -> Iterator[list[str]]:
    return (row for row in rows if any(cell.strip() for cell in row))


def _reader(lines: Any, separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _layout(sample: str, known_columns: set[str]) -> tuple[str, int, list[str] | None]:
    """The separator, the filled rows before the data, and the header if there is one."""
    tried = {
        separator: list(
            itertools.islice(_filled(_reader(io.StringIO(sample, newline=""), separator)), 200)
        )
        for separator in _SEPARATORS
    }
    for position in range(20):
        for separator, rows in tried.items():
            cells = rows[position] if position < len(rows) else []
            if sum(cell.strip().lower() in known_columns for cell in cells) >= 2:
                return separator, position + 1, cells

    def usual_width(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in tried[separator] if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 1))

    separator = max(_SEPARATORS, key=usual_width)
    rows, width = tried[separator], usual_width(separator)[1]
    first = next((i for i, row in enumerate(rows) if len(row) == width and row[-1].strip()), 0)
    cells, below = (rows[first], rows[first + 1 :]) if rows else ([], [])
    # A header's cells are short, and none of them comes again in its column.
    repeated = any(a == b for row in below for a, b in zip(cells, row, strict=False))
    if repeated or any(len(cell) > 60 for cell in cells):
        return separator, first, None
    return separator, first + 1, cells


def _delimited(path: Path, known_columns: set[str]) -> TableRows:
    with files.reading(path), files.open_text(path) as stream:
        separator, skipped, header = _layout(stream.read(_SAMPLE), known_columns)
    names = [cell.strip() or str(number) for number, cell in enumerate(header or [], 1)]
    for name, count in Counter(name.lower() for name in names).items():
        if count > 1 and name in known_columns:
            raise InputError(f"{path} has {count} columns named `{name}`. Rename all but one.")
    with files.reading(path), files.open_text(path) as stream:
        # An open quote swallows the rest of the file, and this last line with it.
        reader = _reader(itertools.chain(stream, ["\n", "\0"]), separator)
        try:
            for row in itertools.islice(_filled(reader), skipped, None):
                if row == ["\0"]:
                    return
                if row[-1].endswith("\n\0"):
                    raise InputError(
                        f"{path} ends inside a quoted cell: a closing quote is missing."
                    )
                names = names or [str(number) for number in range(1, len(row) + 1)]
                if any(cell.strip() for cell in row[len(names) :]):
                    yield Dropped("more cells than columns")
                elif row == header:
                    yield Dropped("repeated header")
                else:
                    yield dict(itertools.zip_longest(names, row[: len(names)], fillvalue=""))
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}.") from None
