"""Find the text and the label among a table's columns."""

import itertools
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from helpers.errors import InputError
from helpers.sources import enron
from helpers.sources.records import Corpus, Dropped, Kind, Record, Rows
from helpers.sources.tables import TableRows

TEXT_NAMES = ["text", "cleaned_text", "body", "content", "message", "description", "sentence"]
LABEL_NAMES = ["label", "labels", "class", "category", "topic", "target"]
_KAGGLE_ENRON = {"file", "message"}
_BLOGS = {"gender", "age", "topic", "sign", "text"}


def known_names(*given: str | None) -> set[str]:
    asked = {name.strip().lower() for name in given if name}
    return {*TEXT_NAMES, *LABEL_NAMES, *_KAGGLE_ENRON, *asked}


def _cell(value: Any) -> str:
    return "" if value is None or value != value else str(value)


def _folded(row: dict[str, Any]) -> dict[str, Any]:
    return {name.strip().lower(): value for name, value in row.items()}


def _choose(
    role: str, asked: str | None, sample: Sequence[dict], other: str | None, origin: str
) -> str:
    names = [
        name for name in dict.fromkeys(name for row in sample for name in row) if name != other
    ]
    if asked:
        if asked.strip().lower() not in names:
            raise InputError(f"{origin} has no column `{asked}`. It has: {', '.join(names)}.")
        return asked.strip().lower()
    for name in TEXT_NAMES if role == "text" else LABEL_NAMES:
        if name in names:
            return name
    cells = {name: [_cell(row.get(name)) for row in sample] for name in names}
    if role == "text":
        sizes = {name: sum(map(len, column)) for name, column in cells.items()}
        likely = [name for name in names if sizes[name] > max(sizes.values()) / 2]
    else:
        likely = [name for name in names if 1 < len(set(cells[name])) <= len(sample) / 4]
        likely = names if len(names) == 1 else likely
    if len(likely) != 1:
        raise InputError(
            f"{origin}: cannot tell which column is the {role} (candidates: "
            f"{', '.join(likely or names) or 'none'}). Name it with --{role}, "
            f"or in the dataset's `{role}` setting."
        )
    return likely[0]


def labelled(
    form: str, table: TableRows, origin: str, text: str | None, label: str | None
) -> Corpus:
    """A table's rows as records. The Kaggle mail and the blogs are known by their columns."""
    rows = (row if isinstance(row, Dropped) else _folded(row) for row in table)
    first = list(itertools.islice(rows, 1000))
    sample = [row for row in first if not isinstance(row, Dropped)]
    if not sample:
        cause = f" ({first[0].reason})" if first and isinstance(first[0], Dropped) else ""
        raise InputError(f"{origin} has no rows that can be read{cause}.")
    every = itertools.chain(first, rows)

    if set(sample[0]) == _KAGGLE_ENRON and not label:
        mails = (
            row
            if isinstance(row, Dropped)
            else enron.parse_mail(_cell(row["message"]), PurePosixPath(_cell(row["file"])))
            for row in every
        )
        return Corpus(f"Enron mail, {form}", "mail", mails)

    kind: Kind = "blog" if set(sample[0]) >= _BLOGS else "table"
    text_column = _choose("text", text, sample, label and label.lower(), origin)
    label_column = _choose("label", label, sample, text_column, origin)
    records: Rows = (
        row
        if isinstance(row, Dropped)
        else Record(_cell(row.get(text_column)), _cell(row.get(label_column)).strip())
        for row in every
    )
    note = f"text from column `{text_column}`, label from column `{label_column}`"
    return Corpus(f"blog posts, {form}" if kind == "blog" else form, kind, records, [note])
