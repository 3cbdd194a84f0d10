"""How the commands keep what they write outside `runs/` from other users and from git."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from helpers.storage.writing import HALF_WRITTEN, temporary_for


@contextmanager
def privately() -> Iterator[None]:
    """What is created within it, only its owner can read."""
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)


@contextmanager
def workshop(home: Path) -> Iterator[Path]:
    """A private, hidden folder in which to make what is then renamed into `home`."""
    home.mkdir(parents=True, exist_ok=True)
    for left_by_a_crash in home.glob(f"{HALF_WRITTEN}workshop/"):
        shutil.rmtree(left_by_a_crash)
    working = temporary_for(home / "workshop")
    working.mkdir(0o700)
    try:
        (working / ".gitignore").write_text("*\n")
        yield working
    finally:
        shutil.rmtree(working, ignore_errors=True)


def ignore_in_git(folder: Path, names: Iterable[str]) -> None:
    """Add these to the folder's `.gitignore`, and keep what it has."""
    path = folder / ".gitignore"
    have = path.read_bytes() if path.is_file() else b""
    lines = (b"/" + os.fsencode(re.sub(r"[][*?\\ ]", r"\\\g<0>", name)) for name in names)
    new = [line for line in dict.fromkeys(lines) if line not in have.splitlines()]
    if not new:
        return
    with path.open("ab") as stream:
        if have and not have.endswith(b"\n"):
            stream.write(b"\n")
        stream.write(b"\n".join(new) + b"\n")
