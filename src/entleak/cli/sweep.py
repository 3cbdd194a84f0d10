"""`entleak run --sweep`: one run for each value of a setting."""

import re
from argparse import Namespace

import yaml

from entleak.cli.run import changes_of, run
from entleak.planning import preflight
from entleak.planning.plan import Plan
from entleak.running import runner
from helpers.errors import InputError
from helpers.settings import studies
from helpers.settings.config import Study
from helpers.settings.studies import key_and_value
from helpers.settings.yaml_files import Loader, parse_yaml
from helpers.storage.store import Store


def _slug(*parts: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", "-".join(parts)).strip("-")


def main(arguments: Namespace) -> None:
    if len(arguments.sweep) > 1:
        raise InputError("--sweep takes one setting.")
    key, values = swept(arguments.sweep[0])
    where, variants = Store(arguments.out), dict[str, Study]()
    for number, value in enumerate(values, 1):
        changes = [*changes_of(arguments), f"{key}={value}"]
        study = studies.load_study(arguments.study, changes, arguments.source)
        if any(
            study.model_copy(update={"name": one.name, "changed": one.changed}) == one
            for one in variants.values()
        ):
            raise InputError(f"--sweep {key} lists a value twice.")
        # A path or a pattern may hold a name, and the figures are for sharing.
        shown = studies.flattened(study.shareable_settings()).get(key, "not shown")
        label = f"value {number}" if shown in ("not shown", "a local folder") else value
        name = _slug(study.name, key)
        variants[label] = study.model_copy(update={"name": _slug(name, label)})
    if len({study.name for study in variants.values()}) < len(values):
        raise InputError(f"--sweep {key}: two values would give their runs the same name.")
    for study in variants.values():  # A bad last value must not wait for the others' runs.
        plan = Plan(study, where)
        preflight.check_settings(plan)
        jobs = runner.jobs_until(plan, arguments.until)
        if not arguments.dry_run:
            preflight.fetch_inputs(plan, jobs)
    verdicts = [run(study, arguments, arguments.until) for study in variants.values()]
    if all(verdicts):
        from entleak.cli import sweep_figure
        from helpers.views import comparing
        from helpers.views.plots.parts import save_figure

        runs = {label: where.figures(study.name) for label, study in variants.items()}
        stem = where.figures(name) / "sweep"
        table = comparing.side_by_side(runs)
        table.save(stem)
        save_figure(sweep_figure.sweep(key, runs), stem)
        print(f"\n{table}\nThe sweep's figure is {stem}.png")


def swept(argument: str) -> tuple[str, list[str]]:
    """The key and the values of `--sweep`. A comma inside brackets belongs to its value."""
    key, text = key_and_value(argument, "--sweep", "KEY=A,B,C")
    listed = f"[{text}]"
    if len(parse_yaml(listed, f"--sweep {key}")) < 2 or key == "name":
        raise InputError(f"--sweep takes a setting and two or more values, not `{argument}`.")
    nodes = yaml.compose(listed, Loader).value
    return key, [listed[node.start_mark.index : node.end_mark.index] for node in nodes]
