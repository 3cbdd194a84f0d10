"""Recognise the form of a labelled corpus, and open it with the right reader."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from helpers.errors import InputError
from helpers.sources import (
    blogs,
    catalog,
    columns,
    enron,
    files,
    folders,
    hub_datasets,
    limits,
    mailboxes,
    synthetic,
    tables,
    web,
    workbooks,
)
from helpers.sources.records import SPLITS, Corpus, Record, Rows

_SURROGATE = re.compile("[\ud800-\udfff]")


def open_corpus(
    locations: Sequence[str],
    text: str | None = None,
    label: str | None = None,
    name: str = "",
    encoding: str | None = None,
) -> Corpus:
    """One corpus from all the locations. Rows are read only as they are asked for."""
    try:
        b"a".decode(encoding or "ascii", "replace")
    except LookupError:
        raise InputError(f"There is no text encoding `{encoding}`.") from None
    corpus = _joined([_open(location, text, label, name, encoding) for location in locations])
    corpus.rows = _checked(corpus.rows, locations[0])
    return corpus


def _checked(rows: Rows, origin: str) -> Rows:
    """Half of an emoji, as JSON and Excel can hold one, could be neither tokenised nor stored."""
    for count, row in enumerate(rows, 1):
        limits.check_rows(origin, count)
        if isinstance(row, Record) and _SURROGATE.search(row.text + row.label):
            text, label = (
                s.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for s in row[:2]
            )
            row = Record(text, label, row.split)
        yield row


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


def _open(
    location: str, text: str | None, label: str | None, name: str, encoding: str | None
) -> Corpus:
    path = Path(location)
    if location == catalog.EMBEDDED:
        mails = (Record(mail.text, mail.label) for mail in synthetic.corpus())
        return Corpus("synthetic mail", "table", mails)
    if location.startswith(catalog.HUB) or hub_datasets.is_saved_dataset(path):
        return _from_datasets(location, text, label)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir() and (split := _split_files(path)):
        return _ready_split({k: _open(str(v), text, label, "", encoding) for k, v in split.items()})
    if (
        path.is_dir()
        or (files.is_archive(path) and not workbooks.is_workbook(path))
        or files.suffix(path) == ".eml"
        or mailboxes.is_mbox(files.head(path, 20_000))
    ):
        return _from_members(path, text, label, name, encoding)
    if web.is_wikiextractor(path) or web.is_wet(path):
        raise InputError(f"{path} has no labels. It can be the source `prompts` or `pretraining`.")
    notes: list[str] = []
    form, rows = tables.read_table(path, columns.known_names(text, label), notes, encoding)
    corpus = columns.labelled(form, rows, str(path), text, label)
    corpus.notes += notes
    return corpus


def _from_datasets(location: str, text: str | None, label: str | None) -> Corpus:
    parts = {
        name: columns.labelled(
            "datasets", hub_datasets.rows_of(split, location), location, text, label
        )
        for name, split in hub_datasets.open_splits(location).items()
    }
    if "train" not in parts or len(parts) == 1:
        return _joined(list(parts.values()))
    # A model is trained on `train` alone, so every other split is held out.
    held_out = _joined([part for name, part in parts.items() if name != "train"])
    return _ready_split({"train": parts["train"], "test": held_out})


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


def _from_members(
    path: Path, text: str | None, label: str | None, name: str, encoding: str | None
) -> Corpus:
    kinds = set()
    for member, content in itertools.islice(files.members(path), 100):
        if blogs.topic_of(member):
            return Corpus("blog posts, XML files", "blog", blogs.read_blog_files(path))
        # Only a mailbox is ever past the size limit.
        kinds.add("mbox" if content is None else folders.kind_of(member, content))
        if content and enron.is_enron(files.decode(content[:20_000]), name):
            return Corpus("Enron mail, one file each", "mail", enron.read_mail_files(path))
    if not kinds - {None}:
        raise InputError(
            f"{path} holds no text files, no mail, no blog files and no train.* and test.* pair. "
            "For a table, give the CSV, Excel, JSON or Parquet file itself."
        )
    note = f"label from the header `{label}`" if label else "label from the folder or mailbox name"
    rows = folders.read(path, text, label, encoding)
    if kinds & {"mail", "mbox"}:
        return Corpus("mail", "table", rows, [f"text from `{text or 'body'}`", note])
    return Corpus("text files", "table", rows, [note])
