"""The private `runs/` folder: job folders, their manifests, locks and atomic writes."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from helpers import digests
from helpers.errors import InputError

FORMAT = 1
MANIFEST = "manifest.json"
Manifest = dict[str, Any]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` only once it is written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


class Store:
    def __init__(self, out: Path) -> None:
        self.out = out.expanduser().resolve()
        self.root = self.out / "runs"
        self.downloads = self.root / "downloads"

    def create(self) -> None:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            self.root.chmod(0o700)
            if not (self.root / ".gitignore").exists():
                write_text(self.root / ".gitignore", "*\n")
        except OSError as error:
            raise InputError(f"Cannot write to {self.root}: {error.strerror}.") from None

    def figures(self, study: str) -> Path:
        return self.out / "figures" / study

    def files_digest(self, files: list[Path]) -> str:
        """The digest of outside files. They are read again only when a size or date changes."""
        stamps = digests.of_value([[str(path), *_stamp(path)] for path in files])
        memo = self.root / "cache" / "digests" / stamps
        if memo.is_file():
            return memo.read_text()
        digest = digests.of_value([digests.of_file(path) for path in files])
        if self.root.is_dir():
            write_text(memo, digest)
        return digest


def partial(folder: Path) -> Path:
    """Where a job works, and keeps its checkpoints, until it is whole."""
    return folder.with_name(folder.name + ".partial")


def lock(folder: Path) -> FileLock:
    """The operating system frees this lock when its holder dies."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(folder.with_name(folder.name + ".lock"), thread_local=False)


def is_locked(folder: Path) -> bool:
    try:
        with lock(folder).acquire(timeout=0):
            return False
    except Timeout:
        return True


def seal(folder: Path, facts: Manifest) -> None:
    """Write the manifest of a job's partial folder, and give the folder its final name."""
    working = partial(folder)
    files = {
        path.name: {"sha256": digests.of_file(path), "stamp": _stamp(path)}
        for path in sorted(working.iterdir())
        if path.is_file() and path.name != MANIFEST and not path.name.startswith(".")
    }
    write_text(
        working / MANIFEST, json.dumps({"format": FORMAT, **facts, "files": files}, indent=1)
    )
    shutil.rmtree(folder, ignore_errors=True)
    working.rename(folder)
    shutil.rmtree(folder / "scratch", ignore_errors=True)


def whole_manifest(folder: Path) -> Manifest | None:
    """A finished job's manifest, or None if any of its files is missing, cut or edited."""
    try:
        manifest: Manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if manifest["format"] > FORMAT:
            raise InputError(f"{folder} was written by a newer entleak. Upgrade, or use --out.")
        for name, file in manifest["files"].items():
            path = folder / name
            if _stamp(path) != file["stamp"] and digests.of_file(path) != file["sha256"]:
                return None
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return manifest


def publish(folder: Path, destination: Path) -> None:
    """Copy a finished job's shareable files out of `runs/`, leaving alone those already there."""
    manifest = whole_manifest(folder)
    assert manifest is not None
    for name, file in manifest["files"].items():
        target = destination / name
        if not target.is_file() or digests.of_file(target) != file["sha256"]:
            with atomic(target) as temporary:
                shutil.copyfile(folder / name, temporary)
