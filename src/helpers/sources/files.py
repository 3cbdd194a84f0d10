"""Open files, archives and folders as streams, whatever their compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from helpers.errors import InputError
from helpers.sources import limits
from helpers.sources.catalog import files_in, is_clutter

_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    NotImplementedError,  # What `zipfile` makes of a garbled header.
    UnicodeDecodeError,
)

# Bytes that are not UTF-8 are read as Windows-1252, so one file may mix the two.
codecs.register_error(
    "entleak-cp1252",
    lambda error: (error.object[error.start : error.end].decode("cp1252", "replace"), error.end),  # type: ignore[attr-defined]
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the failures of reading a file into one message."""
    try:
        yield
    except _DAMAGE:
        raise InputError(f"{path} is damaged or cut off.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename or path}: {error.strerror or error}."
        ) from None


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        start = stream.read(6)
    opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
    return io.BufferedReader(limits.Unpacking(path, opener), 2**16) if opener else path.open("rb")


def head(path: Path, size: int = 4096) -> bytes:
    with reading(path), open_bytes(path) as stream:
        return stream.read(size)


def _encoding(start: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if start[1::2].count(0) > len(start) / 4 > start[::2].count(0):
        return "utf-16-le"
    if start[::2].count(0) > len(start) / 4 > start[1::2].count(0):
        return "utf-16-be"
    return _legacy_encoding(start) or "utf-8-sig"


def _legacy_encoding(start: bytes) -> str | None:
    """Western text has few letters outside ASCII. Cyrillic or Asian text has little else."""
    if start.isascii():
        return None
    not_utf8 = start.decode("utf-8", "replace").count("\ufffd")
    if not_utf8 < max(20, len(start) / 8):
        return None
    from charset_normalizer import from_bytes

    guess = from_bytes(start[: start.rfind(b"\n") + 1] or start).best()
    return guess.encoding if guess else None


def _errors(encoding: str) -> str:
    return "entleak-cp1252" if encoding == "utf-8-sig" else "replace"


def decode(content: bytes) -> str:
    encoding = _encoding(content[:4096])
    return content.decode(encoding, _errors(encoding))


def open_text(path: Path) -> IO[str]:
    encoding = _encoding(head(path, 2**16))
    return io.TextIOWrapper(open_bytes(path), encoding, _errors(encoding), newline="")  # type: ignore[type-var]


def lines(path: Path) -> Iterator[str]:
    with reading(path), open_text(path) as stream:
        while line := stream.readline(limits.ITEM_BYTES + 1):
            if len(line) > limits.ITEM_BYTES:
                raise limits.too_large(path, "one line", limits.ITEM_BYTES)
            yield line


def suffix(path: Path) -> str:
    """The lower-case extension, past any compression."""
    compressed = path.suffix.lower() in (".gz", ".bz2", ".xz")
    return (path.with_suffix("") if compressed else path).suffix.lower()


def is_archive(path: Path) -> bool:
    start = head(path, 512)
    return start[257:262] == b"ustar" or start.startswith(b"PK\x03\x04")


def members(path: Path) -> Iterator[tuple[PurePosixPath, bytes | None]]:
    """Each file of a folder or archive, in turn. One past the limit comes as None.

    Nothing is unpacked to disk. Archives in a folder are opened; archives in an archive are not.
    """
    for file in files_in(path):
        with reading(file):
            if is_archive(file):
                found = _archived(file)
            else:
                found = _alone(file, PurePosixPath(file.resolve().as_posix()))
            for name, stream in found:
                content = stream.read(limits.ITEM_BYTES + 1)
                yield name, content if len(content) <= limits.ITEM_BYTES else None


def _alone(file: Path, name: PurePosixPath) -> Iterator[tuple[PurePosixPath, IO[bytes]]]:
    with open_bytes(file) as stream:
        yield name, stream


def _archived(file: Path) -> Iterator[tuple[PurePosixPath, IO[bytes]]]:
    if head(file, 2) == b"PK":
        with zipfile.ZipFile(file) as zipped:
            limits.check_zip(file, zipped)
            for entry in zipped.infolist():
                name = PurePosixPath(entry.filename)
                if entry.flag_bits & 1:
                    raise InputError(f"{file} is protected by a password. Unpack it first.")
                if not entry.is_dir() and not is_clutter(name.parts):
                    with zipped.open(entry) as stream:
                        yield name, stream
        return
    with open_bytes(file) as packed:
        with tarfile.open(fileobj=packed, mode="r|") as archive:
            while member := archive.next():
                name = PurePosixPath(member.name)
                if member.isfile() and not member.issparse() and not is_clutter(name.parts):
                    yield name, archive.extractfile(member) or io.BytesIO()
                archive.members.clear()  # type: ignore[attr-defined]  # Or it lists them all.
        while packed.read(1 << 20):  # Only the end of a compressed file shows that it is whole.
            pass
