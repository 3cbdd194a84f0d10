"""Text files that are no table: CoNLL, fastText's labelled lines, and plain lines."""

import re
from pathlib import Path

from entleak.readers import annotations, table_limits, tags
from entleak.readers.records import Corpus, Dropped, Reading, Record
from helpers.errors import InputError
from helpers.sources import files, limits
from helpers.sources.files import file_encoding

_PREFIXED = re.compile(r"(?<!\S)__label__(\S+)")
_TABLE = re.compile(r'PAR1|(\[\s*)?\{\s*"')  # Parquet or JSON, whatever the file is called.


def _prefixed(line: str, task: str) -> Record | Dropped:
    labels, text = _PREFIXED.findall(line), _PREFIXED.sub("", line)
    if task == "multi_label":
        return annotations.listing(text, labels)
    return Dropped("several labels") if len(set(labels)) > 1 else Record(text, "".join(labels[:1]))


def open_lines(path: Path, reading: Reading) -> Corpus | None:
    """None for any other file."""
    suffix, start = files.suffix(path), files.decode(files.head(path)).lstrip()
    if suffix in tags.CONLL and reading.task != "tagging":
        raise InputError(f"{path} is a CoNLL file. It is for a token classifier: --task tagging.")
    is_prefixed = start.startswith("__label__") and reading.task in (
        "classification",
        "multi_label",
    )
    is_plain = (suffix, reading.task) == (".txt", "masked_lm")
    may_be_conll = reading.task == "tagging" and "\0" not in start and not files.is_archive(path)
    if not (is_prefixed or is_plain or may_be_conll) or _TABLE.match(start):
        return None
    if path.stat().st_size > table_limits.TABLE_BYTES:
        raise limits.too_large(path, "a text file", table_limits.TABLE_BYTES)
    encoding, notes = stated_encoding(path, reading.encoding)
    lines = filter(str.strip, files.lines(path, encoding))
    if may_be_conll:
        if found := tags.open_conll(path, encoding, reading):
            found.notes += notes
        return found
    if is_prefixed:
        return Corpus("fastText", "table", (_prefixed(one, reading.task) for one in lines), notes)
    return Corpus("text, a row a line", "table", map(annotations.unlabelled, lines), notes)


def stated_encoding(path: Path, given: str | None) -> tuple[str, list[str]]:
    """With a note for the user, unless the file itself leaves no doubt."""
    if given:
        return given, [f"read as {given}"]
    guess = file_encoding(path)
    return guess, [] if guess.startswith("utf") else [f"read as {guess} (guessed)"]
