"""Where things are in the private `runs/` folder, and what is published from it to `figures/`."""

import filecmp
import glob
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.storage import digests
from helpers.storage.manifests import MANIFEST, file_stamp, whole_manifest
from helpers.storage.writing import atomic, make_private, write_text

# The stages whose files go to `figures/`.
PUBLISHED = ("figures", "report")
_ALWAYS_PUBLISHED = ("results.csv", "verdict.json")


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
        files = sorted(self.root.glob("studies/*/latest.yaml"), key=lambda at: -at.stat().st_mtime)
        return [path.parent.name for path in files]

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
        stamps = digests.of_value([[str(path), *file_stamp(path)] for path in files])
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
