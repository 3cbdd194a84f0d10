"""Open CSV, TSV, Excel, JSON, JSON Lines and Parquet files as tables of dictionaries."""

import itertools
import json
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from entleak.readers import columns, delimited, grids, table_limits, workbooks
from entleak.readers.lines import stated_encoding
from entleak.readers.records import SPLITS, Dropped, Reading, Table, TableRows
from helpers.errors import InputError
from helpers.sources import files, hub_datasets, limits
from helpers.sources.hub_datasets import open_splits, rows_of

_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    rb"(?s)PK\x03\x04.{26}mimetype": "an OpenDocument file",
    rb"%PDF": "a PDF",
    rb"SQLite format 3": "an SQLite database",
    rb"\{\\rtf": "an RTF document",
}
_MARKUP = re.compile(r"(?i)<(\?xml|!doctype|html|head|meta|table)\b")


def refuse_other_forms(path: Path) -> None:
    start = files.head(path, 64)
    for pattern, form in _REFUSED.items():
        if re.match(pattern, start):
            raise InputError(f"{path} is {form}. Save its table as .xlsx or CSV.")


def read_table(path: Path, reading: Reading, notes: list[str]) -> tuple[str, dict[str, Table]]:
    """The file's form, and its table. Only a ready split in JSON has several, by their names."""
    if path.stat().st_size > table_limits.TABLE_BYTES:
        raise limits.too_large(path, "a table", table_limits.TABLE_BYTES)
    # Reading this far finds a compression bomb now, and not millions of rows later.
    start = files.head(path, limits.ITEM_BYTES + 1)[: limits.MIB]
    if start.startswith(b"PAR1"):
        return "Parquet", {"": partial(_parquet, path)}
    if workbooks.is_workbook(path):
        return "Excel", {"": partial(workbooks.read_workbook, path, reading, notes)}
    encoding, stated = stated_encoding(path, reading.encoding)
    notes += stated
    text, suffix = files.decode(start, encoding).lstrip(), files.suffix(path)
    if not text:
        raise InputError(f"{path} is empty.")
    if text[:4096].count("\0") > 8:
        raise InputError(f"{path} is not in a form that entleak reads. Save it as CSV.")
    is_delimited = suffix in (".csv", ".tsv") and text.split("\n")[0].strip()[-1:] != ">"
    if suffix in (".xml", ".html", ".htm") or (_MARKUP.match(text) and not is_delimited):
        raise InputError(f"{path} is XML or HTML. Save its table as .xlsx or CSV.")
    named_lines = suffix in (".jsonl", ".ndjson") and not re.match(r"\[\s*\{", text)
    if named_lines or re.match(r"\{[^\r\n]*\}[^\S\r\n]*[\r\n]\s*\{", text):
        lines = filter(str.strip, files.lines(path, encoding))
        table_limits.check_rows(
            path, sum(1 for _ in itertools.islice(lines, table_limits.ROWS + 1))
        )
        return "JSON Lines", {"": lambda _: _json_lines(path, encoding)}
    if suffix == ".json" or re.match(r"\[\s*[\[{\]]|\{", text):
        parts = _parts(_json(path, encoding), notes)
        return "JSON", {k: partial(_json_rows, v, reading, path, notes) for k, v in parts.items()}
    return "CSV", {"": delimited.table(path, text, encoding, reading, notes)}


def _parquet(path: Path, wanted: Collection[str] | None) -> TableRows:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
        table_limits.check_rows(path, file.metadata.num_rows)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.check_unpacked(path, sum(g.total_byte_size for g in groups), path.stat().st_size)
        features = features_in(file.schema_arrow)
        for batch in file.iter_batches(64, columns=wanted):
            yield from (hub_datasets.with_class_names(row, features) for row in batch.to_pylist())
    except (pyarrow.ArrowException, OSError, ValueError, LookupError):
        raise InputError(f"{path} is damaged or cut off.") from None


def _loads(text: str) -> Any:
    # Numbers stay as written: a label 1.10 is not 1.1.
    return json.loads(
        text, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
    )


def _json(path: Path, encoding: str) -> Any:
    with files.reading(path), files.open_bytes(path) as content:
        # Packed, its size shows only on reading. Counting it keeps nothing in memory.
        blocks = iter(lambda: len(content.read(limits.MIB)), 0)
        if any(size > limits.JSON_BYTES for size in itertools.accumulate(blocks)):
            raise limits.too_large(path, "JSON, unlike JSON Lines,", limits.JSON_BYTES)
    try:
        with files.reading(path), files.open_text(path, encoding) as stream:
            return _loads(stream.read())
    except RecursionError:
        raise InputError(f"{path} is nested too deeply: the limit is about 900 levels.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON.") from None


def _row_count(value: Any) -> int:
    if isinstance(value, dict):
        return max(map(_row_count, value.values()), default=0)
    return len(value) if isinstance(value, list) else 0


def _other_lists(content: dict[str, Any], read: Collection[str]) -> list[Dropped]:
    count = sum(_row_count(value) for key, value in content.items() if key not in read)
    return [Dropped("in another list")] * count


def _parts(content: Any, notes: list[str]) -> dict[str, list[Any]]:
    """The rows of a list, of lists under keys, or of the other forms that pandas writes."""
    if not isinstance(content, dict):
        return {"": content if isinstance(content, list) else [content]}
    values = list(content.values())
    if isinstance(content.get("columns"), list) and isinstance(content.get("data"), list):
        names = columns.distinct(list(map(str, content["columns"])))
        rows = content["data"]
        return {"": [isinstance(r, list) and dict(zip(names, r, strict=False)) for r in rows]}
    splits = {
        k: v for k, v in content.items() if k.lower() in SPLITS and isinstance(v, list | dict)
    }
    if len({SPLITS[name.lower()] for name in splits}) == 2:
        parts = {name: sum(_parts(part, notes).values(), []) for name, part in splits.items()}
        parts[next(iter(parts))] += _other_lists(content, splits)
        return parts
    lists = {k: v for k, v in content.items() if isinstance(v, list) and v and type(v[0]) is dict}
    if lists:
        longest = max(lists, key=lambda key: len(str(lists[key][:1000])))
        if len(lists) > 1:
            notes.append("from the list with the most text")
        # Under `schema`, pandas lists the columns.
        return {"": lists[longest] + _other_lists(content, [longest, "schema"])}
    if values and all(isinstance(value, list) for value in values):
        return {
            "": [dict(zip(content, row, strict=True)) for row in itertools.zip_longest(*values)]
        }
    if values and all(isinstance(value, dict) for value in values):
        if not all(key.isdecimal() for key in values[0]):
            return _parts(values[0], notes) if len(values) == 1 else {"": values}
        keys = dict.fromkeys(key for column in values for key in column)
        return {"": [{name: column.get(key) for name, column in content.items()} for key in keys]}
    return {"": [content]}


def _as_row(value: Any) -> dict[str, Any] | Dropped:
    return value if isinstance(value, dict | Dropped) else Dropped("not a JSON object")


def _json_rows(
    rows: list[Any], reading: Reading, path: Path, notes: list[str], wanted: Collection[str] | None
) -> TableRows:
    table_limits.check_rows(path, len(rows))
    dropped = [row for row in rows if isinstance(row, Dropped)]
    lists = [row for row in rows if isinstance(row, list)]
    if lists and len(lists) + len(dropped) == len(rows):
        cells = (["" if cell is None else str(cell) for cell in row] for row in lists)
        return itertools.chain(grids.named_rows(cells, wanted, reading, path, notes), dropped)
    return map(_as_row, rows)


def _json_lines(path: Path, encoding: str) -> TableRows:
    for line in filter(str.strip, files.lines(path, encoding)):
        try:
            yield _as_row(_loads(line.lstrip("\ufeff")))
        except (ValueError, RecursionError):
            yield _as_row(None)


def features_in(schema: Any) -> Any:
    """A Parquet file that `datasets` wrote keeps the names of its classes in its schema."""
    if b"ClassLabel" not in (schema.metadata or {}).get(b"huggingface", b""):
        return {}
    import datasets

    return datasets.Features.from_arrow_schema(schema)


def hub_tables(location: str) -> dict[str, Table]:
    return {k: partial(rows_of, split, location) for k, split in open_splits(location).items()}
