"""Time each documented way in, on a small input and on one ten times as large.

    python benchmarks/waiting.py --texts news.csv [--rows 600] [--into FILE]

The file needs the columns `text` and `label`, and ten times `--rows` rows. Each step is one run of
the real command in a new process, so its imports count. The model is the two-layer BERT.

The study   `starter` on `--rows` texts, with 256 samples a model. The large one has ten times both.
inspect     The texts are repeated to make 14,600 rows, and 146,000.
A click     The slowest of one change to each of a widget's controls, in a real kernel.
The audit   `--quick`, of a model that a plain Trainer fitted to three quarters of the texts.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import nbformat
import pandas as pd

from helpers.settings import layout

HERE = Path(__file__).parent
TINY = "google/bert_uncased_L-2_H-128_A-2"
FACTORS = {"small": 1, "large": 10}
SAMPLES, INSPECTED_ROWS = 256, 14_600

Timings = Iterator[tuple[str, float]]


def seconds(folder: Path, *arguments: object) -> float:
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def entleak(folder: Path, *arguments: object) -> float:
    return seconds(folder, "-m", "entleak", *arguments)


def papermill(folder: Path, notebook: Path, study: str) -> float:
    return seconds(folder, "-m", "papermill", notebook, "out.ipynb", "-p", "study", study)


def clicks(folder: Path, name: str, study: str) -> Timings:
    """Runs the notebook with one more cell, which clicks through its widgets."""
    notebook = nbformat.read(layout.notebook_path(name), as_version=4)
    clicking = f"%run {HERE / 'clicks.py'}"
    notebook.cells.append(nbformat.v4.new_code_cell(clicking))
    nbformat.write(notebook, folder / "clicking.ipynb")
    papermill(folder, folder / "clicking.ipynb", study)
    for widget, took in json.loads((folder / "clicks.json").read_text()).items():
        yield f"a click in {widget}", took


def looking_at(folder: Path, study: str) -> Timings:
    yield "figures", entleak(folder, "figures", study)
    yield "notebook 5", papermill(folder, layout.notebook_path("05_evaluate"), study)
    yield "notebook 6", papermill(folder, layout.notebook_path("06_figures"), study)
    yield from clicks(folder, "05_evaluate", study)


def the_study(folder: Path, texts: pd.DataFrame, factor: int) -> Timings:
    yield "--help", entleak(folder, "--help")
    many = texts.sample(factor * INSPECTED_ROWS, replace=True, random_state=0)
    many.to_csv(folder / "many.csv", index=False)
    yield "inspect", entleak(folder, "inspect", "many.csv")

    texts.to_csv(folder / "texts.csv", index=False)
    run = ["run", "starter", "--corpus", "texts.csv", "--set", f"model={TINY}"]
    run += ["--set", f"generation.samples={factor * SAMPLES}"]
    yield "--dry-run", entleak(folder, *run, "--dry-run")
    yield "the study", entleak(folder, *run)
    yield "a rerun", entleak(folder, *run)
    yield "status", entleak(folder, "status")
    yield "load", seconds(folder, "-c", "import helpers; helpers.load('starter').hits")
    yield from looking_at(folder, "starter")


def the_audit(folder: Path, texts: pd.DataFrame) -> Timings:
    sys.path.append(str(HERE / "audit"))
    import ordinary

    trained = texts.head(len(texts) * 3 // 4)
    trained.to_csv(folder / "train.csv", index=False)
    texts.drop(trained.index).to_csv(folder / "control.csv", index=False)
    ordinary.train("classification", TINY, list(trained.itertuples()), folder / "model", epochs=1)
    files = ["--train", "train.csv", "--control", "control.csv", "--model", "model"]
    yield "a quick audit", entleak(folder, "audit", *files, "--base", TINY, "--quick")
    yield "exposed", entleak(folder, "exposed", "Jane Roe")
    yield from clicks(folder, "05c_people", "audit")
    yield from clicks(folder, "05b_verdict", "audit")


def measure(texts: pd.DataFrame, rows: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as temporary:
        timings = {"recorded": looking_at(Path(temporary), "recorded")}
        for size, factor in FACTORS.items():
            folder = Path(temporary) / size
            folder.mkdir()
            some = texts.sample(factor * rows, random_state=0)
            timings[size] = chain(the_study(folder, some, factor), the_audit(folder, some))
        measured = []
        for size, steps in timings.items():
            for step, took in steps:
                print(f"{size}, {step}: {took:.2f} s", file=sys.stderr)
                measured.append({"input": size, "step": step, "seconds": round(took, 2)})
    return pd.DataFrame(measured)


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--texts", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=600, help="of the small input")
    parser.add_argument("--into", type=Path, help="a CSV file for the seconds")
    return parser.parse_args(arguments)


def main() -> None:
    options = parse()
    table = measure(pd.read_csv(options.texts, dtype=str), options.rows)
    print(table.pivot_table("seconds", "step", "input", sort=False).to_string(na_rep=""))
    if options.into:
        table.to_csv(options.into, index=False)


if __name__ == "__main__":
    main()
