"""Add rows to a copy of a table, in the table's own form."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from entleak.readers import columns, delimited, tables
from entleak.readers.records import Reading
from helpers.sources import files

Added = Sequence[tuple[str, str]]


def _after(path: Path, encoding: str, ending: str, added: str) -> bytes:
    own = path.read_bytes().decode(encoding)
    return (own + ending * (own[-1] not in "\r\n") + added).encode(encoding)


def _csv(path: Path, keys: list[str], rows: list[dict], reading: Reading) -> bytes:
    encoding = reading.encoding or files.file_encoding(path)
    start = files.decode(files.head(path, 1 << 20), encoding).lstrip()
    ending, lines = "\r\n" if "\r\n" in start else "\n", io.StringIO()
    separator = reading.separator or delimited.separator_of(start, reading)
    quotes = delimited.quotes_of(path, encoding, separator, reading.quotes)
    rule = delimited.QUOTES[quotes] | ({"quotechar": None} if quotes == "none" else {})
    csv.DictWriter(lines, keys, delimiter=separator, lineterminator=ending, **rule).writerows(rows)
    return _after(path, encoding, ending, lines.getvalue())


def _parquet(path: Path, rows: list[dict]) -> bytes:
    import pyarrow
    import pyarrow.parquet

    own, written = pyarrow.parquet.read_table(path), io.BytesIO()
    # The added rows leave the other columns empty.
    schema = pyarrow.schema([one.with_nullable(True) for one in own.schema], own.schema.metadata)
    features = tables.features_in(own.schema)
    if features:  # Classes are stored by their numbers.
        rows = [{k: features.encode_column([v], k)[0] for k, v in row.items()} for row in rows]
    both = [own.cast(schema), pyarrow.Table.from_pylist(rows, schema)]
    pyarrow.parquet.write_table(pyarrow.concat_tables(both), written)
    return written.getvalue()


def _as_written(path: Path, reading: Reading) -> Iterator[Any]:
    """Our own reader makes numbers text."""
    return map(json.loads, filter(str.strip, files.lines(path, reading.encoding)))


def appended(path: Path, form: str, reading: Reading, added: Added) -> bytes | None:
    """None unless it is one unpacked table with a plain column each for the text and the label."""
    is_plain = path.is_file() and path.suffix.lower() == files.suffix(path)
    if not is_plain or form not in ("CSV", "JSON Lines", "Parquet"):
        return None
    table = tables.read_table(path, reading, [])[1][""]
    if not (found := columns.plain_keys(table, str(path), reading)):
        return None
    keys, text, label = found
    own = _as_written(path, reading) if form == "JSON Lines" else table(None)
    cells = {
        columns.as_label(cell): cell
        for row in own
        if isinstance(row, dict)
        for key, cell in row.items()
        if columns.folded(key) == columns.folded(label)
    }
    rows = [{text: sentence, label: cells[name]} for sentence, name in added]
    if form == "JSON Lines":
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        return _after(path, reading.encoding or files.file_encoding(path), "\n", lines)
    return _csv(path, keys, rows, reading) if form == "CSV" else _parquet(path, rows)
