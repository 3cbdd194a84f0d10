"""Rows for a tagger, with a tag for each word: from CoNLL files, or from a table's cells."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from entleak.readers.records import Corpus, Dropped, Reading, Record, Rows
from helpers.errors import InputError
from helpers.names.tagged import TAG
from helpers.sources import files

WORD_NAMES = ["tokens", "words", "token", "word"]
TAG_NAMES = ["ner_tags", "tags", "labels", "ner", "ner_tag", "tag", "spans", "entities", "label"]
SENTENCE_NAMES = ["sentenceid", "sentid", "sentenceidx", "sentence"]  # By their letters alone.
CONLL = (".conll", ".conll03", ".conllu", ".iob", ".iob2", ".bio")
Span = tuple[int, int, str]


def with_tags(words: Sequence[str], tags: Sequence[str]) -> Record | Dropped:
    if len(words) != len(tags):
        return Dropped("not one tag a word")
    parts: list[str] = []
    own: list[str] = []
    for word, tag in zip(words, tags, strict=True):
        split = word.split()
        parts += split
        if len(split) == 1:
            own.append(tag)
        elif split:  # A token with a space in it becomes several words, and stays one name.
            own.append(re.sub("^[SU]-", "B-", tag))
            own += [re.sub("^[BESLU]-", "I-", tag) for _ in split[1:]]
    kind = "tagged" if set(own) - {"O", "0"} else "untagged"
    return Record(" ".join(parts), kind, truth=json.dumps(own))


def with_offsets(text: str, spans: Sequence[Span]) -> Record | Dropped:
    """As annotation tools export them. A name that ends inside a word cuts that word in two."""
    if any(not 0 <= start < end <= len(text) for start, end, _ in spans):
        return Dropped("offsets outside the text")
    words: list[str] = []
    tags: list[str] = []
    place = 0
    for start, end, kind in sorted(spans):
        before = text[place:start].split()
        name = text[max(place, start) : end].split()
        words += before + name
        tags += ["O"] * len(before)
        tags += [f"I-{kind}" if position else f"B-{kind}" for position in range(len(name))]
        place = max(place, end)
    rest = text[place:].split()
    return with_tags(words + rest, tags + ["O"] * len(rest))


@dataclass(frozen=True)
class _Layout:
    """How a CoNLL file is laid out. `word` and `tag` are the places of those columns."""

    separator: str | None
    header: list[str]
    width: int
    word: int
    tag: int
    # Those near the start of the file.
    tags: set[str]


def _cells(line: str, separator: str | None) -> list[str]:
    return [cell.strip() for cell in line.strip().split(separator)]


def _separator(lines: list[str]) -> str | None:
    """A tab if at least half of the lines have one. None stands for any white space."""
    with_tabs = sum("\t" in line.strip() for line in lines)
    filled = sum(bool(line.strip()) and line[0] != "#" for line in lines)
    return "\t" if 2 * with_tabs >= filled else None


def _header(rows: list[list[str]]) -> list[str]:
    """The first row, if it names a column of words and a column of tags."""
    first = [cell.lower() for cell in rows[0]] if rows else []
    names_both = set(first) & {*WORD_NAMES, "text"} and set(first) & set(TAG_NAMES)
    return first if names_both else []


def _column(asked: str | None, header: list[str], width: int, flag: str) -> int | None:
    if asked and asked.lower() in header:
        return header.index(asked.lower())
    if asked and not (asked.isdecimal() and 0 < int(asked) <= width):
        raise InputError(f"In a CoNLL file, {flag} is a column's number, from 1 to {width}.")
    return int(asked) - 1 if asked else None


def _tag_column(rows: list[list[str]], width: int) -> int | None:
    """The last with tags such as `B-PER`. Without one, the last of all if it has the tag O."""
    for place in reversed(range(1, width)):
        if sum(bool(TAG.fullmatch(row[place])) for row in rows) >= 0.95 * len(rows):
            return place
    return width - 1 if any(row[-1] in ("O", "0") for row in rows) else None


def _word_column(rows: list[list[str]], tag: int) -> int:
    """Columns that only number the words or the sentences come first."""
    for place in range(tag):
        if not all(re.fullmatch(r"[\d.-]+", row[place]) for row in rows):
            return place
    return 0


def _detect(path: Path, encoding: str, reading: Reading) -> _Layout | None:
    """From the file's first lines. One that is not named as CoNLL must clearly look like it."""
    start = list(itertools.islice(files.lines(path, encoding), 20_000))
    separator = reading.separator or _separator(start)
    split = (_cells(line, separator) for line in start)
    filled = [row for row in split if any(row) and not row[0].startswith(("#", "-DOC"))]
    header = _header(filled)
    width = Counter(map(len, filled)).most_common(1)[0][0] if filled else 0
    body = filled[1:] if header else filled
    rows = [row for row in body if len(row) == width]
    tag = _tag_column(rows, width) if width > 1 and rows else None

    if files.suffix(path) not in CONLL:
        # A table with a space after each separator, or with a header and no gap between sentences.
        has_gaps = not all(map(str.strip, "".join(start).strip().splitlines()))
        is_table = all(row[0].endswith((",", ";")) for row in filled) or (header and not has_gaps)
        if is_table or tag is None or len(rows) < 0.7 * len(filled):
            return None

    if reading.label:
        tag = _column(reading.label, header, width, "--label")
    if tag is None:
        form = "without a column of tags"
        if width == 10:
            form = "CoNLL-U, which has no column for names"
        raise InputError(
            f"{path} is {form}. Give the column of its tags as --label, or save a word and a tag "
            "such as B-PER on each line."
        )
    word = _column(reading.text, header, width, "--text")
    if word is None:
        word = _word_column(rows, tag)
    return _Layout(separator, header, width, word, tag, {row[tag] for row in rows})


def _rows(path: Path, encoding: str, layout: _Layout) -> Iterator[list[str]]:
    for line in files.lines(path, encoding):
        row = _cells(line, layout.separator)
        is_header = row and [cell.lower() for cell in row] == layout.header
        # CoNLL-U spells out a contraction, and then gives its parts as well.
        is_contraction = row and layout.word > 0 and re.fullmatch(r"\d+-\d+", row[0])
        if not (is_header or is_contraction):
            yield row


def _sentences(rows: Iterator[list[str]], layout: _Layout) -> Rows:
    word, tag = layout.word, layout.tag

    def is_comment(row: list[str]) -> bool:
        is_token = len(row) == layout.width and (row[tag] in layout.tags or TAG.fullmatch(row[tag]))
        return row[0].startswith("#") and not is_token

    for _, group in itertools.groupby(rows, any):
        lines = [row for row in group if any(row) and not is_comment(row)]
        if lines and "-DOCSTART-" in lines[0][: word + 1]:
            yield Dropped("document mark")
            del lines[0]
        if any(len(row) != layout.width for row in lines):
            yield Dropped("not one tag a word")
        elif lines:
            yield with_tags([row[word] for row in lines], [row[tag] for row in lines])


def open_conll(path: Path, encoding: str, reading: Reading) -> Corpus | None:
    """A word on each line, and an empty line after each sentence. None for any other file."""
    layout = _detect(path, encoding, reading)
    if layout is None:
        return None
    note = f"words from column {layout.word + 1}, tags from {layout.tag + 1}"
    return Corpus("CoNLL", "table", _sentences(_rows(path, encoding, layout), layout), [note])
