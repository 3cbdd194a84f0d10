"""Rows for the tasks that have no single class: several labels, a tag for each word, or none."""

import ast
import itertools
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from helpers.errors import InputError
from helpers.sources import files, limits
from helpers.sources.records import Corpus, Dropped, Reading, Record, Rows

WORD_NAMES = ["tokens", "words"]
TAG_NAMES = ["ner_tags", "tags", "labels", "ner"]
_CONLL = (".conll", ".conll03", ".iob", ".iob2", ".bio")
_YES, _NO = {"1", "1.0", "true", "yes", "x"}, {"", "0", "0.0", "false", "no"}


def _as_list(values: list[str]) -> list[str] | None:
    """A CSV file holds a list as Python printed it."""
    if len(values) == 1 and values[0].startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return list(map(str, ast.literal_eval(values[0])))
    return None


def unlabelled(text: str) -> Record:
    return Record(text, "text")


def with_labels(text: str, cells: dict[str, list[str]]) -> Record | Dropped:
    """From one column that lists the labels, or from a column of 0 and 1 for each."""
    if len(cells) > 1:
        marks = {name: "".join(values).strip().lower() for name, values in cells.items()}
        if not set(marks.values()) <= _YES | _NO:
            return Dropped("a label cell is neither 0 nor 1")
        labels = [name for name, mark in marks.items() if mark in _YES]
    else:
        [values] = cells.values()
        if (listed := _as_list(values)) is None:
            listed = re.split(r"[,;|]", values[0]) if len(values) == 1 else values
        labels = [label.strip() for label in listed if label.strip()]
        if len(labels) > 2 and set(labels) <= {"0", "1", "0.0", "1.0"}:  # One mark an output.
            labels = [str(place) for place, mark in enumerate(labels) if mark in _YES]
    kind = ["no label", "one label", "several labels"][min(2, len(set(labels)))]
    return Record(text, kind, truth=json.dumps(sorted(set(labels))))


def with_tags(words: list[str], tags: list[str]) -> Record | Dropped:
    words, tags = (
        _as_list(one) or (one[0].split() if len(one) == 1 else one) for one in (words, tags)
    )
    if len(words) != len(tags):
        return Dropped("not one tag a word")
    tagged = [(part, tag) for word, tag in zip(words, tags, strict=True) for part in word.split()]
    tags = [tag for _, tag in tagged]
    kind = "tagged" if set(tags) - {"O", "0"} else "untagged"
    return Record(" ".join(word for word, _ in tagged), kind, truth=json.dumps(tags))


def tagged_spans(text: str, truth: str) -> list[tuple[int, int]]:
    """Where each run of tagged words starts and ends. A `B-` tag begins a new one."""
    spans: list[tuple[int, int]] = []
    for word, tag in zip(re.finditer(r"\S+", text), json.loads(truth), strict=True):
        if tag not in ("O", "0"):
            goes_on = spans and spans[-1][1] == word.start() - 1 and not tag.startswith("B-")
            spans.append((spans.pop()[0] if goes_on else word.start(), word.end()))
    return spans


def label_names(truths: Iterable[str]) -> list[str]:
    return sorted({label for truth in truths if truth for label in json.loads(truth)})


def _sentence(lines: Sequence[list[str]]) -> Record | Dropped:
    if lines[0][0] == "-DOCSTART-":
        return Dropped("document mark")
    if any(len(cells) < 2 for cells in lines):
        return Dropped("not one tag a word")
    return with_tags([cells[0] for cells in lines], [cells[-1] for cells in lines])


def _conll(lines: Iterable[str]) -> Rows:
    rows = (line.split() for line in lines if not re.match(r"# \w+ ?= ", line))
    return (_sentence(list(group)) for filled, group in itertools.groupby(rows, bool) if filled)


def open_lines(path: Path, reading: Reading) -> Corpus | None:
    """A CoNLL file for a tagger, or a text file for a language model. None for any other."""
    suffix = files.suffix(path)
    if suffix in _CONLL and reading.task != "tagging":
        raise InputError(f"{path} is a CoNLL file. It is for a token classifier: --task tagging.")
    suffixes = {"tagging": (*_CONLL, ".txt", ".train", ".testa", ".testb"), "masked_lm": (".txt",)}
    if suffix not in suffixes.get(reading.task, ()):
        return None
    if path.stat().st_size > limits.TABLE_BYTES:
        raise limits.too_large(path, "a text file", limits.TABLE_BYTES)
    encoding = reading.encoding or files.file_encoding(path, must_be_clear=True)
    lines = files.lines(path, encoding)
    if reading.task == "tagging":
        return Corpus(
            "CoNLL", "table", _conll(lines), ["the first column's words, the last's tags"]
        )
    return Corpus("text, a row a line", "table", map(unlabelled, filter(str.strip, lines)))
