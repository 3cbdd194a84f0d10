"""`entleak figures`: redraw a study's exhibits from its results, with no model."""

from argparse import Namespace
from pathlib import Path

import matplotlib
import pandas as pd

from entleak.planning.methods import methods
from helpers.errors import InputError
from helpers.jobs.current import Current
from helpers.settings import layout, studies
from helpers.storage.results import read_csv
from helpers.storage.store import Store
from helpers.views.exhibits import save_all


def main(arguments: Namespace) -> None:
    named_by_file = Path(arguments.study).is_file()
    name = studies.load_study(arguments.study).name if named_by_file else arguments.study
    folder = Store(arguments.out).figures(name)
    places = [folder, Store(arguments.out / "docs").figures(name)]  # A clone has ours there.
    places += [layout.RECORDED] * (name == layout.RECORDED.name)
    source = next((place for place in places if (place / "results.csv").is_file()), None)
    if source is None:
        others = ", ".join(sorted(path.parent.name for path in folder.parent.glob("*/results.csv")))
        advice = "Run the study first" + f", or name one of: {others}" * bool(others) + "."
        raise InputError(f"{folder / 'results.csv'} does not exist. {advice}")
    matplotlib.use("agg")
    folder.mkdir(parents=True, exist_ok=True)
    results = read_csv(source / "results.csv")
    exhibits = methods("06_figures").exhibits_for(results)
    if results.measure.eq("verdict").any():
        exhibits += methods("06a_report").EXHIBITS
    if (source / "verdict.json").is_file():
        from entleak.auditing.evidence import attacks, verdicts
        from entleak.auditing.views import report

        report.write(results, verdict := verdicts.read(source / "verdict.json"), folder)
        results = attacks.with_tests(results, verdict["attacks"])
    written = save_all(exhibits, results, folder)
    print(f"Drew {len(written)} figures and tables in {folder}, from {source / 'results.csv'}")
    where = Store(arguments.out)
    counted = Current.of(name, where).find("evaluate") if name in where.studies() else []
    for result in counted:
        for path in result.folder.glob("examples.parquet"):
            private = where.home(name) / "samples"
            methods("06_figures").save_samples(pd.read_parquet(path), private)
            print(f"Tables 6 to 8 show samples, so they are private: {private}")
