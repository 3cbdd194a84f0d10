"""What a job's folder tells of a job that is not finished: it is running, or it failed."""

from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from helpers.storage.writing import lock, partial, write_text


def is_locked(folder: Path) -> bool:
    if not folder.with_name(folder.name + ".lock").exists():
        return False
    try:
        with lock(folder).acquire(timeout=0):
            return False
    except Timeout:
        return True


def record_failure(folder: Path, message: str) -> None:
    """Keep why a job failed, for `entleak status`, until its next try."""
    with suppress(OSError):  # A full disk may be the failure.
        write_text(partial(folder) / ".failure", message)


def failure(folder: Path) -> str | None:
    path = partial(folder) / ".failure"
    return path.read_text(encoding="utf-8") if path.is_file() else None
