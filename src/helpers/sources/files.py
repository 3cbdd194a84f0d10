"""Open a file as a stream, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

import chardet

from helpers.errors import InputError
from helpers.sources import limits
from helpers.sources.catalog import is_clutter

_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_TEXT_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
# Rare, and ordinary text is mistaken for them: ASCII for the first two, and cp1251 for the others.
_NEVER_GUESSED = ["utf-7", "hz", "kz1048", "ptcp154"]
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
# Other characters between ASCII ones, and no replacement mark among them.
_SOUND_STRETCH = re.compile(r"(?<![^\0-\x7f])[^\0-\x7f\ufffd]+(?![^\0-\x7f])")
_DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    NotImplementedError,  # What `zipfile` makes of a garbled header.
)


def _undecodable(path: Path, error: UnicodeDecodeError, lines_read: int = 0) -> InputError:
    before = error.object[: error.start].decode(error.encoding, "replace")
    line = lines_read + len(re.split(r"\r\n?|\n", before))
    return InputError(
        f"{path}, line {line}: a byte there does not fit the encoding. Mend that line. If the "
        "whole file has another encoding, name it with --encoding."
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the failures of reading a file into one message."""
    try:
        yield
    except _DAMAGE:
        raise InputError(f"{path} is damaged or cut off.") from None
    except UnicodeDecodeError as error:
        raise _undecodable(path, error) from None
    except UnicodeError:
        raise InputError(
            f"{path} is damaged, or its encoding is unclear. Name it with --encoding."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename or path}: {error.strerror or error}."
        ) from None


def _zipped_table(path: Path) -> IO[bytes] | None:
    """A zip that holds one table and nothing else is that table, compressed."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as zipped:
        limits.check_zip(path, zipped)
        files = [entry for entry in zipped.infolist() if not entry.is_dir()]
        held = [entry for entry in files if not is_clutter(PurePosixPath(entry.filename).parts)]
        if len(held) == 1 and PurePosixPath(held[0].filename).suffix.lower() in _TEXT_TABLES:
            has_password = held[0].flag_bits & 1
            return None if has_password else zipped.open(held[0])
    return None


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        start = stream.read(len(_LFS_POINTER))
    if start == _LFS_POINTER:
        raise InputError(f"{path} is only a Git LFS pointer. `git lfs pull` fetches its content.")
    if start.startswith(b"PK\x03\x04"):
        return _zipped_table(path) or path.open("rb")
    for magic, opener in _OPENERS.items():
        if start.startswith(magic):
            return io.BufferedReader(limits.Unpacking(path, opener), 2**16)
    return path.open("rb")


def head(path: Path, size: int = 4096) -> bytes:
    with reading(path), open_bytes(path) as stream:
        return stream.read(size)


def _holds_utf8(content: bytes) -> bool:
    """More of it than the bytes of another encoding spell by chance."""
    text = content.decode("utf-8", "replace")
    sound = sum(len(match[0]) for match in _SOUND_STRETCH.finditer(text))
    return sound > text.count("\ufffd") / 10


def encoding_of(content: bytes) -> str:
    options: Any = {"max_bytes": max(1, len(content)), "exclude_encodings": _NEVER_GUESSED}
    guess = chardet.detect(content, **options)["encoding"]
    name = "utf-8" if guess in (None, "ascii") else codecs.lookup(str(guess)).name
    # For one stray byte chardet rules UTF-8 out, and its choice would garble every accent.
    return name if name.startswith("utf") or not _holds_utf8(content) else "utf-8"


def file_encoding(path: Path) -> str:
    return encoding_of(head(path, limits.ITEM_BYTES))


def decode(content: bytes, encoding: str | None = None) -> str:
    return content.decode(encoding or encoding_of(content), "replace").removeprefix("\ufeff")


def open_text(path: Path, encoding: str | None = None, errors: str = "strict") -> IO[str]:
    name = codecs.lookup(encoding or file_encoding(path)).name
    name = "utf-8-sig" if name == "utf-8" else name
    return io.TextIOWrapper(open_bytes(path), name, errors, newline="")  # type: ignore[type-var]


def lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    with reading(path), open_text(path, encoding) as stream:
        for lines_read in itertools.count():
            try:
                line = stream.readline(limits.ITEM_BYTES + 1)
            except UnicodeDecodeError as error:
                raise _undecodable(path, error, lines_read) from None
            if not line:
                return
            if len(line) > limits.ITEM_BYTES:
                raise limits.too_large(path, "one line", limits.ITEM_BYTES)
            yield line


def suffix(path: Path) -> str:
    """The lower-case extension, past any compression."""
    compressed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip")
    return (path.with_suffix("") if compressed else path).suffix.lower()


def is_archive(path: Path) -> bool:
    start = head(path, 512)
    return start[257:262] == b"ustar" or start.startswith(b"PK\x03\x04")


def is_text(path: Path) -> bool:
    return not (path.is_dir() or is_archive(path) or "\0" in decode(head(path)))
