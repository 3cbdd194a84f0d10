"""Runs side by side, from each one's `results.csv` and `provenance.json`."""

import base64
import html
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from helpers.errors import InputError
from helpers.models.hub import read_json
from helpers.settings.config import PAPER_SAMPLES
from helpers.settings.studies import as_text, flattened
from helpers.storage.results import read_csv, select
from helpers.views.plots.parts import as_percent, legend, panels, points
from helpers.views.plots.style import setup_styles, title
from helpers.views.plots.tables import Table, signed, with_interval
from helpers.views.rates import comparable, over_seeds, with_samples

Runs = Mapping[str, Path]
HEADINGS = ("Setting", "Measure", "Dataset", "Setup", "Samples")
_PLAIN = ("ε", "Largest effect")
_HOW = "Means over seeds, with an interval that spans their 95% intervals."
_LABELS = {"target_epsilon": "Privacy budget ε", "top_p": "Top-p", "top_k": "Top-k"}


def _headlines(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each measure, dataset, setup and number of samples."""
    where: dict[str, Any] = {"matching": "substring", "entity_set": "all", "entity_type": "ALL"}
    tests = select(results, "effect").query("group != 'bag_of_words'").sort_values("value")
    counted = with_samples(results, "extraction", **where)
    ahead = with_samples(results, "extraction_forecast", **where).assign(samples=PAPER_SAMPLES)
    parts = [
        select(results, "accuracy").assign(measure="Accuracy"),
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


def _results(folder: Path) -> pd.DataFrame:
    if not (folder / "results.csv").is_file():
        raise InputError(f"{folder} holds no results.csv. Give a study's folder under figures/.")
    if (results := read_csv(folder / "results.csv")).empty:
        raise InputError(f"{folder / 'results.csv'} holds no results.")
    return results


def _provenance(folder: Path) -> dict[str, Any] | None:
    if (path := folder / "provenance.json").is_file():
        return read_json(path)
    # Where 0.2 and 0.3 kept it.
    return (
        read_json(path).get("provenance") if (path := folder / "verdict.json").is_file() else None
    )


def _settings(folder: Path) -> dict[str, str]:
    """All that it records, or else the few that its results do."""
    results = _results(folder)
    edited = {
        heading: ", ".join(select(results, measure).group.str.split().str[0].unique()) or "none"
        for measure, heading in [("edited", "edited code"), ("by_hand", "run by hand")]
    }
    if provenance := _provenance(folder):
        digests = flattened(provenance["digests"], "digest of ")
        found = flattened(provenance["settings"]) | {
            k: as_text(v).strip('["')[:12] for k, v in digests.items()
        }
        return {key: as_text(value) for key, value in found.items() if key != "changed"} | edited
    return (
        select(results, "setting").groupby("group").value.max().map("{:g}".format).to_dict()
        | edited
    )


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
        results = _results(folder)
        for row in _headlines(results).itertuples():
            samples = f"{row.samples:,.0f}" if pd.notna(row.samples) else None
            cell = with_interval(row, signed) if row.measure in _PLAIN else with_interval(row)
            lines.setdefault((row.measure, row.dataset, row.setup, samples), {})[name] = cell
        for row in select(results, "verdict").itertuples():
            lines.setdefault(("Verdict", row.dataset, row.setup, None), {})[name] = str(row.group)
    rows = [
        [measure, title(dataset), title(setup), samples, *map(cells.get, runs)]
        for (measure, dataset, setup, samples), cells in lines.items()
    ]
    caption = f"{_HOW} Extraction is of all entities, by substring matching."
    return Table(pd.DataFrame(rows, columns=[*HEADINGS[1:], *runs]), caption)


def _sweep_panels(setting: str, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = {}
    for name, own in rows.groupby("measure", sort=False):
        measure = str(name)
        if measure.startswith("Extracted"):
            heading = f"Entities, {measure.partition(', ')[2]} prompts"
            if setting == "samples":  # The axis itself has their number.
                groups[heading] = own
            else:
                groups |= {f"{heading}\n{scale}": part for scale, part in comparable(own).items()}
        elif measure == "ε":
            if setting != "target_epsilon" and own.groupby("line").value.nunique().max() > 1:
                groups["Privacy spent, ε"] = own
        elif not measure.startswith("Forecast"):
            groups[measure] = own
    return groups


def sweep(key: str, runs: Runs) -> Figure:
    """Accuracy and extraction against the swept value, which names each run."""
    setting = key.rpartition(".")[2]
    values = pd.to_numeric(pd.Series(list(runs)), errors="coerce")
    places = values if values.notna().all() else pd.Series(range(len(runs)))
    parts = [
        _headlines(_results(at)).assign(x=x) for x, at in zip(places, runs.values(), strict=True)
    ]
    rows = pd.concat(parts).sort_values("x", kind="stable")
    rows["line"] = rows.setup if rows.dataset.nunique() == 1 else rows.setup + ", " + rows.dataset
    groups, styles = _sweep_panels(setting, rows), setup_styles(rows.line)
    columns = 2 if len(groups) == 4 else max(1, min(3, len(groups)))
    caption = f"One run for each value of {key}. {_HOW} A dashed line is the same in every run."
    figure, grid = panels(math.ceil(len(groups) / columns) or 1, columns, 2.4, caption)
    for axes, (heading, shown) in zip(grid.flat, groups.items(), strict=False):
        for line, own in shown.groupby("line", sort=False):
            style = styles[str(line)]
            if len(own) == len(runs) and own.value.nunique() == 1:
                axes.plot(own.x, own.value, linestyle="--", linewidth=1, clip_on=False, **style)
            else:
                points(axes, own.x, own, linestyle="-", capsize=2, clip_on=False, **style)
        if places.min() > 0 and places.max() >= 8 * places.min():
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(places, [name[-16:] for name in runs])
        axes.set_title(heading, size=8.5)
        axes.set_xlabel(_LABELS.get(setting, title(setting)))
        if shown.measure.iloc[0] not in _PLAIN:
            axes.set_ylim(bottom=0)
            as_percent(axes.yaxis)
    for axes in grid.flat[len(groups) :]:
        axes.remove()
    legend(figure)
    return figure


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
    shown = (
        f'<figure style="flex: 1 1 24em; margin: 0"><b>{html.escape(run)}</b>'
        f'<img src="data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"></figure>'
        for run, folder in runs.items()
        if (path := folder / f"{name}.png").is_file()
    )
    return f'<div style="display: flex; flex-wrap: wrap; gap: 1em">{"".join(shown)}</div>'
