"""Runs side by side, from each one's `results.csv` and `provenance.json`."""

import base64
import html
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from helpers.errors import InputError
from helpers.models.hub import read_json
from helpers.settings.config import PAPER_SAMPLES
from helpers.settings.studies import as_text, flattened
from helpers.storage.results import read_csv, select
from helpers.views.plots.style import title
from helpers.views.plots.tables import Table, signed, with_interval
from helpers.views.rates import over_seeds, with_samples

Runs = Mapping[str, Path]
HEADINGS = ("Setting", "Measure", "Dataset", "Setup", "Samples")
NOT_SHARES = ("ε", "Largest effect")
OVER_SEEDS = "Means over seeds, with an interval that spans their 95% intervals."


def headlines(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each measure, dataset, setup and number of samples."""
    where: dict[str, Any] = {"matching": "substring", "entity_set": "all", "entity_type": "ALL"}
    tests = select(results, "effect").query("group != 'bag_of_words'").sort_values("value")
    counted = with_samples(results, "extraction", **where)
    ahead = with_samples(results, "extraction_forecast", **where).assign(samples=PAPER_SAMPLES)
    parts = [
        select(results, "accuracy").assign(measure="Accuracy", samples=math.nan),
        select(results, "epsilon").assign(measure="ε"),
        *(
            own.assign(measure=f"Extracted, {at}")
            for at, own in counted.groupby("prompt", sort=False)
        ),
        *(own.assign(measure=f"Forecast, {at}") for at, own in ahead.groupby("prompt", sort=False)),
        tests.groupby(["dataset", "setup"]).tail(1).sort_index().assign(measure="Largest effect"),
    ]
    means = over_seeds(pd.concat(parts), ["measure", "dataset", "setup", "samples"])
    return means.dropna(subset="value").reset_index()


def results_in(folder: Path) -> pd.DataFrame:
    if not (folder / "results.csv").is_file():
        raise InputError(f"{folder} holds no results.csv. Give a study's folder under figures/.")
    results = read_csv(folder / "results.csv")
    if results.empty:
        raise InputError(f"{folder / 'results.csv'} holds no results.")
    return results


def _provenance(folder: Path) -> dict[str, Any] | None:
    if (folder / "provenance.json").is_file():
        return read_json(folder / "provenance.json")
    if (folder / "verdict.json").is_file():  # Where 0.2 and 0.3 kept it.
        return read_json(folder / "verdict.json").get("provenance")
    return None


def _settings(folder: Path) -> dict[str, str]:
    """All that it records, or else the few that its results do."""
    results = results_in(folder)
    edited = {
        heading: ", ".join(select(results, measure).group.str.split().str[0].unique()) or "none"
        for measure, heading in [("edited", "edited code"), ("by_hand", "run by hand")]
    }
    provenance = _provenance(folder)
    if not provenance:
        recorded = select(results, "setting").groupby("group").value.max()
        return recorded.map("{:g}".format).to_dict() | edited
    settings = {key: as_text(value) for key, value in flattened(provenance["settings"]).items()}
    settings.pop("changed", None)
    for key, digest in flattened(provenance["digests"], "digest of ").items():
        settings[key] = as_text(digest).strip('["')[:12]
    return settings | edited


def differences(runs: Runs) -> Table:
    every = pd.DataFrame({name: _settings(folder) for name, folder in runs.items()})
    differing = every[every.nunique(axis=1, dropna=False) > 1].reset_index(names="Setting")
    return Table(
        differing, "The settings that differ." if len(differing) else "No setting differs."
    )


def side_by_side(runs: Runs) -> Table:
    """Rates from unlike numbers of samples get rows of their own."""
    lines: dict[tuple, dict[str, str]] = {}
    for name, folder in runs.items():
        results = results_in(folder)
        for row in headlines(results).itertuples():
            samples = f"{row.samples:,.0f}" if pd.notna(row.samples) else None
            cell = with_interval(row, signed) if row.measure in NOT_SHARES else with_interval(row)
            lines.setdefault((row.measure, row.dataset, row.setup, samples), {})[name] = cell
        for row in select(results, "verdict").itertuples():
            lines.setdefault(("Verdict", row.dataset, row.setup, None), {})[name] = str(row.group)
    rows = [
        [measure, title(dataset), title(setup), samples, *map(cells.get, runs)]
        for (measure, dataset, setup, samples), cells in lines.items()
    ]
    caption = f"{OVER_SEEDS} Extraction is of all entities, by substring matching."
    return Table(pd.DataFrame(rows, columns=[*HEADINGS[1:], *runs]), caption)


def latest_runs(current: Path | None, most: int = 3) -> dict[str, Path]:
    """This folder and the last ones beside it that have other numbers, each with a name."""
    if current is None:
        return {}
    beside = sorted(current.parent.glob("*/manifest.json"), key=lambda path: -path.stat().st_mtime)
    by_numbers: dict[bytes, Path] = {}
    for folder in [current, *(path.parent for path in beside)]:
        if len(by_numbers) < most and (folder / "results.csv").is_file():
            by_numbers.setdefault((folder / "results.csv").read_bytes(), folder)
    folders = list(by_numbers.values())
    differing = differences({str(n): folder for n, folder in enumerate(folders)}).cells.head(3)
    runs: dict[str, Path] = {}
    for place, folder in enumerate(folders):
        values = differing[str(place)].fillna("as in the study")
        name = "; ".join(differing.Setting + ": " + values) or "this run"
        runs[f"{name} ({place} before)" if name in runs else name] = folder
    return runs


def figures_of(runs: Runs, name: str) -> str:
    """One figure of each run, side by side, as HTML."""
    shown = ""
    for run, folder in runs.items():
        path = folder / f"{name}.png"
        if path.is_file():
            picture = base64.b64encode(path.read_bytes()).decode()
            shown += f'<figure style="flex: 1 1 24em; margin: 0"><b>{html.escape(run)}</b>'
            shown += f'<img src="data:image/png;base64,{picture}"></figure>'
    return f'<div style="display: flex; flex-wrap: wrap; gap: 1em">{shown}</div>'
