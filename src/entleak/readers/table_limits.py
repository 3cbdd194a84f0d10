"""The largest tables that the readers take. docs/data.md lists them."""

from collections.abc import Iterator
from typing import TypeVar

from helpers.errors import InputError
from helpers.sources import limits

TABLE_BYTES = 8192 * limits.MIB
ROWS, COLUMNS = 10_000_000, 20_000
_SAMPLE_CHARACTERS = 16 * limits.MIB
Row = TypeVar("Row")


def check_rows(origin: object, rows: int) -> None:
    if rows > ROWS:
        raise InputError(f"{origin} has more than {ROWS:,} rows, which is the limit. Use a sample.")


def check_columns(origin: object, columns: int) -> None:
    if columns > COLUMNS:
        raise InputError(f"{origin} has more than {COLUMNS:,} columns, which is the limit.")


def check_cell(origin: object, cell: str) -> None:
    if len(cell) > limits.ITEM_BYTES:
        raise limits.too_large(origin, "a cell", limits.ITEM_BYTES)


def sampled(rows: Iterator[Row], most: int) -> Iterator[Row]:
    """The first rows. Fewer of them if they are large, but enough to look past a title."""
    size = 0
    for count, row in enumerate(rows, 1):
        yield row
        size += len(str(row))
        if count == most or (count > 20 and size > _SAMPLE_CHARACTERS):
            return
