"""`entleak status` and `entleak clean`: what is in `runs/`, and what can go."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from helpers import store, studies
from helpers.errors import InputError
from helpers.estimates import size
from helpers.plan import NOTEBOOKS, Job, Plan
from helpers.store import Store

_JOB_FOLDER = re.compile(r".+-[0-9a-f]{16}(\.partial)?")


def _plan(where: Store, study_file: Path) -> Plan:
    plan = Plan(studies.load_study(str(study_file)), where)
    plan.input_digests()  # Refuses if an input has gone.
    return plan


def _study_files(where: Store) -> list[Path]:
    return sorted(where.root.glob("studies/*/latest.yaml"))


def _state(plan: Plan, job: Job) -> tuple[str, str]:
    if plan.done(job):
        return "done", ""
    folder = plan.folder(job) if all(map(plan.done, plan.needs[job].files)) else None
    if folder is None:
        return "waiting", ""
    if store.is_locked(folder):
        return "running", ""
    if message := store.failure(folder):
        return "failed", message.removeprefix(str(job)).lstrip(": ")
    return (
        ("stopped", "goes on at the next run")
        if store.partial(folder).exists()
        else ("waiting", "")
    )


def status(where: Store) -> str:
    lines = []
    for study_file in _study_files(where):
        try:
            plan = _plan(where, study_file)
            states = {job: _state(plan, job) for job in plan.jobs}
        except InputError as error:
            lines.append(f"{study_file.parent.name}: cannot be checked. {error}")
            continue
        counts = Counter(state for state, _ in states.values())
        lines.append(
            f"{plan.study.name}: {', '.join(f'{n} {state}' for state, n in counts.items())}"
        )
        lines += [
            f"  {state:8} {job}" + f": {detail}" * bool(detail)
            for job, (state, detail) in states.items()
            if set(counts) != {"done"}
        ]
    if not lines:
        return f"No study has been run in {where.out}."
    return "\n".join([*lines, f"{where.root} takes {size(_bytes(where.root))}."])


def people_folder(where: Store, study: str) -> Path:
    """The table behind the study's latest verdict, even if code or data have changed since."""
    pointer = where.home(study) / store.PEOPLE
    if not pointer.is_file() or not store.whole_manifest(
        folder := where.root / pointer.read_text()
    ):
        raise InputError(
            f"{where.out} has no finished `{study}` with a table of people. Run it first."
        )
    return folder


def _bytes(path: Path) -> int:
    def one(file: Path) -> int:
        try:
            return file.lstat().st_size
        except OSError:  # A running job has renamed it.
            return 0

    return sum(map(one, [path, *path.rglob("*")] if path.is_dir() else [path]))


def _job_folders(where: Store) -> Iterator[Path]:
    for stage in NOTEBOOKS:
        found = sorted((where.root / stage).glob("*/"))
        yield from (path for path in found if _JOB_FOLDER.fullmatch(path.name))


def _is_ours(where: Store) -> bool:
    """Other tools keep a `runs/` folder too."""
    return bool(_study_files(where)) or any(_job_folders(where))


def _owner(folder: Path) -> Path:
    return folder.with_name(folder.name.removesuffix(".partial"))


def leftovers(where: Store) -> list[Path]:
    """What is rebuilt when needed, and what killed runs half wrote. Nothing while a job runs."""
    if not _is_ours(where) or any(store.is_locked(_owner(f)) for f in _job_folders(where)):
        return []
    half_written = [
        p for p in where.root.rglob(".[0-9]*-*") if p.stat().st_mtime < time.time() - 60
    ]
    return sorted({*where.root.glob("cache/frozen-*.bin"), *half_written})


def unused_results(where: Store) -> list[Path]:
    """None if a study is unfinished for a reason that hides which results it will use."""
    used = set()
    for study_file in _study_files(where):
        try:
            plan = _plan(where, study_file)
            used |= {plan.folder(job) for job in plan.jobs}
        except InputError:
            return []
    used |= {where.root / path.read_text() for path in where.root.glob(f"studies/*/{store.PEOPLE}")}
    return [
        folder
        for folder in _job_folders(where)
        if _owner(folder) not in used and not store.is_locked(_owner(folder))
    ]


def listing(heading: str, paths: list[Path], where: Store) -> str:
    lines = [f"  {size(_bytes(path)):>8}  {path.relative_to(where.out)}" for path in paths]
    return "\n".join([f"{heading}:" + " none" * (not paths), *lines])


def free(paths: list[Path]) -> str:
    freed = 0
    for path in paths:
        if path.exists() and not store.is_locked(_owner(path)):
            freed += _bytes(path)
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return size(freed)
