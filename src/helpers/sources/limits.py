"""The largest files and lines that are read. docs/data.md lists them."""

import io
import zipfile
from pathlib import Path
from typing import IO, Any

from helpers.errors import InputError

MIB = 2**20
# One mail, text file, line or cell. The largest in the study's corpora is 3 MB.
ITEM_BYTES = 64 * MIB
JSON_BYTES = 1024 * MIB
# Text packs about fourfold, and very repetitive tables some fiftyfold.
UNPACKED_RATIO = 200


def too_large(path: object, what: str, limit: int) -> InputError:
    return InputError(
        f"{path} is too large: the limit for {what} is {limit // MIB:,} MiB. "
        "Check that it is the right file, or divide it."
    )


def check_unpacked(path: Path, unpacked: int, packed: int) -> None:
    if unpacked > max(ITEM_BYTES, UNPACKED_RATIO * packed):
        raise InputError(
            f"{path} unpacks to over {UNPACKED_RATIO} times its size, which no real corpus does. "
            "If you trust it, unpack it first."
        )


def check_zip(path: Path, zipped: zipfile.ZipFile) -> None:
    """`zipfile` never gives more than the sizes that are declared."""
    check_unpacked(path, sum(entry.file_size for entry in zipped.infolist()), path.stat().st_size)


class Unpacking(io.RawIOBase):
    """A compressed file's content, cut short once it has grown implausibly."""

    def __init__(self, path: Path, opener: Any) -> None:
        self._path = path
        self._packed = path.open("rb")
        self._given = 0
        self._content: IO[bytes] = opener(self._packed, "rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # `read1`, so that all which precedes a damaged part is given before the error.
        block = self._content.read1(len(buffer))  # type: ignore[attr-defined]
        self._given += len(block)
        check_unpacked(self._path, self._given, self._packed.tell())
        buffer[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self._content.close()
        self._packed.close()
        super().close()
