"""Show exhibits in a notebook, save them, and link to their files."""

import json
import os
from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
import yaml
from matplotlib.figure import Figure

from helpers.jobs.job import OpenJob
from helpers.jobs.provenance import departures, provenance_of
from helpers.settings import layout, recipes
from helpers.settings.config import Study, is_folder
from helpers.sources import catalog
from helpers.storage.results import joined, numbers, read_csv, select, table, write_csv
from helpers.views.plots import captions
from helpers.views.plots.parts import laid_out, save_figure, with_note
from helpers.views.plots.tables import Table

Draw = Callable[[pd.DataFrame], Figure | Table | None]


def _drawn(draw: Draw, results: pd.DataFrame) -> Figure | Table | None:
    """Its caption names the model, and the settings and code that are not the study's own."""
    exhibit = draw(results)
    if exhibit is None:
        return None
    caption = exhibit.caption if isinstance(exhibit, Table) else exhibit.get_supxlabel()
    note = captions.departures(results)
    if not all(name in caption for name in select(results, "model").group):
        note = f"{captions.model(results)} {note}"
    if isinstance(exhibit, Table):
        return Table(exhibit.cells, " ".join(f"{caption} {note}".split()))
    return with_note(exhibit, note.strip())


def shown(draw: Draw, results: pd.DataFrame) -> None:
    from IPython.display import Image, Markdown, display

    exhibit = _drawn(draw, results)
    if isinstance(exhibit, Figure):
        picture = BytesIO()
        with laid_out(exhibit):
            exhibit.savefig(picture, dpi=exhibit.dpi)
        display(Image(picture.getvalue()))
    else:
        display(exhibit or Markdown(f"*This run has no results for `{draw.__name__}`.*"))


def save_all(exhibits: Iterable[Draw], results: pd.DataFrame, folder: Path) -> list[str]:
    """Gives the names of those that the results have numbers for."""
    saved = []
    for draw in exhibits:
        exhibit = _drawn(draw, results)
        if exhibit is None:
            continue
        if isinstance(exhibit, Table):
            exhibit.save(folder / draw.__name__)
        else:
            save_figure(exhibit, folder / draw.__name__)
        saved.append(draw.__name__)
    return saved


def variant(draw: Callable, name: str, **arguments: str) -> Draw:
    """The same exhibit with other arguments, whose files have `name` added to theirs."""

    def varied(results: pd.DataFrame) -> Any:
        return draw(results, **arguments)

    varied.__name__ = f"{draw.__name__}_{name}"
    return varied


def beyond_the_paper(results: pd.DataFrame) -> list[Draw]:
    """The figures of the notebooks in `beyond/`. Their code is loaded only if one of them ran."""
    if results.measure.isin(["extraction_forecast", "extraction_by_texts"]).any():
        from helpers.views.beyond import forecasts, frequency

        return [forecasts.forecast, frequency.frequency]
    return []


def with_departures(results: pd.DataFrame, job: OpenJob) -> pd.DataFrame:
    """With rows for what is not the study's own, as `results.csv` gives them back."""
    rows = departures(job)
    if not job.study.predictions:  # We do not know what is behind a function.
        rows += numbers("model", {job.study.shareable_settings()["model"]: 1})
    write_csv(joined([results, table(rows)]).drop_duplicates(), job.folder / "results.csv")
    return read_csv(job.folder / "results.csv")


def _study_file(study: Study, revision: str | None) -> str:
    """A study file that repeats the run, with the model pinned, and without a private path."""
    settings = {"name": study.name} | study.shareable_settings()
    if revision and not is_folder(study.model):
        settings["model"] = f"{study.model.partition('@')[0]}@{revision}"
    settings["sources"] = {
        name: [at if catalog.is_public(at) else f"YOUR_{name.upper()}" for at in locations]
        for name, locations in study.sources.items()
    }
    for key in ("checkpoint", "predictions"):
        if getattr(study, key):
            settings[key] = f"YOUR_{key.upper()}"
    return (
        "# `entleak run study.yaml` repeats the run. provenance.json has versions and digests.\n"
        "# What may be private is left out. Give each YOUR_NAME with --source NAME=PATH, and with\n"
        "# --set any setting that is `not shown` or `a local folder`.\n"
    ) + str(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))


def save_provenance(job: OpenJob) -> None:
    """Until the audit writes its own, `verdict.json` says that there is no verdict."""
    provenance = provenance_of(job)
    reason = "The audit did not run: it is switched off, or its jobs are not finished."
    not_run = {"verdict": "inconclusive", "grade": "unknown", "reason": reason, "cause": "not_run"}
    verdict: dict[str, Any] = {
        "format": 1,
        "dataset": next(iter(job.study.datasets)),
        "setup": recipes.headline_setup(job.study),
        **not_run,
        "findings": {"names": not_run, "records": not_run},
        "recommended": None,
        **dict.fromkeys(["warnings", "setups", "not_run", "attacks"], []),
        "provenance": provenance,
    }
    for name, content in [("provenance", provenance), ("verdict", verdict)]:
        (job.folder / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
    study_file = _study_file(job.study, provenance["digests"].get("base_model"))
    (job.folder / "study.yaml").write_text(study_file, encoding="utf-8")


def links(folder: Path) -> Any:
    """Links as seen from this notebook's folder, or from `runs/`, where papermill's copy goes."""
    from IPython.display import Markdown

    first = ["report.html", "results.csv"]
    names = [name for name in first if (folder / name).is_file()]
    names += sorted(path.name for form in ("png", "csv") for path in folder.glob(f"*.{form}"))
    names = list(dict.fromkeys(names))
    root = layout.working_folder()
    if not folder.resolve().is_relative_to(root):  # JupyterLab serves no file from there.
        listed = ", ".join(f"`{name}`" for name in names)
        return Markdown(f"Under `out`, in `{folder.parent.name}/{folder.name}`: {listed}")
    here = root / "runs" if Path.cwd() == root else Path.cwd()
    way = os.path.relpath(folder.resolve(), here)
    return Markdown(" · ".join(f"[{name}]({quote(f'{way}/{name}')})" for name in names))
