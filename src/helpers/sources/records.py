"""What every reader of labelled text yields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

SPLITS = ("train", "test")


class Record(NamedTuple):
    text: str
    label: str
    split: str | None = None


class Dropped(NamedTuple):
    reason: str


Rows = Iterator[Record | Dropped]
# Decides the cleaning rules. A raw mail's label is its folder, which may be no class of ours.
Kind = Literal["mail", "blog", "table"]


@dataclass
class Corpus:
    form: str
    kind: Kind
    rows: Rows
    notes: list[str] = field(default_factory=list)
