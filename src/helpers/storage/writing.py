"""Write files so that a crash, or a second run, never leaves half of one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from helpers.storage import digests

HALF_WRITTEN = ".entleak-????????????????-*"


def temporary_for(path: Path) -> Path:
    """Not named by the process id, which two machines that share the folder may both have."""
    return path.with_name(f".entleak-{secrets.token_hex(8)}-{path.name}")


def flush(path: Path) -> None:
    """After a power cut, a renamed file could otherwise be empty."""
    with path.open("r+b") as stream:
        os.fsync(stream.fileno())


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` only once it is written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_for(path)
    try:
        yield temporary
        flush(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    if path.is_file() and path.read_bytes() == text.encode():
        return
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def make_private(folder: Path) -> None:
    """A folder that only its owner can read and that git ignores, unless there is one already."""
    if folder.is_dir():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    new = temporary_for(folder)  # So that no other run meets it unmarked.
    new.mkdir(0o700)
    (new / ".gitignore").write_text("*\n")
    try:
        new.rename(folder)
    except OSError:
        shutil.rmtree(new)
        if not folder.is_dir():
            raise


def _checksums(path: Path) -> Path:
    return path.with_name(path.name + ".sha256")


@contextmanager
def checked(path: Path) -> Iterator[Path]:
    """Write a checkpoint, shard or cache so that `is_intact` can vouch for it."""
    with atomic(path) as temporary:
        yield temporary
        # The old digest stays listed, as a crash may come before the new file takes its place.
        write_text(_checksums(path), " ".join([*_listed(path)[-1:], digests.of_file(temporary)]))


def _listed(path: Path) -> list[str]:
    try:
        return _checksums(path).read_text(errors="replace").split()
    except OSError:
        return []


def is_intact(path: Path) -> bool:
    return path.is_file() and digests.of_file(path) in _listed(path)


def partial(folder: Path) -> Path:
    """Where a job works, and keeps its checkpoints, until it is whole."""
    return folder.with_name(folder.name + ".partial")


def lock(folder: Path) -> FileLock:
    """The operating system frees this lock when its holder dies."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(folder.with_name(folder.name + ".lock"), thread_local=False)
