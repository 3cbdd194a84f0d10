"""`entleak status`: what is in `runs/`."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from entleak.planning.estimates import size
from entleak.planning.plan import Plan
from entleak.running import job_states
from helpers.errors import InputError
from helpers.jobs.coordinates import Job
from helpers.jobs.current import Current
from helpers.storage import writing
from helpers.storage.store import Store
from helpers.version import __version__


def _has_its_inputs(plan: Plan) -> bool:
    try:
        return plan.inputs.public_digests()["base_model"] is not None
    except InputError:
        return False


def bytes_in(path: Path) -> int:
    def one(file: Path) -> int:
        try:
            return file.lstat().st_size
        except OSError:  # A running job has renamed it.
            return 0

    return sum(map(one, [path, *path.rglob("*")] if path.is_dir() else [path]))


def _state(plan: Plan, current: Current, job: Job) -> tuple[str, str]:
    for result in current.stored:
        if result.job == job and current.is_stale(result):
            return "stale", "what it read has changed"
        if result.job == job and result.manifest.get("by_hand"):
            return "by hand", "a batch will not reuse it"
    if plan.done(job):
        return "done", ""
    folder = plan.folder(job) if all(map(plan.done, plan.needs[job])) else None
    if folder is None:
        return "waiting", ""
    if job_states.is_locked(folder):
        return "running", ""
    if message := job_states.failure(folder):
        return "failed", message.removeprefix(str(job)).lstrip(": ")
    stopped = writing.partial(folder).exists()
    return ("stopped", "goes on at the next run") if stopped else ("waiting", "")


def _is_of_an_earlier_release(figures: Path, current: Current) -> bool:
    """The first releases kept no pointers, so only their figures tell."""
    if not current.stored:
        return (figures / "results.csv").is_file()
    return any(result.manifest["versions"]["entleak"] != __version__ for result in current.stored)


def _describe(name: str, where: Store) -> list[str]:
    current = Current.of(name, where)
    if _is_of_an_earlier_release(where.figures(name), current):
        return [
            f"{name}: it has results, from an earlier release. They still open, but a new run "
            f"starts from the first job.{current.advice()}"
        ]
    plan = Plan(current.study, where)
    if not _has_its_inputs(plan):
        done = sum(not current.is_stale(result) for result in current.stored)
        return [
            f"{name}: {done} of {len(plan.jobs)} done. Its corpus or its model is not on this "
            "machine, so its stored results are used as they are."
        ]
    states = {job: _state(plan, current, job) for job in plan.jobs}
    counts = Counter(state for state, _ in states.values())
    lines = [f"{name}: {', '.join(f'{count} {state}' for state, count in counts.items())}"]
    if set(counts) != {"done"}:
        for job, (state, detail) in states.items():
            lines.append(f"  {state:8} {job}: {detail}" if detail else f"  {state:8} {job}")
    return lines


def status(where: Store) -> str:
    lines = []
    for name in sorted(where.studies()):
        try:
            lines += _describe(name, where)
        except InputError as error:
            lines.append(f"{name}: cannot be checked. {error}")
    if not lines:
        return f"No study has been run in {where.out}."
    return "\n".join([*lines, f"{where.root} takes {size(bytes_in(where.root))}."])


def main(arguments: Namespace) -> None:
    print(status(Store(arguments.out)))
