"""The long-form table of results: one row a number."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from helpers.errors import InputError

FORMAT = 1
COLUMNS = {
    "dataset": "string",
    "setup": "string",
    "seed": "Int64",
    "measure": "string",
    "prompt": "string",
    "matching": "string",
    "entity_set": "string",
    "entity_type": "string",
    "group": "string",
    "hits": "Int64",
    "total": "Int64",
    "value": "float64",
    "low": "float64",
    "high": "float64",
}
Row = dict[str, Any]


def table(rows: Iterable[Row], **shared: Any) -> pd.DataFrame:
    """Rows in the standard columns. `shared` goes into every row."""
    frame = pd.DataFrame([shared | row for row in rows])
    unknown = set(frame.columns) - set(COLUMNS)
    if unknown:
        raise ValueError(f"not columns of the results: {sorted(unknown)}")
    return frame.reindex(columns=list(COLUMNS)).astype(COLUMNS)


def joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([table([]), *tables], ignore_index=True)


def numbers(measure: str, by_group: Any, **shared: Any) -> list[Row]:
    """A row for each item of a mapping or series from group to number."""
    return [
        {"measure": measure, "group": str(group), "value": float(value), **shared}
        for group, value in by_group.items()
    ]


def select(results: pd.DataFrame, measure: str, **equal: Any) -> pd.DataFrame:
    """The rows of one measure with the given values. None asks for an empty cell."""
    keep = np.ones(len(results), bool)
    for column, value in {"measure": measure, **equal}.items():
        cells = results[column]
        is_equal = cells.isna() if value is None else cells == value
        keep &= is_equal.to_numpy(bool, na_value=False)
    return results[keep]


def as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a cell as a formula. `read_csv` undoes this."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r", "'"))
    return "'" + cell if risky else cell


def write_csv(results: pd.DataFrame, path: Path) -> None:
    stamped = joined([table([{"measure": "format", "value": FORMAT}]), results[list(COLUMNS)]])
    for column in stamped.select_dtypes("string"):
        stamped[column] = stamped[column].map(as_text)
    stamped.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    try:
        frame = pd.read_csv(path, dtype=COLUMNS, keep_default_na=False, na_values=[""])
    except (ValueError, TypeError):
        raise InputError(f"{path} is not a results.csv as entleak writes it.") from None
    missing = [column for column in COLUMNS if column not in frame]
    if missing:
        raise InputError(f"{path} lacks these columns: {', '.join(missing)}.")
    if (select(frame, "format").value > FORMAT).any():
        raise InputError(f"{path} was written by a newer entleak. Upgrade to read it.")
    for column in frame.select_dtypes("string"):
        frame[column] = frame[column].str.removeprefix("'")
    return frame[frame.measure.ne("format").fillna(False)].reset_index(drop=True)


def first_seed(results: pd.DataFrame) -> pd.DataFrame:
    """Without the rows of any later seed."""
    return results[results.seed.isna() | results.seed.isin(results.seed.dropna().head(1))]
