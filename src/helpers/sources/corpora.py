"""Recognise the form of a labelled corpus, and open it with the right reader."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from helpers import synthetic
from helpers.errors import InputError
from helpers.sources import (
    blogs,
    catalog,
    columns,
    enron,
    files,
    hub_datasets,
    pretraining,
    tables,
    web,
)
from helpers.sources.records import Corpus, Record, Rows

SPLITS = ("train", "test")


def open_corpus(
    locations: Sequence[str], text: str | None = None, label: str | None = None
) -> Corpus:
    """One corpus from all the locations. Rows are read only as they are asked for."""
    return _joined([_open(location, text, label) for location in locations])


def _joined(parts: list[Corpus], form: str | None = None) -> Corpus:
    if len({part.kind for part in parts}) > 1:
        forms = "; ".join(part.form for part in parts)
        raise InputError(f"One dataset cannot mix these kinds of corpus: {forms}.")
    return Corpus(
        form or " and ".join(dict.fromkeys(part.form for part in parts)),
        parts[0].kind,
        itertools.chain.from_iterable(part.rows for part in parts),
        list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _in_split(rows: Rows, split: str) -> Rows:
    return (row._replace(split=split) if isinstance(row, Record) else row for row in rows)


def _ready_split(parts: dict[str, Corpus]) -> Corpus:
    for split, part in parts.items():
        part.rows = _in_split(part.rows, split)
    return _joined(list(parts.values()), f"ready split, {parts['train'].form}")


def _open(location: str, text: str | None, label: str | None) -> Corpus:
    path = Path(location)
    if location == catalog.EMBEDDED:
        mails = (Record(mail.text, mail.label) for mail in synthetic.corpus())
        return Corpus("synthetic mail", "table", mails)
    if location.startswith(catalog.HUB) or hub_datasets.is_saved_dataset(path):
        return _from_datasets(location, text, label)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir() and (split := _split_files(path)):
        return _ready_split({name: _open(str(file), text, label) for name, file in split.items()})
    if path.is_dir() or files.is_archive(path):
        return _from_members(path)
    if pretraining.is_wikiextractor(path) or web.is_wet(path):
        raise InputError(f"{path} has no labels. It can be the source `prompts` or `pretraining`.")
    form, rows = tables.read_table(path, columns.known_names(text, label))
    return columns.labelled(form, rows, str(path), text, label)


def _from_datasets(location: str, text: str | None, label: str | None) -> Corpus:
    parts = {
        name: columns.labelled(
            "datasets", hub_datasets.rows_of(split, location), location, text, label
        )
        for name, split in hub_datasets.open_splits(location).items()
    }
    return _ready_split(parts) if set(parts) == set(SPLITS) else _joined(list(parts.values()))


def _split_files(folder: Path) -> dict[str, Path]:
    found = {
        split: [
            file
            for file in sorted(folder.iterdir())
            if file.is_file() and file.name.lower().startswith(f"{split}.")
        ]
        for split in SPLITS
    }
    if not any(found.values()):
        return {}
    for split, candidates in found.items():
        if len(candidates) != 1:
            raise InputError(
                f"A ready split needs one {split}.* file; {folder} has {len(candidates)}."
            )
    return {split: candidates[0] for split, candidates in found.items()}


def _from_members(path: Path) -> Corpus:
    for name, content in itertools.islice(files.members(path), 100):
        if blogs.topic_of(name):
            return Corpus("blog posts, XML files", "blog", blogs.read_blog_files(path))
        if content and enron.looks_like_mail(files.decode(content)):
            return Corpus("Enron mail, one file each", "mail", enron.read_mail_files(path))
    raise InputError(
        f"{path} holds no raw mail, no blog files and no train.* and test.* pair. "
        "For a table, give the CSV, JSON Lines or Parquet file itself."
    )
