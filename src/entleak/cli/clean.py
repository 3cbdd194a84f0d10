"""`entleak clean`: what in `runs/` can go."""

import re
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from entleak.cli.status import bytes_in
from entleak.planning.estimates import size
from entleak.planning.plan import Plan
from entleak.running import job_states
from helpers.errors import InputError
from helpers.jobs.coordinates import NOTEBOOKS
from helpers.settings import studies
from helpers.sources import catalog
from helpers.storage import manifests, writing
from helpers.storage.store import Store

_JOB_FOLDER = re.compile(r".+-[0-9a-f]{16}(\.partial)?")


def _job_folders(where: Store) -> Iterator[Path]:
    for stage in ["shards", *NOTEBOOKS]:
        found = sorted((where.root / stage).glob("*/"))
        yield from (path for path in found if _JOB_FOLDER.fullmatch(path.name))


def _is_ours(where: Store) -> bool:
    """Other tools keep a `runs/` folder too."""
    return bool(where.studies()) or any(_job_folders(where))


def _owner(folder: Path) -> Path:
    return folder.with_name(folder.name.removesuffix(".partial"))


def _can_be_made_again(folder: Path) -> bool:
    """Not a model for release, nor a result that someone has changed or added a file to."""
    if folder != _owner(folder) or folder.parent.name == "shards":
        return True
    manifest = manifests.whole_manifest(folder) or {}
    made = manifest.get("files")
    held = {path.relative_to(folder).as_posix() for path in catalog.files_in(folder)}
    return (
        made is not None
        and held <= {*made, manifests.MANIFEST}
        and not (folder / manifests.RELEASED).exists()
        and not manifest.get("secure_noise")
    )


def leftovers(where: Store) -> list[Path]:
    """What is rebuilt when needed, and what killed runs half wrote. Nothing while a job runs."""
    if not _is_ours(where) or any(job_states.is_locked(_owner(f)) for f in _job_folders(where)):
        return []
    half_written = [
        p for p in where.root.rglob(writing.HALF_WRITTEN) if p.stat().st_mtime < time.time() - 60
    ]
    caches = (where.root.glob(f"cache/{kind}-*.bin") for kind in ("frozen", "features"))
    return sorted(set(half_written).union(*caches))


def unused_results(where: Store) -> list[Path]:
    """None if a study is unfinished for a reason that hides which results it will use."""
    used = set()
    for name in where.studies():
        try:
            plan = Plan(studies.load_study(str(where.latest(name))), where)
            plan.inputs.public_digests()  # Refuses if an input has gone.
            used |= {plan.folder(job) for job in plan.jobs}
            used |= {plan.shards(job) for job in plan.jobs if job.stage == "generate"}
        except InputError:
            return []
        used.update(where.pointed_at(name))  # Those that were made by hand have no key.
    return [
        folder
        for folder in _job_folders(where)
        if _owner(folder) not in used
        and not job_states.is_locked(_owner(folder))
        and _can_be_made_again(folder)
    ]


def listing(heading: str, paths: list[Path], where: Store) -> str:
    lines = [f"  {size(bytes_in(path)):>8}  {path.relative_to(where.out)}" for path in paths]
    return "\n".join([f"{heading}:" + " none" * (not paths), *lines])


def free(paths: list[Path]) -> str:
    freed = 0
    for path in paths:
        if path.exists() and not job_states.is_locked(_owner(path)):
            freed += bytes_in(path)
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return size(freed)


def _confirmed(question: str) -> bool:
    return sys.stdin.isatty() and input(f"{question} [y/N] ").lower() in ("y", "yes")


def main(arguments: Namespace) -> None:
    where = Store(arguments.out)
    spare, unused = leftovers(where), unused_results(where)
    print(listing("Caches and leftovers, to be freed", spare, where))
    print(listing("Results that no study's latest settings and code use", unused, where))
    if arguments.dry_run:
        return
    if unused and not (arguments.yes or _confirmed("Free those results too?")):
        print("Those results are kept. --yes frees them.")
        unused = []
    print(f"Freed {free([*spare, *unused])}.")
