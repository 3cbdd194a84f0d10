"""What a release promises: its interface keeps working, and what it stored keeps opening.

Add to the lists and the archives here. Never change or remove an entry to make a test pass.
"""

import ast
import inspect
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from by_hand import count_and_store
from conftest import ROOT, TINY, entleak, succeeds

import helpers
from entleak import cli
from entleak.auditing.evidence import verdicts
from helpers.settings import layout, studies
from helpers.settings.config import Recipe, Study
from helpers.storage import manifests, results, store

DATA = Path(__file__).parent / "data"
RUNNING = "--out d --set a=b --dry-run --jobs 2 --scheduler a"
COMMANDS = [
    f"run smoke --source a=b --until finetune {RUNNING}",
    f"audit --train a --control b --model m --base n --text t --label l --names n {RUNNING}",
    "audit --train a --quick --fail-on-leak",
    "exposed name --study s --out d",
    "inspect a --text t --label l --json",
    "figures smoke --out d",
    "status --out d",
    "clean --out d --dry-run --yes",
    "init d",
    "run published --sweep a=1,2",
    "compare a b",
    "plant --train a --out d --text t --label l",
    "audit --train a --person p --canaries c",
    "inspect a --encoding cp1252",
    "audit --train a --task tagging",
    f"repair --train a --model m --share labels --epsilon 1 --texts --fail-on-leak {RUNNING}",
    "export dp_head --study s --texts --out d",
    "audit --train a --trust-inputs",
]
PARAMETERS = {
    "01_preprocess 02_entities 02b_controls": {"dataset"},
    "01b_checkpoint 03_finetune 04b_weights 04c_outputs": {"dataset", "setup", "seed"},
    "01c_outputs 03b_restore 03c_private_head": {"dataset", "setup", "seed"},
    "05a_cost": set(),
    "04_generate 04a_samples": {"dataset", "setup", "seed", "prompt"},
    "05_evaluate 05b_verdict 05c_people 06_figures": set(),
}


@pytest.mark.parametrize("line", COMMANDS)
def test_the_flags(line):
    assert cli.parser().parse_args(line.split()).command == line.split()[0]


def test_the_python_interface():
    assert {"audit", "AuditResult", "InputError", "JobError"} <= set(helpers.__all__)
    keywords = "control model base text label names out quick settings jobs scheduler".split()
    inspect.signature(helpers.audit).bind("train", **dict.fromkeys(keywords))
    inspect.signature(helpers.audit).bind("train")
    inspect.signature(helpers.audit).bind("train", predict=0, labels=0, batch_size=0, task=0)
    inspect.signature(helpers.repair).bind("train", share=0, epsilon=0, texts=0, model=0)
    assert {"recommended", "model"} <= set(helpers.RepairResult.__annotations__)
    inspect.signature(helpers.load).bind("study", out=".")
    assert {"texts", "entities", "samples", "results"} <= set(helpers.Run.__annotations__)
    assert {"verdict", "details", "report"} <= set(helpers.AuditResult.__annotations__)
    with pytest.raises(helpers.InputError, match="does not exist"):
        helpers.audit(Path("missing.csv"))


def test_the_notebooks_parameters():
    for names, coordinates in PARAMETERS.items():
        for name in names.split():
            cells = nbformat.read(layout.notebook_path(name), 4).cells
            [cell] = (cell for cell in cells if "parameters" in cell.metadata.get("tags", []))
            assert {line.targets[0].id for line in ast.parse(cell.source).body} >= {
                "study",
                "out",
                *coordinates,
            }


@pytest.mark.slow
def test_the_benchmark_prints_a_ratio_for_each_step():
    script = [sys.executable, ROOT / "benchmarks/run.py", "--json", "--repeats=1", "--model", TINY]
    run = subprocess.run(script, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    ratios = json.loads(run.stdout)["speedup"]
    steps = "sampler_exact sampler_windowed train_partial train_dp train_full matching"
    assert all(ratios[step] > 0 for step in steps.split())


def test_every_recipe_setting():
    keys = """trainable epochs learning_rate weight_decay batch_size hidden_dropout
    attention_dropout classifier_dropout cache_frozen noise_multiplier target_epsilon
    max_grad_norm delta accountant release lora_rank remedy memorize_rows memorized_below"""
    assert set(keys.split()) <= set(Recipe.model_fields)


*OLDER, NEWEST = sorted(DATA.glob("store-*.tar.xz"))
ARCHIVES = [*(pytest.param(path, marks=pytest.mark.slow) for path in OLDER), NEWEST]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_study_opens_whole(archive, tmp_path):
    """Each archive holds part of a `smoke` run, as that release wrote it."""
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    jobs = [path.parent for path in tmp_path.glob("runs/*/*/manifest.json")]
    assert jobs and all(map(manifests.whole_manifest, jobs))
    assert all(len(pd.read_parquet(path).columns) for path in tmp_path.rglob("*.parquet"))
    # A resolved study file names every setting of its release.
    assert isinstance(studies.load_study(str(tmp_path / "runs/studies/smoke/latest.yaml")), Study)

    folder = tmp_path / "figures/smoke"
    stored = json.loads((folder / "verdict.json").read_text())
    assert verdicts.read(folder / "verdict.json").items() >= stored.items()
    assert (
        len(results.read_csv(folder / "results.csv"))
        == len(pd.read_csv(folder / "results.csv")) - 1
    )
    for arguments in (["figures", "smoke"], ["status"], ["clean"]):
        run = entleak(*arguments, cwd=tmp_path)
        assert run.returncode == 0 and "cannot be checked" not in run.stdout, run.stderr
    assert "it has results, from an earlier release" in succeeds("status", cwd=tmp_path)
    assert (folder / "figure3.png").exists() and all(map(manifests.whole_manifest, jobs))
    assert (folder / "report.html").exists() == ("provenance" in stored)
    if "provenance" in stored:
        assert "(GPE, in " in entleak("exposed", "Houston", "--study", "smoke", cwd=tmp_path).stdout


def test_what_a_newer_release_stored_is_refused_and_kept(tmp_path):
    for name, read in [
        ("manifest.json", lambda p: manifests.whole_manifest(p.parent)),
        ("verdict.json", verdicts.read),
    ]:
        (tmp_path / name).write_text('{"format": 99, "verdict": "leak"}')
        with pytest.raises(helpers.InputError, match="newer entleak"):
            read(tmp_path / name)


def test_the_version_is_the_same_everywhere():
    assert f'version = "{helpers.__version__}"' in (ROOT / "pyproject.toml").read_text()
    assert f"version: {helpers.__version__}" in (ROOT / "CITATION.cff").read_text()


def test_a_store_of_0_3_loads_and_exports_its_remedies(tmp_path, monkeypatch):
    with tarfile.open(DATA / "store-0.3.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    run = helpers.load("smoke")
    assert len(run.texts) == 120 and len(run.entities) and len(run.samples) == 4 * 8
    assert run.results.equals(results.read_csv(tmp_path / "figures/smoke/results.csv"))
    for setup in ("full", "scrub", "restored"):  # Each is kept only if it gives the stored logits.
        succeeds("export", setup, "--force", "--texts")
        assert len(list(tmp_path.glob(f"models/smoke-{setup}-*/model.safetensors"))) == 1
    assert "[PERSON]" in next(tmp_path.glob("models/*scrub*-texts/train.jsonl")).read_text()


@pytest.fixture
def store_of_0_4(tmp_path):
    """It has an audit, `smoke`, and a study that was run notebook by notebook, `by_hand`."""
    with tarfile.open(DATA / "store-0.4.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize(("study", "samples"), [("smoke", 32), ("by_hand", 16)])
def test_a_store_of_0_4_loads_exports_and_redraws(study, samples, store_of_0_4):
    stored = results.read_csv(store_of_0_4 / f"figures/{study}/results.csv")
    run = helpers.load(study, store_of_0_4)
    assert (len(run.texts), len(run.samples)) == (120, samples) and run.results.equals(stored)
    assert set(run.hits.text) <= set(run.entities.text)
    succeeds("export", "partial", "--study", study, "--force", cwd=store_of_0_4)
    assert len(list(store_of_0_4.glob(f"models/{study}-partial-*/model.safetensors"))) == 1
    if study != "smoke":  # That one is redrawn with every other archive's, above.
        succeeds("figures", study, cwd=store_of_0_4)
    assert f"{study}: it has results" in succeeds("status", cwd=store_of_0_4)


def test_notebooks_5_and_6_count_a_store_of_0_4_again(store_of_0_4):
    figures = store_of_0_4 / "figures/by_hand"
    before = helpers.load("by_hand", store_of_0_4).results
    digests = json.loads((figures / "provenance.json").read_text())["digests"]
    count_and_store(store_of_0_4, study="by_hand")
    after = helpers.load("by_hand", store_of_0_4).results
    for measure in ("extraction", "accuracy", "changed_setting"):
        old, new = (results.select(one, measure).reset_index(drop=True) for one in (before, after))
        assert len(old) and old.equals(new), measure
    assert json.loads((figures / "provenance.json").read_text())["digests"] == digests


def test_a_notebook_that_ran_again_under_0_4_makes_the_later_results_stale(store_of_0_4):
    """The archive also holds notebook 2's result with `min_characters = 6`, which came last."""
    where = store.Store(store_of_0_4)
    used = {*where.pointed_at("smoke"), *where.pointed_at("by_hand")}
    [later] = set(where.root.glob("entities/*/")) - used
    where.point("by_hand", "02_entities-synthetic", later)
    with pytest.raises(helpers.InputError, match="has changed since they ran"):
        helpers.load("by_hand", store_of_0_4)


@pytest.mark.parametrize("line", ["run smoke", "audit --train embedded --quick", "init ."])
def test_copies_of_an_earlier_release_get_one_message_and_stay_as_they_are(line, tmp_path):
    notebook = nbformat.read(layout.notebook_path("03_finetune"), 4)
    del notebook.metadata["entleak"]
    (tmp_path / "notebooks").mkdir()
    nbformat.write(notebook, tmp_path / "notebooks/03_finetune.ipynb")
    (tmp_path / ".entleak").write_text('{"version": "0.3.0", "files": {}}')
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    run = entleak(*line.split(), cwd=tmp_path)
    [message] = run.stderr.splitlines()
    assert run.returncode == 2 and "run `entleak init`" in message
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_the_commands_never_import_torch():
    modules = "from entleak.cli import audit, clean, compare, exposed, figures, run, sweep"
    script = f"import sys; {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
