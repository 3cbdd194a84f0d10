"""A job's folder is finished when its manifest lists its files, each with a digest."""

import glob
import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.storage import digests
from helpers.storage.writing import HALF_WRITTEN, flush, write_text

FORMAT = 1
MANIFEST = "manifest.json"
# Unseeded noise made what a job keeps in this folder, so it cannot be made again.
RELEASED = "model"
Manifest = dict[str, Any]


def file_stamp(path: Path) -> list[int]:
    """Changes with every write. An editor can put the modification time back, but not this."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _described(path: Path) -> dict[str, Any]:
    return {"sha256": digests.of_file(path), "stamp": file_stamp(path)}


def _matches(path: Path, described: dict[str, Any]) -> bool:
    stamp = file_stamp(path)
    return stamp == described["stamp"] or _digest_at(path, *stamp) == described["sha256"]


@cache
def _digest_at(path: Path, *stamp: int) -> str:
    """In a store that was copied no stamp matches, and every job would read every model again."""
    return digests.of_file(path)


def discard_outputs(working: Path) -> None:
    """An earlier try's checkpoints stay. Whatever else it wrote must not pass for a result."""
    working.mkdir(exist_ok=True)
    for path in working.iterdir():
        if path.name == "scratch":
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    for half_written in working.glob(f"scratch/{HALF_WRITTEN}"):
        half_written.unlink()


def _outputs(working: Path) -> list[str]:
    written = (path for path in sorted(working.rglob("*")) if path.is_file())
    names = (path.relative_to(working).as_posix() for path in written)
    return [name for name in names if name != MANIFEST and not name.startswith((".", "scratch/"))]


def seal(folder: Path, facts: Manifest, working: Path) -> None:
    """Write the manifest of a job's partial folder, and give the folder its final name."""
    if whole_manifest(folder):  # The same result, which another run may be reading.
        shutil.rmtree(working)
        return
    files = {name: _described(working / name) for name in _outputs(working)}
    for name in files:
        flush(working / name)
    manifest = json.dumps({"format": FORMAT, **facts, "files": files}, indent=1)
    write_text(working / MANIFEST, manifest)
    if (folder / RELEASED).is_dir():  # Its owner has edited it, or a file is damaged.
        folder.rename(folder.with_name(f"{folder.name}-earlier-{secrets.token_hex(4)}"))
    shutil.rmtree(folder, ignore_errors=True)
    working.rename(folder)
    shutil.rmtree(folder / "scratch", ignore_errors=True)


def digests_in(working: Path) -> dict[str, str]:
    return {name: digests.of_file(working / name) for name in _outputs(working)}


def folders_holding(wanted: dict[str, str], beside: Path) -> Iterator[Path]:
    """The same job's finished folders whose manifests list just these files."""
    label = beside.name.rpartition("-")[0]
    for path in sorted(beside.parent.glob(f"{glob.escape(label)}-{'?' * 16}/{MANIFEST}")):
        with suppress(OSError, ValueError, KeyError):
            listed = json.loads(path.read_bytes())["files"]
            if {name: file["sha256"] for name, file in listed.items()} == wanted:
                yield path.parent


def whole_manifest(folder: Path) -> Manifest | None:
    """A finished job's manifest, or None if any of its files is missing, cut or edited."""
    try:
        manifest: Manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if manifest["format"] > FORMAT:
            raise InputError(f"{folder} was written by a newer entleak. Upgrade, or use --out.")
        for name, file in manifest["files"].items():
            if not _matches(folder / name, file):
                return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
    return manifest
