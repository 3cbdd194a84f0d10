"""A table's cells as a row, for the tasks that have no single class."""

import ast
import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from entleak.readers import tags
from entleak.readers.records import Dropped, Fields, Item, Record, Rows

_YES, _NO = {"1", "1.0", "true", "yes", "x"}, {"", "0", "0.0", "false", "no"}
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_NUMPY = re.compile(r"\bnp\.\w+\(|^array\(|, dtype=[^()]*\)$")
_OFFSET_PARTS = [("start", "start_offset"), ("end", "end_offset"), ("label", "labels", "type")]


def _unquoted(item: str) -> str:
    try:
        return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    except (ValueError, SyntaxError):
        return item[1:-1]


def items(values: list[str], between: str) -> list[str]:
    """A list, or a cell that holds one: as Python or numpy prints it, or parted by `between`."""
    if len(values) != 1 or isinstance(values[0], Item):
        return values
    if not re.fullmatch(r"(?s)(array\()?[\[({].*[\])}]", cell := values[0].strip()):
        return list(filter(None, map(str.strip, re.split(between, cell))))
    is_spaced = re.search(_QUOTED, cell) or not re.search(
        r"[^\W\d]", re.sub("True|False", "", cell)
    )
    bare = r"[^\s,\[\](){}]+" if is_spaced else r"[^,\[\](){}]+"
    found = re.findall(f"{_QUOTED}|{bare}", _NUMPY.sub("(", cell))
    return [_unquoted(one) if re.fullmatch(_QUOTED, one) else one.strip() for one in found]


def unlabelled(text: str) -> Record:
    return Record(text, "text")


def listing(text: str, labels: Iterable[str]) -> Record:
    own = sorted({unicodedata.normalize("NFC", label.strip()) for label in labels} - {""})
    kind = ["no label", "one label", "several labels"][min(2, len(own))]
    return Record(text, kind, truth=json.dumps(own))


def are_marks(cells: Iterable[list[str]]) -> bool:
    """Whether every list has a yes or a no for each class. One list alone cannot tell."""
    lists = [items(cell, "[,;|]") for cell in cells if cell]
    is_even = len(set(map(len, lists))) == 1 and len(lists[0]) > 1
    return is_even and {mark.lower() for one in lists for mark in one} <= (_YES | _NO) - {"x"}


def with_labels(text: str, cells: Fields, has_marks: bool) -> Record | Dropped:
    """From one column that lists the labels or the marks, or from a column of marks for each."""
    marks = {name: "".join(values) for name, values in cells.items()}
    if len(cells) == 1:
        listed = items(next(iter(cells.values())), "[,;|]")
        if not has_marks:
            return listing(text, listed)
        marks = {str(place): mark for place, mark in enumerate(listed)}
    marks = {name: mark.strip().lower() for name, mark in marks.items()}
    if not set(marks.values()) <= _YES | _NO:
        return Dropped("a label cell is neither 0 nor 1")
    return listing(text, (name for name, mark in marks.items() if mark in _YES))


def offset_columns(names: Sequence[str], top: str) -> list[str]:
    """Those of a span's start, end and type, if the column `top` holds such objects."""
    below = [name for name in names if name.startswith(f"{top}.")]
    found = ([n for n in below if n.rpartition(".")[2] in part][:1] for part in _OFFSET_PARTS)
    return columns if len(columns := sum(found, list[str]())) == 3 else []


def _spans(cells: Fields) -> list[tags.Span] | None:
    """None unless the cells hold a start, an end and a type for each of their items."""
    flat = [one for span in zip(*cells.values(), strict=False) for one in span]
    flat = items(flat, r"\s+") if len(cells) == 1 else flat
    starts, ends = ([one.removesuffix(".0") for one in flat[at::3]] for at in (0, 1))
    spans = list(zip(starts, ends, flat[2::3], strict=False))
    fits = all(a.isdecimal() and b.isdecimal() and not kind.isdecimal() for a, b, kind in spans)
    return [(int(a), int(b), kind) for a, b, kind in spans] if fits and len(flat) % 3 == 0 else None


def are_offsets(sample: list[Fields]) -> bool:
    found = list(map(_spans, sample))
    return any(found) and None not in found


def with_tags(words: list[str], cells: Fields, has_offsets: bool) -> Record | Dropped:
    if not has_offsets:
        given = [tag for cell in cells.values() for tag in cell]
        return tags.with_tags(items(words, r"\s+"), items(given, r"\s+"))
    spans = _spans(cells)
    return Dropped("not a span") if spans is None else tags.with_offsets(" ".join(words), spans)


def in_sentences(rows: Iterator[Fields | Dropped], sentence: str, word: str, tag: str) -> Rows:
    """From a table with a word a row. An empty cell of `sentence` goes on with the one above."""
    current: list[str] = []

    def number(row: Fields | Dropped) -> list[str]:
        nonlocal current
        return (current := current if isinstance(row, Dropped) else row.get(sentence) or current)

    for _, group in itertools.groupby(rows, number):
        every = list(group)
        whole = [row for row in every if not isinstance(row, Dropped)]
        words, own = ([" ".join(row.get(name, [])) for row in whole] for name in (word, tag))
        is_whole = len(whole) == len(every) and all(own)
        yield tags.with_tags(words, own) if is_whole else Dropped("not one tag a word")


def label_names(truths: Iterable[str]) -> list[str]:
    return sorted({label for truth in truths if truth for label in json.loads(truth)})
