"""Rows for a tagger, with a tag for each word: from CoNLL files, or from a table's cells."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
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
    parts, own = [], []
    for word, tag in zip(words, tags, strict=True):
        # A token with a space in it becomes several words, and stays one name.
        parts += (split := word.split())
        opening, inner = re.sub("^[SU]-", "B-", tag), re.sub("^[BESLU]-", "I-", tag)
        own += [tag] if len(split) == 1 else [opening, *[inner] * len(split)][: len(split)]
    kind = "tagged" if set(own) - {"O", "0"} else "untagged"
    return Record(" ".join(parts), kind, truth=json.dumps(own))


def with_offsets(text: str, spans: Sequence[Span]) -> Record | Dropped:
    """As annotation tools export them. A name that ends inside a word cuts that word in two."""
    if any(not 0 <= start < end <= len(text) for start, end, _ in spans):
        return Dropped("offsets outside the text")
    words, tags, place = [], [], 0
    for start, end, kind in sorted(spans):
        before, name = text[place:start].split(), text[max(place, start) : end].split()
        words += before + name
        tags += ["O"] * len(before) + [f"B-{kind}", *[f"I-{kind}"] * len(name)][: len(name)]
        place = max(place, end)
    rest = text[place:].split()
    return with_tags(words + rest, tags + ["O"] * len(rest))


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


def _sentences(rows: Iterable[list[str]], width: int, word: int, tag: int, tags: set[str]) -> Rows:
    def is_comment(row: list[str]) -> bool:
        is_token = len(row) == width and (row[tag] in tags or TAG.fullmatch(row[tag]))
        return row[0].startswith("#") and not is_token

    for _, group in itertools.groupby(rows, any):
        lines = [row for row in group if any(row) and not is_comment(row)]
        if lines and "-DOCSTART-" in lines[0][: word + 1]:
            yield Dropped("document mark")
            del lines[0]
        if any(len(row) != width for row in lines):
            yield Dropped("not one tag a word")
        elif lines:
            yield with_tags([row[word] for row in lines], [row[tag] for row in lines])


def open_conll(path: Path, encoding: str, reading: Reading) -> Corpus | None:
    """A word on each line, and an empty line after each sentence. None for any other file."""
    start, is_named = (
        list(itertools.islice(files.lines(path, encoding), 20_000)),
        files.suffix(path) in CONLL,
    )
    has_tabs = 2 * sum("\t" in line.strip() for line in start) >= sum(
        bool(line.strip()) and line[0] != "#" for line in start
    )
    separator = reading.separator or ("\t" if has_tabs else None)

    def cells(line: str) -> list[str]:
        return [cell.strip() for cell in line.strip().split(separator)]

    filled = [row for row in map(cells, start) if any(row) and not row[0].startswith(("#", "-DOC"))]
    if not is_named and all(row[0].endswith((",", ";")) for row in filled):
        return None  # A table with a space after each separator.
    header = [cell.lower() for cell in filled[0]] if filled else []
    header = header if {*header} & {*WORD_NAMES, "text"} and {*header} & {*TAG_NAMES} else []
    width = Counter(map(len, filled)).most_common(1)[0][0] if filled else 0
    rows = [row for row in filled[bool(header) :] if len(row) == width]
    has_gaps = not all(map(str.strip, "".join(start).strip().splitlines()))
    tag = _tag_column(rows, width) if width > 1 and rows else None
    if not is_named and (tag is None or len(rows) < 0.7 * len(filled) or (header and not has_gaps)):
        return None
    asked = _column(reading.label, header, width, "--label")
    if (tag := tag if asked is None else asked) is None:
        form = (
            "CoNLL-U, which has no column for names" if width == 10 else "without a column of tags"
        )
        raise InputError(
            f"{path} is {form}. Give the column of its tags as --label, or save a word and a tag "
            "such as B-PER on each line."
        )
    word = _column(reading.text, header, width, "--text")
    if word is None:  # Columns that only number the words or the sentences come first.
        numbering = (all(re.fullmatch(r"[\d.-]+", row[at]) for row in rows) for at in range(tag))
        word = next((at for at, is_numbering in enumerate(numbering) if not is_numbering), 0)
    every = (
        row
        for row in map(cells, files.lines(path, encoding))
        if [c.lower() for c in row] != header or not row
    )
    # CoNLL-U spells out a contraction, and then gives its parts as well.
    every = (row for row in every if not (word and row and re.fullmatch(r"\d+-\d+", row[0])))
    sentences = _sentences(every, width, word, tag, {row[tag] for row in rows})
    return Corpus(
        "CoNLL", "table", sentences, [f"words from column {word + 1}, tags from {tag + 1}"]
    )
