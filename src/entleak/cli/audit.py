"""`entleak audit`."""

from argparse import Namespace

from entleak.auditing.auditor import INPUTS, run_on_evidence
from entleak.auditing.study import build_study, describe
from entleak.cli.run import report, run

# What --fail-on-leak exits with.
STATUSES = {"none_found": 0, "leak": 3, "inconclusive": 4}


def main(arguments: Namespace) -> int:
    study = build_study(**{key: getattr(arguments, key) for key in INPUTS}, changes=arguments.set)
    print(describe(study))
    if arguments.dry_run:
        run(study, arguments)
        return 0
    running = arguments.out, arguments.jobs, arguments.scheduler
    plan = run_on_evidence(study, *running, bool(arguments.task))
    verdict = report(plan)
    return STATUSES[verdict] if arguments.fail_on_leak else 0
