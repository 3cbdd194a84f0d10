"""A folder or archive with a subfolder for each class, of text files or mail. Or mbox files."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from helpers.sources import catalog, enron, files, limits, mailboxes
from helpers.sources.records import SPLITS, Dropped, Record, Rows

_TEXT_SUFFIXES = (".txt", ".text", ".md")
_MAILDIR_PARTS = ("cur", "new", "tmp")


def kind_of(name: PurePosixPath, start: bytes) -> str | None:
    """`mbox`, `mail` or `text`. None for any other file."""
    suffix, text = name.suffix.lower(), files.decode(start[:20_000])
    if suffix in _TEXT_SUFFIXES:
        return "text"
    if mailboxes.is_mbox(start[:20_000]) and suffix != ".eml":
        return "mbox"
    if suffix == ".eml" or enron.looks_like_mail(text):
        return "mail"
    return "text" if not suffix[1:].isalpha() and "\0" not in text else None


def _class_and_split(folders: tuple[str, ...]) -> tuple[str, str | None]:
    if len(folders) > 1 and folders[-1] in _MAILDIR_PARTS:
        folders = folders[:-1]
    split = folders[-2].lower() if len(folders) > 1 else None
    return (folders[-1] if folders else ""), split if split in SPLITS else None


def _mbox(lines: Iterable[bytes], name: PurePosixPath, text: str | None, label: str | None) -> Rows:
    # Apple Mail exports a folder `Name.mbox` that holds a file `mbox`.
    box = PurePosixPath(name.parent.name if name.name == "mbox" else name.name.removesuffix(".gz"))
    filed_in = box.stem if box.suffix.lower() in (".mbox", ".mbx") else box.name
    for content in mailboxes.messages(lines):
        yield (
            Dropped("too large")
            if content is None
            else mailboxes.parse(content, filed_in, text, label)
        )


def _members(path: Path) -> Iterator[tuple[PurePosixPath, bytes | Path | None]]:
    """Names below `path`. An mbox on disk may be huge, so it comes as its path."""
    for file in catalog.files_in(path):
        name = PurePosixPath(file.relative_to(path).as_posix() if path.is_dir() else file.name)
        if files.is_archive(file) and file.suffix.lower() not in (".docx", ".xlsx", ".pptx"):
            yield from files.members(file)
        elif kind_of(name, files.head(file, 20_000)) == "mbox":
            yield name, file
        else:
            content = files.head(file, limits.ITEM_BYTES + 1)
            yield name, content if len(content) <= limits.ITEM_BYTES else None


def read(path: Path, text: str | None, label: str | None, encoding: str | None) -> Rows:
    for name, content in _members(path):
        filed_in, split = _class_and_split(name.parent.parts)
        if content is None:
            yield Dropped("too large")
        elif isinstance(content, Path):
            with files.reading(content), files.open_bytes(content) as stream:
                yield from _mbox(iter(lambda: stream.readline(limits.MIB), b""), name, text, label)
        elif (kind := kind_of(name, content)) == "mbox":
            yield from _mbox(io.BytesIO(content), name, text, label)
        elif kind == "mail":
            row = mailboxes.parse(content, filed_in, text, label)
            yield row._replace(split=split) if isinstance(row, Record) else row
        elif kind == "text":
            yield Record(files.decode(content, encoding), filed_in, split)
        else:
            yield Dropped("neither text nor mail")
