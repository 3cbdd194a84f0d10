"""`entleak exposed`: ask the latest table of people, even if code or data have changed since."""

from argparse import Namespace

from entleak.auditing.evidence import people
from helpers.errors import InputError
from helpers.jobs.current import Current
from helpers.jobs.provenance import marked
from helpers.storage.store import Store


def _with_people(where: Store) -> dict[str, Current]:
    runs = {name: Current.of(name, where) for name in where.studies()}
    return {name: current for name, current in runs.items() if current.find("people")}


def main(arguments: Namespace) -> None:
    where = Store(arguments.out)
    finished = _with_people(where)
    study = arguments.study or ("audit" if "audit" in finished else next(iter(finished), "audit"))
    if study not in finished:
        advice = f"Give --study one of: {', '.join(finished)}." if finished else "Run it first."
        raise InputError(f"{where.out} has no finished `{study}` with a table of people. {advice}")
    if study != (arguments.study or "audit"):
        print(f"This answer is from the study `{study}`.")
    table = finished[study].one("people")
    behind = [*finished[study].lineage(table.job, table.manifest.get("inputs")), table]
    data = dict.fromkeys(path for result in behind for path in result.manifest.get("data", []))
    if data:
        print(f"This answer is about {' and '.join(data)}.")
    for mark, what in [("is_edited", "edited code"), ("by_hand", "notebooks that ran by hand")]:
        jobs = marked(behind, mark)
        if jobs:
            print(f"This answer builds on {what}: {'; '.join(jobs)}.")
    print(people.as_answer(people.read(table.folder, arguments.name)))
