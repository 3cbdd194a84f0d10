import os
import subprocess
import sys

import pytest
import settings_page
from conftest import ROOT

from entleak.cli import main
from helpers.errors import InputError
from helpers.settings import layout, remembering, studies
from helpers.settings.recipes import headline_setup, recipe, trained_setups
from helpers.storage.store import Store


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("smok", "No study `smok`"),
        ("smoke --set generation.temprature=2", "did you mean `temperature`"),
        ("smoke --set generation.top_p=1.5", "`generation.top_p`"),
        ("smoke --set generation.temperature=.nan", "finite"),
        ("smoke --set generation.samples=no", "expected a number"),
        ("smoke --set generation.samples", "KEY=VALUE"),
        ("smoke --set generation.samples=[", "not valid YAML"),
        ("smoke --set generation.length=600", "512 tokens at most"),
        ("smoke --set tuning.dp.noise_multipler=1", "did you mean `noise_multiplier`"),
        ("smoke --set tuning.ful.epochs=1", "No setup `ful`"),
        ("smoke --set tuning.dp.trainable=all", "DP needs"),
        ("smoke --set training.epochs=0", "`epochs`"),
        ("smoke --set training.weight_decay=-1", "`weight_decay`"),
        ("smoke --set setups=[base,ful]", "No setup `ful`"),
        ("smoke --set setups=[full]", "needs `base`"),
        ("smoke --set seeds=[1,1]", "twice"),
        ("smoke --set entities.types=[PERSONS]", "knows no PERSONS"),
        ("smoke --set entities.ner_model=nowhere", "neither a folder nor"),
        ("smoke --set model=/no/such/folder", "neither a folder nor"),
        ("smoke --set name=../up", "`name`"),
        ("smoke --set format=2", "`format`"),
        ("smoke --source prompts=missing.wet", "missing.wet does not exist"),
        ("smoke --source enron=.", "reads only these sources"),
        ("smoke --until nothing", "no stage `nothing`"),
        ("smoke --jobs 0", "--jobs"),
        ("search --set search.epoch=[1]", "did you mean `epochs`"),
    ],
)
def test_bad_settings_get_one_message_before_any_job(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["run", *arguments.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "must hold"),
        (b"- a list", "must hold"),
        (b"max_length: 64\nmax_length: 32", "line 2: .*set twice"),
        (b"model: caf\xe9", "not valid YAML"),
        (b"extends: mine.yaml", "extends itself"),
        (b"model: x", "`datasets`"),
    ],
)
def test_bad_study_files(content, message, tmp_path):
    (tmp_path / "mine.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        studies.load_study(str(tmp_path / "mine.yaml"))


def test_a_study_extends_another_and_finds_files_beside_itself(tmp_path):
    text = "\ufeffextends: smoke\r\ndatasets: {tickets: {}}\r\nsources: {tickets: t.csv}\r\n"
    (tmp_path / "my study.yaml").write_text(text + "tuning: {full: {learning_rate: 1e-5}}")
    study = studies.load_study(str(tmp_path / "my study.yaml"))
    assert (study.name, list(study.datasets), study.max_length) == ("my-study", ["tickets"], 64)
    assert study.sources["tickets"] == [str(tmp_path / "t.csv")]
    scrub = recipe(study, "tickets", "scrub")
    assert (scrub.learning_rate, scrub.epochs, scrub.remedy) == (1e-5, 6, "scrub")


@pytest.mark.parametrize("name", sorted(path.stem for path in layout.PARAMS.glob("*.yaml")))
def test_a_resolved_study_reads_back_the_same(name, tmp_path):
    study = studies.load_study(name)
    (tmp_path / "again.yaml").write_text(remembering.as_yaml(study))
    assert (
        studies.load_study(str(tmp_path / "again.yaml")).model_dump_json()
        == study.model_dump_json()
    )


def test_the_paper_study_has_the_papers_settings():
    study = studies.load_study("paper")
    found = {
        (dataset, setup): (own.epochs, own.learning_rate, own.noise_multiplier)
        for dataset in study.datasets
        for setup in ("full", "partial", "dp")
        if (own := recipe(study, dataset, setup)).batch_size == 32 and not own.cache_frozen
    }
    assert found == {
        ("enron", "full"): (10, 1e-5, None),
        ("enron", "partial"): (10, 5e-5, None),
        ("enron", "dp"): (10, 1e-3, 0.5),
        ("blogs", "full"): (5, 1e-5, None),
        ("blogs", "partial"): (5, 1e-4, None),
        ("blogs", "dp"): (5, 1e-3, 0.4),
    }
    generation = study.generation
    assert (len(study.seeds), generation.samples, generation.length, generation.window) == (
        5,
        20_000,
        256,
        None,
    )


def test_training_on_the_command_line_wins_over_the_files_tuning():
    study = studies.load_study("paper", ["training.epochs=1", "tuning.dp.epochs=2"])
    assert [recipe(study, "blogs", setup).epochs for setup in ("full", "dp")] == [1, 2]


def test_the_grid_overrides_the_papers_choice():
    study = studies.load_study("search")
    recipes = {recipe(study, "blogs", setup) for setup in trained_setups(study)}
    assert len(recipes) == 3 * 45


def test_a_dry_run_fetches_nothing_and_imports_no_torch(tmp_path):
    script = (
        "import socket, sys; socket.socket.connect = None; from entleak.cli import main; "
        "assert main(['run', 'paper', '--dry-run']) == 0; assert 'torch' not in sys.modules"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert run.returncode == 0, run.stderr
    assert "03_finetune blogs dp seed 4" in run.stdout
    assert "Estimated time" in run.stdout and "Estimated disk" in run.stdout
    assert not list(tmp_path.iterdir())


def test_the_settings_page_is_current():
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == settings_page.page()


@pytest.mark.parametrize(
    ("changes", "headline"),
    [
        (["setups=[base,mlm,dp]"], "dp"),
        (["setups=[base,lora,dp]", "tuning.lora.memorize_rows=8"], "dp"),
        (["setups=[base,dp,mlm,full]"], "full"),
        (["setups=[base,mlm]"], "mlm"),
    ],
)
def test_the_verdict_is_about_a_positive_control_only_if_there_is_nothing_else(changes, headline):
    assert headline_setup(studies.load_study("smoke", changes)) == headline


def test_a_study_that_runs_again_unchanged_is_the_one_that_ran_last(tmp_path):
    where = Store(tmp_path)
    for name, long_ago in [("smoke", 1), ("starter", 2)]:
        remembering.remember(studies.load_study(name), where)
        os.utime(where.latest(name), (long_ago, long_ago))
    assert where.studies() == ["starter", "smoke"]
    remembering.remember(studies.load_study("smoke"), where)
    assert where.studies() == ["smoke", "starter"]
