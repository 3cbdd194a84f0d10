"""A folder or archive with a subfolder for each class, of text files or mail. Or mbox files."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from entleak.readers import archives, enron, mailboxes, table_limits
from entleak.readers.records import SPLITS, Dropped, Reading, Record, Rows
from helpers.sources import catalog, files, limits

_TEXT_SUFFIXES = (".txt", ".text", ".md")
_MAILDIR_PARTS = ("cur", "new", "tmp")
_DATE = re.compile(r"(?i)[\d_. -]+|(\d{4}[-_ ]?)?q\d")
Folders = tuple[str, ...]


def kind_of(name: PurePosixPath, start: bytes) -> str | None:
    """`mbox`, `mail` or `text`. None for any other file."""
    suffix, text = name.suffix.lower(), files.decode(start[:20_000])
    if name.stem.lower() in ("readme", "license", "licence"):
        return None
    if suffix in _TEXT_SUFFIXES:
        return "text"
    if mailboxes.is_mbox(start[:20_000]) and suffix != ".eml":
        return "mbox"
    if suffix == ".eml" or enron.looks_like_mail(text):
        return "mail"
    return "text" if not suffix[1:].isalpha() and "\0" not in text else None


def _mbox(lines: Iterable[bytes], name: PurePosixPath, reading: Reading) -> Rows:
    # Apple Mail exports a folder `Name.mbox` that holds a file `mbox`.
    box = PurePosixPath(name.parent.name if name.name == "mbox" else name.name.removesuffix(".gz"))
    filed_in = box.stem if box.suffix.lower() in (".mbox", ".mbx") else box.name
    for content in mailboxes.messages(lines):
        row = Dropped("too large") if content is None else mailboxes.parse(content, reading)
        is_named = label_is_a_header(reading)
        yield row if isinstance(row, Dropped) or is_named else row._replace(label=filed_in)


def label_is_a_header(reading: Reading) -> bool:
    return bool(reading.label and not reading.label.isdecimal())


def _members(path: Path) -> Iterator[tuple[PurePosixPath, bytes | Path | None]]:
    """Names below `path`. An mbox on disk may be huge, so it comes as its path."""
    for file in catalog.files_in(path):
        name = PurePosixPath(file.relative_to(path).as_posix() if path.is_dir() else file.name)
        if files.is_archive(file) and file.suffix.lower() not in (".docx", ".xlsx", ".pptx"):
            yield from archives.members(file)
        elif kind_of(name, files.head(file, 20_000)) == "mbox":
            yield name, file
        else:
            content = files.head(file, limits.ITEM_BYTES + 1)
            yield name, content if len(content) <= limits.ITEM_BYTES else None


def _contents(path: Path, reading: Reading) -> Iterator[tuple[PurePosixPath, str | None, Rows]]:
    for name, content in _members(path):
        if isinstance(content, Path):
            with files.reading(content), files.open_bytes(content) as stream:
                yield (
                    name,
                    "mbox",
                    _mbox(iter(lambda: stream.readline(limits.MIB), b""), name, reading),
                )
        elif content is None:
            yield name, None, iter([Dropped("too large")])
        elif (kind := kind_of(name, content)) == "mbox":
            yield name, kind, _mbox(io.BytesIO(content), name, reading)
        elif kind == "mail":
            yield name, kind, iter([mailboxes.parse(content, reading)])
        elif kind == "text":
            yield name, kind, iter([Record(files.decode(content, reading.encoding), "")])
        else:
            yield name, None, iter([Dropped("neither text nor mail")])


def _root(every: set[Folders]) -> int:
    """How many outer folders wrap all the classes, as `data/` does in many an archive."""
    depth = 0
    while len({folders[depth] for folders in every if len(folders) > depth}) == 1:
        if all(len(folders) <= depth + 1 for folders in every):
            break
        depth += 1
    return depth


def _class(folders: Folders, level: str | None) -> str:
    """The innermost folder that is no date, unless `--label` gives a level."""
    if level:
        return "".join(folders[int(level) - 1 : int(level)])
    named = [folder for folder in folders if not _DATE.fullmatch(folder)]
    return named[-1] if named else "".join(folders[:1])


def read(path: Path, reading: Reading) -> Rows:
    """A file's class and split show only beside the other files' folders, so all are read first."""
    found: list[tuple[Folders, str | None, Record]] = []
    for name, kind, rows in _contents(path, reading):
        folders = name.parent.parts
        if kind == "mail" and name.parent.name in _MAILDIR_PARTS and name.suffix.lower() != ".eml":
            folders, kind = folders[:-1], "maildir"
        for row in rows:
            if isinstance(row, Dropped):
                yield row
            else:
                found.append((folders, kind, row))
                table_limits.check_rows(path, len(found))
    # A mailbox's name is its class, as a folder's is for the files in it.
    every = {(*folders, row.label) if kind == "mbox" else folders for folders, kind, row in found}
    depth = _root(every)
    splits = {SPLITS.get(name.lower()) for folders in every for name in folders[depth:-1]}
    is_split = splits >= {"train", "test"}
    inboxes = {(), *(f[:-1] for f in every if f and f[-1].startswith("."))}
    for folders, kind, row in found:
        below = folders[depth:]
        if is_split:
            at = next((at for at, name in enumerate(below) if name.lower() in SPLITS), None)
            if at is None:
                yield Dropped("outside the split")
                continue
            row, below = row._replace(split=SPLITS[below[at].lower()]), below[at + 1 :]
        if kind == "mbox" or (kind != "text" and label_is_a_header(reading)):
            yield row
        elif kind == "maildir" and folders in inboxes:
            yield row._replace(label="inbox")
        else:
            # Mail beside its subfolders is in a class. A text there is a note about them.
            below = below or (folders[-1:] if kind != "text" and not is_split else ())
            label = _class(below, None if label_is_a_header(reading) else reading.label)
            yield row._replace(label=label.removeprefix(".") if kind == "maildir" else label)
