"""`entleak repair`."""

from argparse import Namespace

from entleak.auditing.auditor import INPUTS, run_on_evidence
from entleak.auditing.repairer import cheapest_first, repair_study, repaired
from entleak.auditing.views.summary import repair_outcome
from entleak.cli.audit import STATUSES
from entleak.cli.export import announce
from entleak.cli.run import report, run


def main(arguments: Namespace) -> int:
    inputs = {key: getattr(arguments, key) for key in INPUTS}
    study = repair_study(arguments.share, arguments.epsilon, arguments.set, **inputs)
    if arguments.dry_run:
        run(study, arguments)
        return 0
    running = arguments.out, arguments.jobs, arguments.scheduler
    plan = run_on_evidence(study, *running, bool(arguments.task), cheapest_first)
    report(plan)
    print(f"\n{repair_outcome(plan)}")
    if folder := repaired(plan, arguments.texts).model:
        print(announce(folder))
        return 0
    return STATUSES["leak"]
