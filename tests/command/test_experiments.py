"""Sweeps, comparisons, and a run as tables."""

import os
import shutil

import pandas as pd
import pytest
from conftest import entleak, succeeds

import helpers
from entleak.cli import sweep
from helpers.settings import studies
from helpers.storage import results
from helpers.views import comparing


def test_a_sweep_runs_each_value_and_shares_the_rest(swept, small):
    def jobs(folder, stage):
        return len(list(folder.glob(f"runs/{stage}/*/")))

    assert [
        jobs(swept, stage) / jobs(small, stage) for stage in ("finetune", "probe", "generate")
    ] == [1, 1, 2]
    folder = swept / "figures/small-generation.temperature"
    table = pd.read_csv(folder / "sweep.csv").set_index(["Measure", "Setup"])[["2.0", "0.5"]]
    assert table.loc["Accuracy"].nunique(axis=1).eq(1).all()
    assert table.loc["Extracted, naive"].nunique(axis=1).eq(2).any()
    assert (folder / "sweep.png").stat().st_size > 10_000
    assert (
        "Changed from the study: generation.temperature=0.5."
        in (swept / "figures/small-generation.temperature-0.5/table4.md").read_text()
    )
    assert "Changed from" not in (swept / "figures/small/table4.md").read_text()


def test_compare_names_the_settings_that_differ(swept, tmp_path):
    runs = ["figures/small", "figures/small-generation.temperature-0.5"]
    settings, numbers = succeeds("compare", *runs, cwd=swept).split("\n\n")
    assert settings.splitlines()[2:] == ["generation.temperature  2.0    0.5"]
    accuracy = results.select(
        helpers.load("small", swept).results, "accuracy", setup="dp"
    ).value.item()
    assert numbers.count(f"{accuracy:.1%} (") >= 2

    shutil.copy(swept / runs[0] / "results.csv", tmp_path)  # With no verdict.json beside it.
    assert "Verdict" in succeeds("compare", tmp_path, runs[1], cwd=swept)
    for folders, message in [
        ([runs[0]] * 2, "two or more"),
        ([runs[0], "runs"], "holds no results.csv"),
    ]:
        run = entleak("compare", *folders, cwd=swept)
        assert run.returncode == 2 and message in run.stderr


def test_the_last_notebook_finds_the_earlier_runs(swept):
    latest = comparing.latest_runs(max(swept.glob("runs/figures/*/"), key=os.path.getmtime))
    assert comparing.differences(latest).cells.iloc[0, :2].tolist() == [
        "generation.temperature",
        "0.5",
    ]


def test_a_run_loads_as_tables(swept):
    run, colder = (
        helpers.load(name, swept) for name in ("small", "small-generation.temperature-0.5")
    )
    assert run.texts.split.value_counts().to_dict() == {"train": 160, "test": 40}
    assert set(run.samples.setup) == {"base", "full", "dp"} and set(run.samples.prompt_kind) == {
        "naive"
    }
    assert run.samples.prompt.equals(colder.samples.prompt) and not run.samples.text.equals(
        colder.samples.text
    )
    [count] = results.select(run.results, "entities", entity_set="all", entity_type="ALL").value
    assert len(run.entities) == count
    with pytest.raises(helpers.InputError, match="No study `other`"):
        helpers.load("other", swept)


def test_an_unfinished_run_does_not_load_as_the_one_before_it(small, tmp_path):
    folder = shutil.copytree(small, tmp_path / "out")
    succeeds("run", "small.yaml", "--set=split.seed=1", "--until=preprocess", cwd=folder)
    with pytest.raises(helpers.InputError, match="Run the study to its end"):
        helpers.load("small", folder)


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("generation.temprature=1,2", "did you mean `temperature`"),
        ("generation.temperature=1,-2", "`generation.temperature`"),
        ("generation.length=32,600", "512 tokens at most"),
        ("tuning.dp.target_epsilon=1,a", "`target_epsilon`"),
        ("generation.temperature=1", "two or more values"),
        ("generation.temperature=1,1.0", "a value twice"),
        ("generation.temperature=1,,2", "not valid YAML"),
        ("generation.temperature", "KEY=A,B,C"),
        ("sources.prompts=embedded,missing.txt", "does not exist"),
    ],
)
def test_a_bad_sweep_gets_one_message_before_any_job(sweep, message, tmp_path):
    run = entleak("run", "smoke", "--sweep", sweep, cwd=tmp_path)
    [line] = run.stderr.splitlines()
    assert run.returncode == 2 and message in line and not list(tmp_path.glob("runs/*/*/"))


def test_a_comma_in_brackets_belongs_to_its_value():
    assert sweep.swept("seeds=[0, 1],[2], null") == ("seeds", ["[0, 1]", "[2]", "null"])


def test_only_settings_that_bear_on_results_count_as_changed():
    changes = [
        "name=mine",
        "max_length=64",
        "tuning.dp={epochs: 2}",
        "entities.patterns={A: Zorva}",
        "hardware.threads=1",
    ]
    assert studies.changed_settings(studies.load_study("smoke", changes)) == [
        "tuning.dp.epochs=2",
        "entities.patterns.A=not shown",
    ]
