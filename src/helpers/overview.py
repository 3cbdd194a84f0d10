"""What the command prints before a run and after it."""

import json
from collections.abc import Sequence
from pathlib import Path

from helpers import preflight
from helpers.estimates import Forecast, duration, size
from helpers.plan import Job, Plan
from helpers.sources import catalog


def dry_run(plan: Plan, jobs: Sequence[Job]) -> str:
    preflight.check_settings(plan)
    forecast = Forecast(plan)
    costs = {job: forecast.cost(job) for job in jobs if not plan.done(job)}
    width = max(len(str(job)) for job in jobs)
    lines = [
        f"{job!s:{width}}  "
        + (
            f"{duration(costs[job].seconds):>8} {size(costs[job].disk):>8}"
            if job in costs
            else "    done"
        )
        for job in jobs
    ]
    for name in plan.study.source_names:
        for location in plan.locations(name):
            if location != catalog.EMBEDDED and not catalog.is_local(location):
                lines.append(
                    f"Source `{name}` comes over the network from {location.split('#')[0]}"
                )
    lines.append(f"{len(costs)} of {len(jobs)} jobs to run.")
    if costs:
        seconds, disk = sum(c.seconds for c in costs.values()), sum(c.disk for c in costs.values())
        machine = forecast.machine
        lines.append(
            f"Estimated time: {duration(seconds)}, without downloads, on this machine "
            f"({machine['device']}, {machine['precision']}, "
            f"{machine['flops'] / 1e9:,.0f} GFLOP/s). "
            f"Estimated disk: {size(disk + forecast.cache_bytes)}."
        )
    return "\n".join(lines)


def findings(folder: Path) -> str:
    lines = [f"Figures, tables and results.csv are in {folder}"]
    verdict = json.loads((folder / "verdict.json").read_text(encoding="utf-8"))
    lines += [
        f"  {setup['dataset']} {setup['setup']}: {setup['verdict']}" for setup in verdict["setups"]
    ]
    return "\n".join([*lines, f"Verdict: {verdict['verdict']}. {verdict['reason']}"])
