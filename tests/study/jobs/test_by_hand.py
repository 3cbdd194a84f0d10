"""A reader runs notebooks by hand, with other parameters and edited cells, in any order."""

import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from by_hand import NO_DRAWING, Kernel, by_hand, count_and_store
from conftest import SMALL, entleak, succeeds
from hypothesis import example, given, settings
from hypothesis import strategies as st

import helpers
from entleak.planning.plan import Plan
from helpers import InputError
from helpers.jobs.current import Current
from helpers.settings import layout, studies
from helpers.storage import results
from helpers.storage.store import Store

COLDER = {"/ sampler.temperature": "/ 0.3"}


@pytest.fixture
def out(paper, tmp_path):
    return shutil.copytree(paper, tmp_path / "out")


def current(out):
    return Current.of("paper", Store(out))


def folders(out, stage):
    return {result.job.setup: result.folder for result in current(out).find(stage)}


def groups(out, measure):
    return results.select(helpers.load("paper", out).results, measure).group.tolist()


def test_a_result_that_equals_the_one_before_changes_nothing_else(out):
    before = current(out).stored, (out / "figures/paper/results.csv").read_bytes()
    by_hand(out, "01_preprocess", study="paper.yaml")
    by_hand(out, "02_entities")
    by_hand(out, "03_finetune", {"    print(job)": "    losses = None"}, setup="full")
    by_hand(out, "04_generate")
    by_hand(out, "05_evaluate")
    assert (current(out).stored, (out / "figures/paper/results.csv").read_bytes()) == before
    assert not list(out.glob("runs/*/*.partial"))


def test_a_look_at_the_results_leaves_no_mark_on_the_figures(out):
    by_hand(out, "06_figures", NO_DRAWING | {"job.finish()": "results.head()\njob.finish()"})
    assert groups(out, "edited") == groups(out, "by_hand") == []


def test_an_edit_reaches_every_pile_and_no_batch_and_undoing_it_brings_the_original(out):
    original, kernel = folders(out, "generate"), Kernel(out)
    # A line like this one once made its cell pass for the parameters.
    kernel.run("04_generate", COLDER | {"def ban_repeats": "study = None\ndef ban_repeats"})
    edited = folders(out, "generate")
    assert edited.keys() == original.keys() and set(edited.values()).isdisjoint(original.values())
    assert not (out / "figures/paper/results.csv").exists()
    assert list(out.glob("figures/_earlier/paper-*/figure3.png"))
    status = succeeds("status", cwd=out)
    assert "by hand  04_generate synthetic dp" in status and "stale    05_evaluate" in status

    by_hand(out, "05_evaluate")
    by_hand(out, "06_figures")
    assert {job.split()[2] for job in groups(out, "by_hand") if "04" in job} == set(original)
    assert "made by hand" in (out / "figures/paper/table4.md").read_text()

    kernel.run("04_generate")
    assert folders(out, "generate") == original and all(map(Path.exists, edited.values()))
    kernel.run("04_generate", COLDER)
    shutil.rmtree(out / "runs/shards")
    shutil.rmtree(original["full"])
    succeeds("run", "paper.yaml", cwd=out)
    assert folders(out, "generate") == original and groups(out, "by_hand") == []


def test_load_refuses_old_hits_on_a_new_list(out):
    by_hand(out, "02_entities", min_characters=6)
    with pytest.raises(InputError, match="has changed since they ran: 05_evaluate, 06_figures"):
        helpers.load("paper", out)
    with pytest.raises(InputError, match="Run 05_evaluate.ipynb first"):
        by_hand(out, "06_figures")
    count_and_store(out)
    run = helpers.load("paper", out)
    assert run.entities.text.map(len).min() == 6
    assert groups(out, "changed_setting") == ["entities.min_characters=6"]


def test_a_parameter_is_named_in_the_captions_and_goes_when_it_is_put_back(out):
    original, kernel = folders(out, "finetune"), Kernel(out)
    kernel.run("03_finetune", setup="dp", noise_multiplier=2)
    assert "04_generate synthetic dp" in by_hand(out, "05_evaluate")  # It is left out as stale.
    by_hand(out, "04_generate", setup="dp", temperature=1)
    count_and_store(out)
    assert set(groups(out, "changed_setting")) == {
        "tuning.dp.noise_multiplier=2",
        "tuning.dp.target_epsilon=null",
        "generation.temperature=1.0 for dp naive alone",
    }
    assert "noise_multiplier: 2" in (out / "figures/paper/study.yaml").read_text()
    kernel.run("03_finetune", setup="dp")
    assert folders(out, "finetune") == original


def test_an_edit_of_what_is_frozen_is_named(out):
    only_the_head = {'if recipe.trainable == "last_layer":': "if True:"}
    by_hand(out, "03_finetune", only_the_head, setup="full")
    by_hand(out, "04_generate")
    count_and_store(out)
    assert "03_finetune synthetic full seed 0" in groups(out, "by_hand")


def test_both_of_two_edits_stand_beside_the_original(out):
    from helpers.views import comparing

    for temperature in ("0.3", "0.6"):
        by_hand(out, "04_generate", {"/ sampler.temperature": f"/ {temperature}"})
        count_and_store(out)
    runs = comparing.latest_runs(current(out).exhibits)
    assert len({(folder / "results.csv").read_bytes() for folder in runs.values()}) == 3


def test_the_last_cells_can_run_again(out):
    kernel = Kernel(out)
    kernel.run("04_generate", setup="full")
    original = folders(out, "generate")["full"]
    kernel.run("04_generate", COLDER, first="def ban_repeats")
    assert folders(out, "generate")["full"] != original
    kernel.run("04_generate", first="def ban_repeats")
    assert folders(out, "generate")["full"] == original


def test_no_study_means_the_one_that_last_ran_or_else_the_recorded_run(tmp_path):
    (tmp_path / "mine.yaml").write_text(json.dumps(SMALL | {"audit": {"enabled": False}}))

    def opened(notebook, **parameters):
        kernel = Kernel(tmp_path)
        kernel.run(notebook, last="= open_job(", **parameters)
        return kernel.variables["job"].study.name

    assert opened("06_figures") == "recorded"
    with pytest.raises(InputError, match="Run 01_preprocess.ipynb first"):
        opened("02_entities")
    assert opened("06_figures", study="recorded") == "recorded"
    by_hand(tmp_path, "01_preprocess", study="mine.yaml")
    assert opened("02_entities") == "mine"
    with pytest.raises(InputError, match=r"Run 02_entities.ipynb first \(study mine\)"):
        by_hand(tmp_path, "05_evaluate")


def test_a_study_file_that_was_edited_starts_a_new_run(out):
    values = json.loads((out / "paper.yaml").read_text())
    (out / "paper.yaml").write_text(json.dumps(values | {"max_length": 32}))
    with pytest.raises(InputError, match="another `max_length` than its file has"):
        by_hand(out, "03_finetune", study="paper.yaml")
    assert len(helpers.load("paper", out).samples)
    by_hand(out, "01_preprocess", study="paper.yaml")
    assert [result.job.stage for result in current(out).stored] == ["preprocess"]


def test_an_executed_notebook_that_is_run_where_it_lies_finds_the_store(out, monkeypatch):
    monkeypatch.chdir(out / "runs/studies/paper")
    assert layout.working_folder() == out


def test_two_runs_of_one_study_are_handed_only_their_own_results(out):
    succeeds("run", "paper.yaml", "--set=generation.temperature=1", "--until=generate", cwd=out)
    other = set(map(str, folders(out, "generate").values()))
    plan = Plan(studies.load_study(str(out / "paper.yaml")), Store(out))
    handed = plan.handover(plan.jobs[-2])
    assert sum("/generate/" in folder for folder in handed.finished) == 3
    assert other.isdisjoint(handed.finished)


def test_clean_keeps_what_was_made_by_hand_while_it_is_current(out):
    by_hand(out, "04_generate", setup="base", temperature=1)
    first = folders(out, "generate")["base"]
    by_hand(out, "04_generate", setup="base", temperature=3)
    assert entleak("clean", "--yes", cwd=out).returncode == 0
    assert folders(out, "generate")["base"].exists() and not first.exists()


@pytest.mark.parametrize(
    ("notebook", "parameters", "message"),
    [
        ("01_preprocess", {"max_row": 50}, r"no parameter `max_row` \(did you mean `max_rows`"),
        ("02_entities", {"types": "PERSON,ORG"}, "-y 'types: "),
        ("03_finetune", {"noise_multiplier": 2}, "`noise_multiplier` is for one setup"),
        ("03_finetune", {"setup": "partial"}, "here it can be: full, dp"),
        ("04_generate", {"study": "recorded"}, "Only notebooks 5 and 6"),
    ],
)
def test_a_parameter_that_could_not_count_is_refused(notebook, parameters, message, paper):
    with pytest.raises(InputError, match=message):
        by_hand(paper, notebook, **parameters)


def test_a_list_may_be_typed_as_papermill_passes_it(out):
    by_hand(out, "02_entities", types="[PERSON, ORG]")
    count_and_store(out)
    assert set(helpers.load("paper", out).entities.type) == {"PERSON", "ORG"}


TINY_STUDY = SMALL | {
    "name": "paper",
    "datasets": {"synthetic": {"max_rows": 40}},
    "setups": ["base", "partial"],
    "tuning": {"partial": {"epochs": 1}},
    "generation": {"samples": 16, "length": 24, "prompts": ["informed"]},
    "audit": {"enabled": False},
}
CHOICES = {
    "01_preprocess": ("split_seed", [None, 1]),
    "02_entities": ("min_characters", [None, 8]),
    "03_finetune": ("epochs", [None, 3]),
    "04_generate": ("temperature", [None, 4]),
    "05_evaluate": ("out", [None]),
    "06_figures": ("out", [None]),
}
A_RUN = st.sampled_from([(name, v) for name, (_, values) in CHOICES.items() for v in values])
IN_ORDER = [(name, None) for name in CHOICES]


def step(folder, notebook, value):
    edits = NO_DRAWING if notebook == "06_figures" else {}
    first = {"study": "tiny.yaml"} if notebook == "01_preprocess" else {}
    by_hand(folder, notebook, edits, **first, **{CHOICES[notebook][0]: value})


@pytest.fixture(scope="module")
def made_in_order(tmp_path_factory):
    @cache
    def folder_of(runs):
        folder = tmp_path_factory.mktemp("in_order")
        (folder / "tiny.yaml").write_text(json.dumps(TINY_STUDY))
        for notebook, value in runs:
            step(folder, notebook, value)
        return folder

    return folder_of


@pytest.mark.slow
@settings(max_examples=12)
@given(st.lists(A_RUN, min_size=1, max_size=5))
@example([("01_preprocess", 1), ("02_entities", None), ("04_generate", None)])
@example([("03_finetune", 3), ("02_entities", 8)])
def test_load_never_returns_parts_of_two_runs(made_in_order, runs):
    """Whatever loads is what one pass in order gives, with each notebook's last parameters."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(made_in_order(tuple(IN_ORDER)), Path(temporary) / "out")
        last = dict(IN_ORDER)
        for notebook, value in [*runs, *IN_ORDER[-2:]]:
            try:
                step(folder, notebook, value)
                last[notebook] = value
                loaded = helpers.load("paper", folder)
            except InputError:
                continue
            whole = helpers.load("paper", made_in_order(tuple(last.items())))
            pd.testing.assert_frame_equal(loaded.texts, whole.texts)
            pd.testing.assert_frame_equal(loaded.entities, whole.entities)
            # A pile that is out of date is left out, and its hits with it.
            setups = set(loaded.samples.get("setup", []))
            assert set(results.select(loaded.results, "extraction").setup) == setups
            for name, column in [("samples", "text"), ("hits", "entity")] if setups else []:
                expected = getattr(whole, name).query("setup in @setups")
                assert getattr(loaded, name)[column].tolist() == expected[column].tolist()
