"""`helpers.repair`: train a private model, audit it, and write it if its grade allows."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from entleak.auditing.auditor import (
    INPUTS,
    AuditResult,
    as_changes,
    result_of,
    run_on_evidence,
    usable_rows,
)
from entleak.auditing.evidence import privacy
from entleak.auditing.export import export, export_texts
from entleak.auditing.study import Location, build_study, describe
from entleak.planning.plan import Plan
from helpers.errors import InputError
from helpers.jobs.coordinates import Job
from helpers.settings import layout, recipes
from helpers.settings.config import DATA, Sharing, Study
from helpers.settings.recipes import headline_setup, positive_controls


@dataclass(frozen=True)
class RepairResult(AuditResult):
    """`verdict` is about the model that came in. The others are None if no candidate passes."""

    recommended: str | None = None
    model: Path | None = None


def repair_study(share: str, epsilon: float | None, changes: Sequence[str], **inputs: Any) -> Study:
    if epsilon is not None and not 0 < epsilon < math.inf:
        raise InputError("--epsilon must be a number above 0. Smaller is more private.")

    def build(*ours: str) -> Study:
        return build_study(
            name="repair", changes=[f"audit.share={share}", *ours, *changes], **inputs
        )

    delta = recipes.recipe(study := build(), DATA, "dp_head").delta or 1e-9
    certified = privacy.certified_epsilon(study.audit.margin, delta)
    ours = [f"tuning.{setup}.target_epsilon={epsilon or certified}" for setup in ("dp", "dp_head")]
    study = build(*ours)
    if _rests_on_attacks(study, certified) and not study.audit.references and share != "labels":
        study = build(*ours, "audit.references=2")  # So that it faces RMIA, even with --quick.
    if study.checkpoint and not study.datasets[DATA].control and Path(inputs["train"]).is_file():
        raise InputError("--control is needed: with no held-out texts, no candidate could pass.")
    print(describe(study))
    _check_budget(study)
    return study


def _rests_on_attacks(study: Study, certified: float) -> bool:
    """True if the study has a candidate that no guarantee will certify."""
    others = {"base", headline_setup(study), *positive_controls(study)}
    candidates = [
        recipes.recipe(study, DATA, setup) for setup in study.setups if setup not in others
    ]
    has_no_proof = study.audit.planted or study.audit.canaries or study.datasets[DATA].max_rows
    return any(
        has_no_proof or not recipe.release or (recipe.target_epsilon or math.inf) > certified
        for recipe in candidates
    )


def _check_budget(study: Study) -> None:
    """Refuse a head that could learn nothing, before any time is spent."""
    rows = [row for row in usable_rows(study) if row.split != "test"]
    if lone := list(Counter(row.label for row in rows).values()).count(1):
        print(f"Warning: {lone} of the classes have one row, which no private model can learn.")
    units = len({row.person or place for place, row in enumerate(rows)})
    if not (study.trained_elsewhere or study.datasets[DATA].control):
        units = int(units * (1 - study.split.test_share) * 0.9)  # The lots may hold out more.
    if "dp_head" in study.setups:
        kind = "persons" if study.datasets[DATA].person else "texts"
        privacy.check_budget(recipes.recipe(study, DATA, "dp_head"), units, kind)


def cheapest_first(plan: Plan) -> list[Job]:
    """Each candidate is made and attacked in its turn."""
    turns = plan.study.setups

    def place(job: Job) -> int:
        if job.setup:
            return turns.index(job.setup)
        return len(turns) if job.dataset is None else -1

    return sorted(plan.jobs, key=place)


def repaired(plan: Plan, texts: bool) -> RepairResult:
    fields = result_of(plan)
    if not (pick := fields["details"]["recommended"]):
        return RepairResult(**fields)
    folder = export(pick["setup"], plan.study.name, plan.store.out)
    if texts:
        print(f"Private texts: {export_texts(pick['setup'], plan.study.name, plan.store.out)}")
    return RepairResult(**fields, recommended=pick["setup"], model=folder)


def repair(
    train: Location,
    *,
    share: Sharing = "weights",
    epsilon: float | None = None,
    texts: bool = False,
    out: Location = ".",
    settings: Mapping[str, Any] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    **inputs: Any,
) -> RepairResult:
    """Do what `entleak repair` does. `inputs` are as for `audit`: `control`, `model` and so on."""
    if unknown := sorted(inputs.keys() - set(INPUTS)):
        raise TypeError(f"repair() got an unexpected keyword argument {unknown[0]!r}")
    with layout.using_copies(layout.working_folder(), Path(out)):
        study = repair_study(share, epsilon, as_changes(settings), train=train, **inputs)
        is_given = bool(inputs.get("task"))
        plan = run_on_evidence(study, Path(out), jobs, scheduler, is_given, cheapest_first)
        return repaired(plan, texts)
