"""The private `runs/` folder: job folders, their manifests, locks and atomic writes."""

import filecmp
import glob
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from helpers.errors import InputError
from helpers.storage import digests

FORMAT = 1
MANIFEST = "manifest.json"
# Unseeded noise made what a job keeps in this folder, so it cannot be made again.
RELEASED = "model"
HALF_WRITTEN = ".entleak-????????????????-*"
# The stages whose files go to `figures/`.
PUBLISHED = ("figures", "report")
_ALWAYS_PUBLISHED = ("results.csv", "verdict.json")
Manifest = dict[str, Any]


def temporary_for(path: Path) -> Path:
    """Not named by the process id, which two machines that share the folder may both have."""
    return path.with_name(f".entleak-{secrets.token_hex(8)}-{path.name}")


def _flush(path: Path) -> None:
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
        _flush(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    if path.is_file() and path.read_bytes() == text.encode():
        return
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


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
    (working := temporary_for(home / "workshop")).mkdir(0o700)
    try:
        (working / ".gitignore").write_text("*\n")
        yield working
    finally:
        shutil.rmtree(working, ignore_errors=True)


def make_private(folder: Path) -> None:
    """A folder that only its owner can read and that git ignores, unless there is one already."""
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        (new := temporary_for(folder)).mkdir(0o700)  # So that no other run meets it unmarked.
        (new / ".gitignore").write_text("*\n")
        try:
            new.rename(folder)
        except OSError:
            shutil.rmtree(new)
            if not folder.is_dir():
                raise


def is_ours(runs: Path) -> bool:
    marker = runs / ".gitignore"
    is_private = (
        marker.is_file() and marker.read_bytes() == b"*\n" and not runs.stat().st_mode & 0o077
    )
    return (
        is_private
        or any(runs.glob(f"preprocess/*/{MANIFEST}"))
        or any(runs.glob("studies/*/latest.yaml"))
    )


def ignore_in_git(folder: Path, names: Iterable[str]) -> None:
    """Add these to the folder's `.gitignore`, and keep what it has."""
    path = folder / ".gitignore"
    have = path.read_bytes() if path.is_file() else b""
    lines = (b"/" + os.fsencode(re.sub(r"[][*?\\ ]", r"\\\g<0>", name)) for name in names)
    if new := [line for line in dict.fromkeys(lines) if line not in have.splitlines()]:
        with path.open("ab") as stream:
            stream.write(b"\n" * (have[-1:] not in b"\n") + b"\n".join(new) + b"\n")


def _stamp(path: Path) -> list[int]:
    """Changes with every write. An editor can put the modification time back, but not this."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _described(path: Path) -> dict[str, Any]:
    return {"sha256": digests.of_file(path), "stamp": _stamp(path)}


def _matches(path: Path, described: dict[str, Any]) -> bool:
    return _stamp(path) == described["stamp"] or digests.of_file(path) == described["sha256"]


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


def _root_in(out: Path) -> Path:
    """Other tools keep a `runs/` too. We then stay in one private folder inside it."""
    runs = out / "runs"
    is_shared = (runs / "entleak").is_dir() or (runs.is_dir() and not is_ours(runs))
    return runs / "entleak" if is_shared else runs


class Store:
    def __init__(self, out: Path, root: Path | None = None) -> None:
        self.out = out.expanduser().resolve()
        self.root = root or _root_in(self.out)
        self.downloads = self.root / "downloads"

    def create(self) -> None:
        try:
            make_private(self.root)
            self.root.chmod(0o700)
        except OSError as error:
            raise InputError(f"Cannot write to {self.root}: {error.strerror}.") from None

    def home(self, study: str) -> Path:
        """Holds a study's resolved settings and executed notebooks."""
        return self.root / "studies" / study

    def latest(self, study: str) -> Path:
        return self.home(study) / "latest.yaml"

    def studies(self) -> list[str]:
        """Those that have been run here, the latest first."""
        found = sorted(self.root.glob("studies/*/latest.yaml"), key=lambda at: -at.stat().st_mtime)
        return [path.parent.name for path in found]

    def job_folder(self, stage: str, coordinates: dict[str, Any], key: str) -> Path:
        label = re.sub(r"[^\w.=-]+", "-", "-".join(map(str, coordinates.values())))[:120]
        return self.root / stage / f"{label or stage}-{key}"

    def _pointers(self, study: str) -> list[Path]:
        """Each names the folder of one job's latest result. Before 0.5, one stood apart."""
        return [*self.home(study).glob("latest/*.txt"), *self.home(study).glob("people.txt")]

    def pointed_at(self, study: str) -> list[Path]:
        folders = set()
        for pointer in self._pointers(study):
            with suppress(FileNotFoundError):  # A run has just removed it.
                folders.add(self.root / pointer.read_text())
        return sorted(folders)

    def point(self, study: str, job: str, folder: Path) -> None:
        pointer = self.home(study) / "latest" / f"{job}.txt"
        write_text(pointer, folder.relative_to(self.root).as_posix())

    def point_only(self, study: str, folders: dict[str, Path]) -> None:
        """Make these the study's results, by the names of their jobs."""
        for pointer in self._pointers(study):
            if pointer.stem not in folders:
                pointer.unlink(missing_ok=True)
        for job, folder in folders.items():
            self.point(study, job, folder)

    def figures(self, study: str) -> Path:
        return self.out / "figures" / study

    def shows(self, study: str, figures_job: Path) -> bool:
        pairs = ((self.figures(study) / name, figures_job / name) for name in _ALWAYS_PUBLISHED)
        return all(a.is_file() and b.is_file() and filecmp.cmp(a, b, False) for a, b in pairs)

    def retire_figures(self, study: str) -> None:
        """Move aside what we published, which is out of date. The user's own files stay."""
        folder = self.figures(study)
        with suppress(FileNotFoundError):  # There are none, or another run is moving them.
            stamp = digests.of_value([digests.of_file(folder / n) for n in _ALWAYS_PUBLISHED])[:8]
            earlier = self.figures("_earlier") / f"{study}-{date.today()}-{stamp}"
            earlier.mkdir(parents=True, exist_ok=True)
            ours = {*_ALWAYS_PUBLISHED, *(path.name for path in _published(self.root, "*.*"))}
            for name in (ours - {MANIFEST}) & {path.name for path in folder.iterdir()}:
                (folder / name).replace(earlier / name)
            print(f"The earlier results of `{study}` are now in {earlier}")

    def files_digest(self, files: list[Path]) -> str:
        """The digest of outside files. They are read again only when a size or date changes."""
        stamps = digests.of_value([[str(path), *_stamp(path)] for path in files])
        memo = self.root / "cache" / "digests" / stamps
        if memo.is_file() and memo.stat().st_size == 64:
            return memo.read_text(errors="replace")
        each = [digests.of_file(path) for path in files]
        digest = each[0] if len(each) == 1 else digests.of_value(each)
        if self.root.is_dir():
            write_text(memo, digest)
        return digest


def _published(root: Path, pattern: str) -> Iterator[Path]:
    return (path for stage in PUBLISHED for path in root.glob(f"{stage}/*/{pattern}"))


def partial(folder: Path) -> Path:
    """Where a job works, and keeps its checkpoints, until it is whole."""
    return folder.with_name(folder.name + ".partial")


def lock(folder: Path) -> FileLock:
    """The operating system frees this lock when its holder dies."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(folder.with_name(folder.name + ".lock"), thread_local=False)


def is_locked(folder: Path) -> bool:
    if not folder.with_name(folder.name + ".lock").exists():
        return False
    try:
        with lock(folder).acquire(timeout=0):
            return False
    except Timeout:
        return True


def discard_outputs(working: Path) -> None:
    """An earlier try's checkpoints stay. Whatever else it wrote must not pass for a result."""
    working.mkdir(exist_ok=True)
    for path in working.iterdir():
        if path.name != "scratch":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for half_written in working.glob(f"scratch/{HALF_WRITTEN}"):
        half_written.unlink()


def record_failure(folder: Path, message: str) -> None:
    """Keep why a job failed, for `entleak status`, until its next try."""
    with suppress(OSError):  # A full disk may be the failure.
        write_text(partial(folder) / ".failure", message)


def failure(folder: Path) -> str | None:
    path = partial(folder) / ".failure"
    return path.read_text(encoding="utf-8") if path.is_file() else None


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
        _flush(working / name)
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


def publish(folder: Path, destination: Path) -> None:
    """Copy a finished job's shareable files out of `runs/`. Its subfolders are private.

    An exhibit that an earlier run put there, and this one lacks, would mislead, and is removed.
    """
    manifest = whole_manifest(folder)
    assert manifest is not None
    for name, file in manifest["files"].items():
        target = destination / name
        if "/" not in name and (not target.is_file() or digests.of_file(target) != file["sha256"]):
            with atomic(target) as temporary:
                shutil.copyfile(folder / name, temporary)
    for target in destination.iterdir():
        if target.is_file() and target.name not in manifest["files"]:
            earlier = _published(folder.parents[1], glob.escape(target.name))
            if any(filecmp.cmp(path, target, False) for path in earlier):
                target.unlink()
