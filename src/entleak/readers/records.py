"""What every reader of labelled text is told, and what it yields."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from helpers.errors import InputError
from helpers.settings.config import Quotes, TaskName

_HELD_OUT = "test testing val valid validation dev eval evaluation holdout"
# A model is trained on `train` alone, so every other split is held out.
SPLITS = {"train": "train", "training": "train"} | dict.fromkeys(_HELD_OUT.split(), "test")


@dataclass(frozen=True)
class Reading:
    """The user's flags. What they leave empty is worked out, and said in a note."""

    text: str | None = None
    label: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    quotes: Quotes | None = None
    # Only `inspect` may repeat the names of columns, sheets and files.
    revealing: bool = False
    person: str | None = None
    task: TaskName = "classification"


def reading_from(
    encoding: str | None = None, separator: str | None = None, **flags: Any
) -> Reading:
    try:
        b"a".decode(encoding or "ascii", "replace")
    except LookupError:
        raise InputError(f"There is no text encoding `{encoding}`.") from None
    if separator:
        separator = "\t" if separator.lower() in ("tab", "\\t") else separator
        if not re.fullmatch(r'[^"\\\r\n]', separator):
            raise InputError("--separator is one character, or `tab`.")
    return Reading(encoding=encoding, separator=separator, **flags)


class Record(NamedTuple):
    text: str
    label: str
    split: str | None = None
    person: str = ""
    # Counted from 1 below the header, with the rows that were dropped.
    file_row: int = 0
    # As JSON, a text's several labels or its words' tags. `label` then only sorts like with like.
    truth: str = ""


# Reasons for dropping a row that leave no name unread.
HOLD_NO_TEXT = ("empty text", "repeated header", "document mark", "hidden test label")


class Item(str):
    """A value that stood in a list, and so is not itself a list that was written out."""


Fields = dict[str, list[str]]


class Dropped(NamedTuple):
    reason: str


Rows = Iterator[Record | Dropped]
TableRows = Iterator[dict[str, Any] | Dropped]
# Reads from the start. If it is given columns, it may leave out the others.
Table = Callable[[Collection[str] | None], TableRows]
# Decides the cleaning rules. A raw mail's label is its folder, which may be no class of ours.
Kind = Literal["mail", "blog", "table"]


@dataclass
class Corpus:
    form: str
    kind: Kind
    rows: Rows
    notes: list[str] = field(default_factory=list)
