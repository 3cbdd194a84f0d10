"""What the command prints before a run and after it."""

from collections.abc import Sequence
from typing import Any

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


def findings(plan: Plan, verdict: dict[str, Any]) -> str:
    folder = plan.store.figures(plan.study.name)
    lines = [f"Figures, tables and results.csv are in {folder}"]
    lines += [f"  {one['dataset']} {one['setup']}: {one['verdict']}" for one in verdict["setups"]]
    lines += [f"Warning: {warning}" for warning in verdict["warnings"]]
    if pick := verdict["recommended"]:
        heading = "Recommended" if pick["verdict"] == "none_found" else "None passes. Closest"
        lines.append(
            f"{heading}: {pick['setup']}, with an accuracy of {pick['accuracy']:.1%}, "
            f"{100 * pick['accuracy_cost']:.1f} points below the most accurate."
        )
    if Job("people") in plan.needs and (found := plan.finished(Job("people"))):
        lines.append(f"Private table of people: {found[0] / 'people.csv'}")
    for job in (job for job in plan.jobs if job.stage == "finetune"):
        if (found := plan.finished(job)) and (found[0] / "model").is_dir():
            lines.append(f"Model from {job.setup}: {found[0] / 'model'}")
    if ways := verdict.get("access"):
        lines.append(f"Report: {folder / 'report.html'}")
        lines.append("; ".join(f"With the {way}: {one['verdict']}" for way, one in ways.items()))
    return "\n".join([*lines, f"Verdict: {verdict['verdict']}. {verdict['reason']}"])
