"""Find the text and the label among a table's columns."""

import itertools
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from helpers.errors import InputError
from helpers.sources import enron, files
from helpers.sources.grids import TableRows
from helpers.sources.records import Corpus, Dropped, Kind, Record, Rows

TEXT_NAMES = ["text", "cleaned_text", "body", "content", "message", "description", "sentence"]
LABEL_NAMES = ["label", "labels", "class", "category", "topic", "target"]
_HINTS = {
    "text": {*TEXT_NAMES, "review", "comment", "note"},
    "label": {*LABEL_NAMES, "group", "team", "queue", "department", "intent", "sentiment"},
}
# Enough rows to see several labels in a file that is sorted by label.
_SAMPLE_ROWS = 50_000
_KAGGLE_ENRON = {"file", "message"}
_BLOGS = {"gender", "age", "topic", "sign", "text"}


def _parts(asked: str) -> list[str]:
    return [name.strip().lower() for name in asked.split("+")]


def known_names(*given: str | None) -> set[str]:
    asked = {name for one in given if one for name in [one.strip().lower(), *_parts(one)]}
    # A number names a column of a file without a header, where it may well be a cell too.
    return {*TEXT_NAMES, *LABEL_NAMES, *_KAGGLE_ENRON, *(n for n in asked if not n.isdecimal())}


def _cell(value: Any) -> str:
    if isinstance(value, bytes):
        return files.decode(value)
    return "" if value is None or value != value else str(value)


def _folded(row: dict[str, Any]) -> dict[str, Any]:
    return {name.strip().lower(): value for name, value in row.items()}


def _listing(names: Sequence[str]) -> str:
    """A first row that was taken for the header holds data, which no message may quote."""
    plain = (
        bool(re.fullmatch(r"[\w #()/.-]{1,30}", name)) and name.count(" ") < 4 for name in names
    )
    if len(names) > 30 or not all(plain):
        return f"{len(names)} columns, which can be named by their number, from 1"
    return ", ".join(names) or "none"


def _named(asked: str, names: list[str], origin: str) -> list[str]:
    """The columns that the user names, by header or by number. `a+b` joins two."""
    found = []
    for name in [asked.strip().lower()] if asked.strip().lower() in names else _parts(asked):
        numbered = names[int(name) - 1 : int(name)] if name.isdecimal() and int(name) else []
        if name not in names and not numbered:
            raise InputError(f"{origin} has no column `{name}`. It has: {_listing(names)}.")
        found.append(name if name in names else numbered[0])
    return found


def _likely(role: str, names: list[str], sample: Sequence[dict]) -> list[str]:
    cells = {name: [_cell(row.get(name)) for row in sample] for name in names}
    if role == "text":
        sizes = {name: sum(map(len, column)) for name, column in cells.items()}
        likely = [name for name in names if sizes[name] > max(sizes.values()) / 2]
    else:
        kinds = {name: len(set(column) - {""}) for name, column in cells.items()}
        few, some = (
            [n for n in names if 1 < kinds[n] <= share * len(sample)] for share in (0.25, 0.8)
        )
        likely = names if len(names) == 1 else few or some
    hinted = [name for name in likely if set(re.findall(r"[a-z]+", name)) & _HINTS[role]]
    return hinted if len(hinted) == 1 else likely


def _guess(role: str, names: list[str], sample: Sequence[dict], origin: str) -> str:
    for name in TEXT_NAMES if role == "text" else LABEL_NAMES:
        if name in names:
            return name
    likely = _likely(role, names, sample)
    if len(likely) != 1:
        raise InputError(
            f"{origin}: cannot tell which column is the {role} (candidates: "
            f"{_listing(likely or names)}). Name it with --{role}, "
            f"or in the dataset's `{role}` setting."
        )
    return likely[0]


def _choose(
    sample: Sequence[dict], origin: str, text: str | None, label: str | None
) -> tuple[list[str], list[str]]:
    names = list(dict.fromkeys(name for row in sample for name in row))
    texts, labels = (_named(asked, names, origin) if asked else [] for asked in (text, label))
    if set(texts) & set(labels):
        raise InputError(f"{origin}: one column cannot be both the text and the label.")
    texts = texts or [_guess("text", [n for n in names if n not in labels], sample, origin)]
    return texts, labels or [_guess("label", [n for n in names if n not in texts], sample, origin)]


def labelled(
    form: str, table: TableRows, origin: str, text: str | None, label: str | None
) -> Corpus:
    """A table's rows as records. The Kaggle mail and the blogs are known by their columns."""
    rows = (row if isinstance(row, Dropped) else _folded(row) for row in table)
    first = list(itertools.islice(rows, _SAMPLE_ROWS))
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
    texts, labels = _choose(sample, origin, text, label)

    def joined(row: dict[str, Any], names: list[str]) -> str:
        return " ".join(_cell(row.get(name)) for name in names)

    records: Rows = (
        row if isinstance(row, Dropped) else Record(joined(row, texts), joined(row, labels).strip())
        for row in every
    )
    notes = [
        f"{role} from column `{_listing(names).replace(', ', '+')}`" + " (guessed)" * (not asked)
        for role, names, asked in [("text", texts, text), ("label", labels, label)]
    ]
    return Corpus(f"blog posts, {form}" if kind == "blog" else form, kind, records, notes)
