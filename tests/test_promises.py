"""What a release promises: its interface keeps working, and what it stored keeps opening.

Add to the lists and the archives here. Never change or remove an entry to make a test pass.
"""

import ast
import inspect
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, SMALL, TINY, entleak, succeeds

import helpers
from helpers import cli
from helpers.evidence import verdicts
from helpers.pipeline import code
from helpers.settings import layout, studies
from helpers.settings.config import Recipe, Study
from helpers.storage import results, store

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
]
PARAMETERS = {
    "01_preprocess 02_entities 02b_controls": {"dataset"},
    "01b_checkpoint 03_finetune 04b_probe": {"dataset", "setup", "seed"},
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


@pytest.mark.parametrize("archive", sorted(DATA.glob("store-*.tar.xz")), ids=lambda path: path.name)
def test_a_stored_study_opens_whole(archive, tmp_path):
    """Each archive holds part of a `smoke` run, as that release wrote it."""
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    jobs = [path.parent for path in tmp_path.glob("runs/*/*/manifest.json")]
    assert jobs and all(map(store.whole_manifest, jobs))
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
    assert (folder / "figure3.png").exists() and all(map(store.whole_manifest, jobs))
    assert (folder / "report.html").exists() == ("provenance" in stored)
    if "provenance" in stored:
        assert "(GPE, in " in entleak("exposed", "Houston", "--study", "smoke", cwd=tmp_path).stdout


def test_what_a_newer_release_stored_is_refused_and_kept(tmp_path):
    for name, read in [
        ("manifest.json", lambda p: store.whole_manifest(p.parent)),
        ("verdict.json", verdicts.read),
    ]:
        (tmp_path / name).write_text('{"format": 99, "verdict": "leak"}')
        with pytest.raises(helpers.InputError, match="newer entleak"):
            read(tmp_path / name)


def test_the_version_is_the_same_everywhere():
    assert f'version = "{helpers.__version__}"' in (ROOT / "pyproject.toml").read_text()
    assert f"version: {helpers.__version__}" in (ROOT / "CITATION.cff").read_text()


@pytest.fixture
def copies_of_0_2(tmp_path):
    """A folder as 0.2's `entleak init` left it."""
    with tarfile.open(DATA / "copies-0.2.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    (tmp_path / ".entleak").write_text("entleak runs the notebooks and params in this folder.\n")
    return tmp_path


def test_every_name_that_the_notebooks_of_0_2_use_is_there(copies_of_0_2):
    used = 0
    for path in copies_of_0_2.glob("notebooks/*.ipynb"):
        nodes = [node for cell in code.cells(path) for node in ast.walk(ast.parse(cell.source))]
        names = {}
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("helpers"):
                exec(ast.unparse(node), names)
        for node in nodes:
            if isinstance(node, ast.Attribute) and inspect.ismodule(
                module := names.get(ast.unparse(node.value))
            ):
                assert hasattr(module, node.attr), (path.name, ast.unparse(node))
                used += 1
    assert used > 100


def test_the_copies_of_0_2_still_run_and_an_edit_in_them_counts(copies_of_0_2, small):
    folder = copies_of_0_2
    path = folder / "notebooks/01_preprocess.ipynb"
    path.write_text(
        path.read_text().replace('{\\"random_controls\\"', '{\\"mine\\": 7, \\"random_controls\\"')
    )
    study = SMALL | {"setups": [*SMALL["setups"], "mlm", "scrub"]}
    study["tuning"] = SMALL["tuning"] | {"mlm": {"epochs": 1}, "scrub": {"epochs": 1}}
    study["audit"] = SMALL["audit"] | {"people": True, "extra_attacks": ["certainty"]}
    (folder / "small.yaml").write_text(json.dumps(study))

    def measured(out):
        return results.read_csv(out / "figures/small/results.csv")

    def numbers(out):
        rows = measured(out).query("measure in ['accuracy', 'extraction', 'effect']")
        # Names are paired otherwise now, and the other attacks are new.
        same = rows.group.isin(["record_membership", "label_only"]) | rows.group.isna()
        rows = rows[rows.setup.isin(SMALL["setups"]) & same]
        return rows.reset_index(drop=True)

    printed = succeeds("run", "small.yaml", cwd=folder)
    assert "from entleak 0.2, are older" in printed and "notebooks/03_finetune.ipynb" in printed
    assert results.select(measured(folder), "setting", group="mine").value.tolist() == [7]
    pd.testing.assert_frame_equal(numbers(folder), numbers(small))
    assert "(GPE, in " in succeeds("exposed", "Houston", "--study", "small", cwd=folder)

    # Renewing some of the copies leaves old and new notebooks side by side.
    for name in ("05b_verdict", "05c_people"):
        (folder / f"notebooks/{name}.ipynb").unlink()
    before = set(folder.glob("[np]*/**/*.*"))
    printed = succeeds("init", folder)
    copied = {path.stem for path in set(folder.glob("[np]*/**/*.*")) - before}
    assert {"05b_verdict", "05c_people"} <= copied and f"Copied {len(copied)} files" in printed
    assert "05b_verdict.ipynb" not in succeeds("run", "small.yaml", "--until=people", cwd=folder)
    first, second = (
        pd.read_parquet(path) for path in folder.glob("runs/verdict/*/results.parquet")
    )
    effects = (results.select(one, "effect") for one in (first, second))
    pd.testing.assert_frame_equal(
        *(one.sort_values(["setup", "group"], ignore_index=True) for one in effects)
    )


def test_init_records_its_version_and_knows_an_older_copy_from_an_edited_one(tmp_path, monkeypatch):
    assert "are older" not in succeeds("init", tmp_path)
    assert json.loads((tmp_path / ".entleak").read_text())["version"] == helpers.__version__
    (tmp_path / "params/smoke.yaml").write_text("extends: demo")
    assert layout.age_warning(tmp_path) is None

    newer = shutil.copytree(tmp_path, tmp_path.with_name("newer"))
    monkeypatch.setattr(layout, "NOTEBOOKS", newer / "notebooks")
    monkeypatch.setattr(layout, "PARAMS", newer / "params")
    (newer / "params/demo.yaml").write_text("extends: laptop")
    assert layout.older_copies(tmp_path) == {"params/demo.yaml": helpers.__version__}
    assert "params/demo.yaml. They are still used" in succeeds("init", tmp_path)


def test_the_commands_never_import_torch():
    modules = "from helpers.cli import audit, clean, compare, exposed, figures, run, sweep"
    script = f"import sys; {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
