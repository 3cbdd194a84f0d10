"""Recognise the form of a labelled corpus, and open it with the right reader."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from entleak.readers import (
    archives,
    blogs,
    columns,
    enron,
    folders,
    lines,
    mailboxes,
    plausible,
    synthetic,
    table_limits,
    tables,
    web,
    workbooks,
)
from entleak.readers.records import SPLITS, Corpus, Dropped, Reading, Record, Rows, reading_from
from helpers.errors import InputError
from helpers.sources import catalog, files, hub_datasets

_SURROGATE = re.compile("[\ud800-\udfff]")
_SPLIT_FILE = re.compile(rf"(?i)({'|'.join(SPLITS)})(\.|-\d)")
_PART_FILE = re.compile(r"(?i)part[-.]\d.*|.*\.parquet")


def open_corpus(
    locations: Sequence[str],
    text: str | None = None,
    label: str | None = None,
    name: str = "",
    encoding: str | None = None,
    is_second: bool = False,
    **flags: Any,
) -> Corpus:
    """One corpus from all the locations. `flags` are the other fields of `Reading`.

    A second file shares the first one's flags, and may be of a form that has no use for some.
    """
    reading = reading_from(encoding, text=text, label=label, **flags)
    guard = partial(catalog.without_paths, [] if reading.revealing else locations, name)
    with guard():
        corpus = _joined([_open(location, reading, name) for location in locations])
    if not is_second:
        plausible.check_flags(corpus, reading)
    corpus.rows = _checked(corpus.rows, locations[0], guard)
    return corpus


def _checked(rows: Rows, origin: str, guard: Any) -> Rows:
    count, dropped, persons, trained = 0, Counter[str](), dict[str, str](), set[str]()
    with guard():
        for count, row in enumerate(rows, 1):
            table_limits.check_rows(origin, count)
            if isinstance(row, Record) and row.split == "train":
                trained.add(row.label)
            elif (
                isinstance(row, Record) and row.split and row.label == "-1" and "-1" not in trained
            ):
                row = Dropped("hidden test label")
            if isinstance(row, Dropped):
                dropped[row.reason] += 1
                yield row
                continue
            cells = [row.text, row.label, row.person]
            # Half of an emoji, as JSON and Excel can hold, could be neither tokenised nor stored.
            if _SURROGATE.search("".join(cells)):
                halves = (one.encode("utf-16", "surrogatepass") for one in cells)
                cells = [one.decode("utf-16", "replace") for one in halves]
            label, person = (unicodedata.normalize("NFC", one) for one in cells[1:])
            person = persons.setdefault(person.casefold(), person)
            yield Record(cells[0], label, row.split, person, truth=row.truth)
        if count == dropped.total():
            causes = ", ".join(dropped) or "it is empty"
            raise InputError(f"{origin} has no rows that can be read ({causes}).")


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


def _from_parts(parts: list[tuple[str, Corpus]]) -> Corpus:
    """A ready split, if one of the names is `train` and another is not."""
    splits = [SPLITS.get(name.lower(), "test") for name, _ in parts]
    corpora = [part for _, part in parts]
    if set(splits) != {"train", "test"}:
        return _joined(corpora)
    for split, part in zip(splits, corpora, strict=True):
        part.rows = _in_split(part.rows, split)
    corpora = [corpora[at] for at in sorted(range(len(parts)), key=lambda at: splits[at] == "test")]
    return _joined(corpora, f"ready split, {corpora[0].form}")


def _open(location: str, reading: Reading, name: str) -> Corpus:
    path, notes = Path(location), list[str]()
    if location == catalog.EMBEDDED:
        mails = (Record(mail.text, mail.label) for mail in synthetic.corpus())
        return Corpus("synthetic mail", "table", mails)
    if location.startswith(catalog.HUB) or hub_datasets.is_saved_dataset(path):
        form, parts = "datasets", tables.hub_tables(location)
    elif not path.exists():
        raise InputError(f"{path} does not exist.")
    elif path.is_dir():
        return _from_tables(path, reading) or _from_members(path, reading, name)
    else:
        tables.refuse_other_forms(path)
        if in_lines := lines.open_lines(path, reading):
            return in_lines
        is_packed = files.is_archive(path) and not workbooks.is_workbook(path)
        if is_packed or files.suffix(path) == ".eml" or mailboxes.is_mbox(files.head(path, 20_000)):
            return _from_members(path, reading, name)
        if web.is_wikiextractor(path) or web.is_wet(path):
            use = "It can be the source `prompts` or `pretraining`."
            raise InputError(f"{path} has no labels. {use}")
        form, parts = tables.read_table(path, reading, notes)
    corpus = _from_parts(
        [(k, columns.labelled(form, v, location, reading)) for k, v in parts.items()]
    )
    corpus.notes += dict.fromkeys(notes)
    return corpus


def _from_tables(folder: Path, reading: Reading) -> Corpus | None:
    """A folder with `train.*` and `test.*`, or with the parts of one table."""
    every = [file for file in catalog.files_in(folder) if file.parent == folder]
    parts = [(found[1], file) for file in every if (found := _SPLIT_FILE.match(file.name))]
    if not parts or all(name.lower() == "train" and "-" in file.name for name, file in parts):
        parts = [("", file) for file in every if _PART_FILE.fullmatch(file.name)] or parts
    else:
        for split in ("train", "test"):
            own = [(name.lower(), file) for name, file in parts if SPLITS[name.lower()] == split]
            forms = {(name, tuple(file.suffixes)) for name, file in own}
            if not own or len(forms) > len(dict(own)):
                raise InputError(
                    f"A ready split needs one {split}.* file; {folder} has {len(own)}."
                )
    if not parts:
        return None
    corpus = _from_parts([(name, _open(str(file), reading, "")) for name, file in parts])
    others = [Dropped("another file")] * (len(catalog.files_in(folder)) - len(parts))
    corpus.rows = itertools.chain(corpus.rows, others)
    return corpus


def _from_members(path: Path, reading: Reading, name: str) -> Corpus:
    if reading.person:
        raise InputError(f"--person names a column, and {path} is no table.")
    if reading.task not in ("classification", "masked_lm"):
        raise InputError(f"The task `{reading.task}` needs a table, and {path} is none.")
    kinds = set()
    for member, content in itertools.islice(archives.members(path), 100):
        if blogs.topic_of(member):
            return Corpus("blog posts, XML files", "blog", blogs.read_blog_files(path))
        # Only a mailbox is ever past the size limit.
        kinds.add("mbox" if content is None else folders.kind_of(member, content))
        if content and enron.is_enron(files.decode(content[:20_000]), name):
            return Corpus("Enron mail, one file each", "mail", enron.read_mail_files(path))
    if not kinds - {None}:
        raise InputError(
            f"{path} holds no text files, no mail, no blog files and no train.* and test.* pair. "
            "For a table, give the CSV, Excel, JSON or Parquet file itself. For a clone of a "
            "hub dataset, give hub:FOLDER."
        )
    rows, note = folders.read(path, reading), "label from the innermost folder or mailbox name"
    if reading.label and reading.label.isdecimal():
        note = f"label from the folders at level {reading.label}"
    if not kinds & {"mail", "mbox"}:
        return Corpus("text files", "table", rows, [note])
    note = (
        f"label from the header `{reading.label}`" if folders.label_is_a_header(reading) else note
    )
    return Corpus("mail", "table", rows, [f"text from `{reading.text or 'body'}`", note])
