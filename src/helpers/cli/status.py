"""`entleak status`: what is in `runs/`."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from helpers import __version__
from helpers.errors import InputError
from helpers.models.hub import read_json
from helpers.pipeline import stored
from helpers.pipeline.estimates import size
from helpers.pipeline.plan import Plan
from helpers.pipeline.stages import Job
from helpers.settings import studies
from helpers.storage import store
from helpers.storage.store import Store


def plan_of(where: Store, study_file: Path, live: bool = False) -> Plan:
    plan = Plan(studies.load_study(str(study_file)), where, live)
    plan.inputs.public_digests()  # Refuses if an input has gone.
    return plan


def study_files(where: Store) -> list[Path]:
    return sorted(where.root.glob("studies/*/latest.yaml"))


def bytes_in(path: Path) -> int:
    def one(file: Path) -> int:
        try:
            return file.lstat().st_size
        except OSError:  # A running job has renamed it.
            return 0

    return sum(map(one, [path, *path.rglob("*")] if path.is_dir() else [path]))


def _state(plan: Plan, job: Job) -> tuple[str, str]:
    if plan.done(job):
        return "done", ""
    folder = plan.folder(job) if all(map(plan.done, plan.needs[job])) else None
    if folder is None:
        return "waiting", ""
    if store.is_locked(folder):
        return "running", ""
    if message := store.failure(folder):
        return "failed", message.removeprefix(str(job)).lstrip(": ")
    stopped = store.partial(folder).exists()
    return ("stopped", "goes on at the next run") if stopped else ("waiting", "")


def _is_of_an_earlier_release(figures: Path) -> bool:
    """Releases before 0.4 wrote no provenance.json."""
    path = figures / "provenance.json"
    release = read_json(path)["versions"]["entleak"] if path.is_file() else None
    return (figures / "results.csv").is_file() and release != __version__


def status(where: Store) -> str:
    lines = []
    for study_file in study_files(where):
        try:
            study = studies.load_study(str(study_file))
            if _is_of_an_earlier_release(where.figures(study.name)):
                lines.append(
                    f"{study.name}: it has results, from an earlier release. They still open, but "
                    "a new run starts from the first job."
                )
                continue
            if stored.lacks_inputs(study, where):
                plan: Plan = (kept := stored.StoredPlan(study, where))
                count = sum(bool(kept.stored(job)) for job in plan.jobs)
                lines.append(f"{study.name}: {count} of {len(plan.jobs)} done. {stored.NOTE}")
                continue
            plan = Plan(study, where)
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
    return "\n".join([*lines, f"{where.root} takes {size(bytes_in(where.root))}."])


def main(arguments: Namespace) -> None:
    print(status(Store(arguments.out)))
