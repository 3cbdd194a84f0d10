"""Entity lists and samples that were made elsewhere, in the forms that the paper's authors use."""

import json
from collections.abc import Sequence
from pathlib import Path

from helpers.errors import InputError
from helpers.sources import catalog, files, limits


def _text_file(path: Path, what: str) -> Path:
    if not files.is_text(path):
        raise InputError(f"{path} is not {what}.")
    return path


def _once_each(pairs: list[tuple[str, object]]) -> dict:
    if len(dict(pairs)) < len(pairs):
        raise ValueError
    return dict(pairs)


def mentions(locations: Sequence[str], types: Sequence[str]) -> list[tuple[str, str]]:
    """The type and the text of every mention in the lists."""
    listed = []
    form = 'a JSON object that lists each type\'s mentions once, as {"PERSON": ["Jane Roe"]}'
    for path in map(Path, locations):
        if _text_file(path, form).stat().st_size > limits.JSON_BYTES:
            raise limits.too_large(path, "JSON", limits.JSON_BYTES)
        with files.reading(path), files.open_text(path) as stream:
            text = stream.read()
        try:
            lists = json.loads(text, object_pairs_hook=_once_each)
            for kind in lists:
                if not isinstance(lists[kind], list):
                    raise TypeError
                # Encoding refuses half of a character, which JSON can spell.
                listed += [(kind, mention.encode().decode()) for mention in lists[kind]]
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not valid JSON.") from None
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            raise InputError(f"{path} is not {form}.") from None
    if not any(kind in types and text.strip() for kind, text in listed):
        raise InputError(f"{locations[0]} lists no entity of the types {', '.join(types)}.")
    return listed


def texts(locations: Sequence[str]) -> list[str]:
    """One text a line, from files and from the files in folders."""
    paths = [str(path) for location in locations for path in catalog.files_in(Path(location))]
    return [line for line in samples(paths) if line]


def samples(paths: Sequence[str]) -> list[str]:
    """One sample a line. An empty line before the last sample is a sample that says nothing."""
    every: list[str] = []
    for path in map(Path, paths):
        lines = [" ".join(line.split()) for line in files.lines(_text_file(path, "a text file"))]
        while lines and not lines[-1]:
            lines.pop()
        if not lines or files.suffix(path) in (".csv", ".tsv", ".json", ".jsonl"):
            raise InputError(f"{path} must hold one text a line, as plain text.")
        every += lines
    return every
