"""Stream the rows of CSV, TSV, Excel, JSON, JSON Lines and Parquet files as dictionaries."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.sources import files, grids, limits, workbooks
from helpers.sources.grids import Cells, TableRows
from helpers.sources.records import Dropped

_SEPARATORS = ",\t;|"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"

csv.field_size_limit(limits.ITEM_BYTES)


def read_table(
    path: Path, known_columns: set[str], notes: list[str], encoding: str | None
) -> tuple[str, TableRows]:
    """The file's form, and its rows. `known_columns` help to tell a header from a title."""
    if path.stat().st_size > limits.TABLE_BYTES:
        raise limits.too_large(path, "a table", limits.TABLE_BYTES)
    # Reading this far finds a compression bomb now, and not millions of rows later.
    start = files.head(path, limits.ITEM_BYTES + 1)[: limits.MIB]
    if start.startswith(b"PAR1"):
        return "Parquet", _parquet(path)
    if workbooks.is_workbook(path):
        return "Excel", workbooks.read_workbook(path, known_columns, notes)
    if start.startswith(_OLD_OFFICE):
        raise InputError(f"{path} is an old or password-protected Office file. Save it as .xlsx.")
    if (encoding := encoding or files.file_encoding(path)) != "utf_8":
        notes.append(f"read as {encoding}")
    text = files.decode(start, encoding).lstrip()
    if not text:
        raise InputError(f"{path} is empty.")
    if text[:4096].count("\0") > 8 or start.startswith((b"PK\x03\x04", b"%PDF")):
        raise InputError(f"{path} is not in a form that entleak reads. Save it as CSV.")
    named_lines = files.suffix(path) in (".jsonl", ".ndjson") and not re.match(r"\[\s*\{", text)
    if named_lines or re.match(r"\{.*\}\s*[\r\n]\s*\{", text):
        return "JSON Lines", _json_lines(path, encoding)
    if files.suffix(path) == ".json" or re.match(r"\[\s*[\[{\]]|\{", text):
        return "JSON", _json(path, encoding, known_columns)
    cells = _delimited(path, encoding, _separator(text, known_columns))
    return "CSV", grids.named_rows(cells, known_columns, path)


def _parquet(path: Path) -> TableRows:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
        limits.check_rows(path, file.metadata.num_rows)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.check_unpacked(path, sum(g.total_byte_size for g in groups), path.stat().st_size)
        for batch in file.iter_batches(64):
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError):
        raise InputError(f"{path} is damaged or cut off.") from None


def _loads(text: str) -> Any:
    # Numbers stay as written: a label 1.10 is not 1.1.
    return json.loads(
        text, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
    )


def _listed(content: Any) -> list[Any]:
    """The rows of a list, of a list under some key, or of the other forms that pandas writes."""
    if not isinstance(content, dict):
        return content if isinstance(content, list) else [content]
    values = list(content.values())
    if isinstance(content.get("columns"), list) and isinstance(content.get("data"), list):
        return [content["columns"], *content["data"]]
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(tables) == 1:
        return tables[0]
    if values and all(isinstance(value, list) for value in values):
        return [list(content), *map(list, itertools.zip_longest(*values))]
    if values and all(isinstance(value, dict) for value in values):
        if not all(key.isdecimal() for key in values[0]):
            return values
        return [{name: column.get(key) for name, column in content.items()} for key in values[0]]
    return [content]


def _json(path: Path, encoding: str, known_columns: set[str]) -> TableRows:
    with files.reading(path), files.open_text(path, encoding) as stream:
        text = "" if path.stat().st_size > limits.JSON_BYTES else stream.read(limits.JSON_BYTES)
        if not text or stream.read(1):
            raise limits.too_large(path, "JSON, unlike JSON Lines,", limits.JSON_BYTES)
    try:
        rows = _listed(_loads(text))
    except RecursionError:
        raise InputError(f"{path} is nested too deeply: the limit is about 900 levels.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON.") from None
    if rows and all(isinstance(row, list) for row in rows):
        cells = (["" if cell is None else str(cell) for cell in row] for row in rows)
        yield from grids.named_rows(cells, known_columns, path)
    else:
        yield from (row if isinstance(row, dict) else Dropped("not a JSON object") for row in rows)


def _json_lines(path: Path, encoding: str) -> TableRows:
    for line in filter(str.strip, files.lines(path, encoding)):
        try:
            row = _loads(line.lstrip("\ufeff"))
        except (ValueError, RecursionError):
            row = None
        yield row if isinstance(row, dict) else Dropped("not a JSON object")


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(sample: str, known_columns: set[str]) -> str:
    def fit(separator: str) -> tuple:
        reader = grids.filled(_reader(io.StringIO(sample, newline=""), separator))
        rows = list(itertools.islice(reader, 200))
        header = grids.known_header(rows, known_columns)
        return header is not None, -(header or 0), grids.usual_width(rows)

    return max(_SEPARATORS, key=fit)


def _delimited(path: Path, encoding: str, separator: str) -> Iterator[Cells]:
    # An open quote swallows the rest of the file, and this last line with it.
    lines = itertools.chain(files.lines(path, encoding), ["\n", "\0"])
    reader = _reader(lines, separator)
    try:
        for row in reader:
            if row and row[-1].endswith("\n\0"):
                raise InputError(f"{path} ends inside a quoted cell: a closing quote is missing.")
            if row != ["\0"]:
                yield row
    except csv.Error:
        raise limits.too_large(
            path, f"a cell (line {reader.line_num})", limits.ITEM_BYTES
        ) from None
