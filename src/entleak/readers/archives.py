"""Each file of a folder or an archive, without unpacking it to disk."""

import io
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from helpers.errors import InputError
from helpers.sources import limits
from helpers.sources.catalog import files_in, is_clutter
from helpers.sources.files import head, is_archive, open_bytes, reading


def members(path: Path) -> Iterator[tuple[PurePosixPath, bytes | None]]:
    """Each file of a folder or archive, in turn. One past the limit comes as None.

    Nothing is unpacked to disk. Archives in a folder are opened; archives in an archive are not.
    """
    for file in files_in(path):
        with reading(file):
            if is_archive(file):
                streams = _archived(file)
            else:
                streams = _alone(file, PurePosixPath(file.resolve().as_posix()))
            for name, stream in streams:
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
            for member in iter(archive.next, None):
                name = PurePosixPath(member.name)
                if member.isfile() and not member.issparse() and not is_clutter(name.parts):
                    yield name, archive.extractfile(member) or io.BytesIO()
                archive.members.clear()  # type: ignore[attr-defined]  # Or it lists them all.
        while packed.read(1 << 20):  # Only the end of a compressed file shows that it is whole.
            pass
