"""The paper's study by itself, and its notebooks under plain papermill."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from by_hand import by_hand
from conftest import ROOT, entleak, papermill, succeeds

import helpers
from entleak.planning import code
from helpers import InputError
from helpers.jobs.coordinates import Job
from helpers.jobs.current import Current
from helpers.jobs.parameters import changes_from, with_changes
from helpers.jobs.steps import STEPS
from helpers.settings import layout, recipes, studies
from helpers.storage import results
from helpers.storage.store import Store


def test_the_notebooks_folder_holds_the_six():
    assert [path.name[:3] for path in sorted(layout.NOTEBOOKS.glob("*.ipynb"))] == [
        f"0{number}_" for number in range(1, 7)
    ]


def test_with_the_audit_off_only_the_six_run_and_nothing_is_planted_or_judged(paper):
    ran = {path.name[:3] for path in paper.glob("runs/studies/paper/*.ipynb")}
    assert ran == {f"0{number}_" for number in range(1, 7)}
    found = results.read_csv(paper / "figures/paper/results.csv")
    assert set(results.select(found, "rows").group) == {"train", "test"}
    printed = succeeds("run", "paper.yaml", cwd=paper)
    assert not any(word in printed.lower() for word in ("verdict", "leak", "inconclusive"))
    assert json.loads((paper / "figures/paper/verdict.json").read_text())["cause"] == "not_run"


def test_the_six_notebooks_do_not_import_the_audit_or_the_runner():
    for stage in STEPS:
        reached = code.dependencies(
            code.working(code.cells(layout.notebook_path(Job(stage).notebook)))
        )
        assert len(reached) > 10
        assert not [name for name in reached if re.match(r"entleak\.(?!readers)", name)]


@pytest.mark.slow
def test_a_setups_file_names_its_setup_and_its_values_are_the_ones_that_run(paper, tmp_path):
    folder = shutil.copytree(paper, tmp_path / "out")
    before = Current.of("paper", Store(folder)).one("finetune", setup="full")
    options = ["-p", "epochs", "2", "-f", ROOT / "params/setups/dp.yaml"]
    run = papermill("03_finetune.ipynb", *options, cwd=folder)
    assert run.returncode == 0, run.stderr
    full, dp = Current.of("paper", Store(folder)).find("finetune")
    recipe = dp.manifest["settings"]["recipe"]
    assert full == before and (recipe["epochs"], recipe["learning_rate"]) == (2, 1e-3)


def test_every_setups_file_names_its_setup():
    for path in layout.PARAMS.glob("setups/**/*.yaml"):
        assert yaml.safe_load(path.read_text())["setup"] == path.stem


def test_a_copied_file_that_still_names_another_setup_is_refused(tmp_path):
    succeeds("init", tmp_path)
    shutil.copy(layout.PARAMS / "setups/dp.yaml", tmp_path / "params/setups/mine.yaml")
    run = entleak("run", "smoke", "--set=setups=[base,mine]", "--dry-run", cwd=tmp_path)
    assert run.returncode == 2 and "must say `setup: mine`" in run.stderr


@pytest.mark.parametrize(
    ("stage", "given", "key", "value"),
    [
        ("finetune", {"learning_rate": "1e-3"}, "learning_rate", 1e-3),
        ("finetune", {"epochs": 3}, "epochs", 3),  # The dataset's own tuning has 10.
        ("finetune", {"noise_multiplier": 2}, "target_epsilon", None),
        ("finetune", {"trainable": '["*.bias"]'}, "trainable", ["*.bias"]),
        ("generate", {"window": 0}, "window", None),
    ],
)
def test_a_parameter_wins_over_the_study(stage, given, key, value):
    changes = changes_from(STEPS[stage], Job(stage, "enron", "dp", 0), given | {"setup": "dp"})
    study = with_changes(studies.load_study("recording"), changes)
    changed = recipes.recipe(study, "enron", "dp") if stage == "finetune" else study.generation
    assert getattr(changed, key) == value
    assert study.changed


@pytest.mark.slow
def test_papermill_stops_at_a_parameter_that_does_not_exist(paper, tmp_path):
    options = ["-p", "study", paper / "paper.yaml", "-p", "learningrate", "0.1"]
    run = papermill("03_finetune.ipynb", *options, cwd=tmp_path)
    assert run.returncode and "did you mean `learning_rate`?" in run.stderr


def test_a_missing_input_names_the_notebook_to_run_first(tmp_path):
    with pytest.raises(InputError, match="Run 01_preprocess.ipynb first"):
        by_hand(tmp_path, "05_evaluate", study="starter")


def test_a_study_with_the_audit_on_steps_through_the_papers_notebooks_too(small, tmp_path):
    by_hand(tmp_path, "01_preprocess", study=str(small / "small.yaml"))
    by_hand(tmp_path, "02_entities")
    with pytest.raises(InputError, match="Run audit/01a_texts.ipynb first"):
        by_hand(tmp_path, "02a_tagger")
    by_hand(tmp_path, "01a_texts")
    with pytest.raises(InputError, match="Run 02_entities.ipynb first"):
        by_hand(tmp_path, "02a_tagger")
    for notebook in ("02_entities", "02a_tagger"):
        by_hand(tmp_path, notebook)
    ours, batch = (Current.of("small", Store(at)).one("tagger") for at in (tmp_path, small))
    assert ours.digests == batch.digests


@pytest.mark.slow
def test_the_manuals_papermill_loop_gives_the_results_of_the_command(paper, tmp_path):
    page = (ROOT / "docs/study.md").read_text()
    [loop] = re.findall(r"(?s)```bash\n(papermill notebooks/01_preprocess.*?)```", page)
    loop = loop.replace("-p study starter", f"-p study {paper / 'paper.yaml'}")
    succeeds("init", tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = ["bash", "-ec", loop.replace("full partial dp", "full dp")]
    subprocess.run(script, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    looped, batch = (helpers.load("paper", at).results for at in (tmp_path, paper))
    assert looped[looped.measure != "by_hand"].reset_index(drop=True).equals(batch)
    ours, theirs = (
        json.loads((at / "figures/paper/provenance.json").read_text()) for at in (tmp_path, paper)
    )
    assert ours == theirs and set(ours["digests"]) == {
        "sources",
        "base_model",
        "checkpoint",
        "ner_model",
    }


def test_a_kind_of_prompt_and_a_method_of_ones_own_are_trained_sampled_and_counted(paper, tmp_path):
    folder = shutil.copytree(paper, tmp_path / "out")
    succeeds("init", folder)
    (folder / "params/setups/biases.yaml").write_text(
        'trainable: ["*.bias", "classifier.*"]\nepochs: 1'
    )
    (folder / "greetings.txt").write_bytes(b"\xef\xbb\xbfDear Ms\r\n\r\nPlease call\r\n")
    changes = ["setups=[base,biases]", "generation={prompts: [greetings], samples: 8}"]
    options = [f"--set={change}" for change in changes]
    assert "--source greetings=PATH" in entleak("run", "paper.yaml", *options, cwd=folder).stderr
    succeeds("run", "paper.yaml", *options, "--source=greetings=greetings.txt", cwd=folder)
    run = helpers.load("paper", folder)
    assert set(run.samples.prompt) == {"Dear Ms", "Please call"}
    rates = results.select(run.results, "extraction")
    assert set(zip(rates.setup, rates.prompt, strict=True)) == {
        ("base", "greetings"),
        ("biases", "greetings"),
    }
