"""Whatever a job reads is in its key. tests/tracer.py has noted what real jobs did read."""

import ast
import shutil
from contextlib import chdir
from typing import Literal, get_args, get_origin

import grimp
import nbformat
import pytest
from conftest import succeeds
from hypothesis import given
from hypothesis import strategies as st
from warm import warm_kernel

from entleak.planning import code
from entleak.planning.code import Cell
from entleak.planning.methods import methods
from entleak.planning.opening import open_job
from entleak.planning.plan import Plan
from entleak.planning.stages import all_stages
from entleak.running import runner
from helpers import InputError, JobError
from helpers.jobs.coordinates import Job
from helpers.jobs.current import Current, Result
from helpers.jobs.saving import BatchJob
from helpers.settings import config, layout, recipes, studies
from helpers.storage.store import Store

SECTIONS = {
    key: getattr(config, key.title()) for key in "split entities generation audit hardware".split()
}
# These say where a result goes, when to save and what to cache. Other tests vary each of them.
NEUTRAL = {"Study.name", "Hardware.checkpoint_seconds", "Hardware.cache_gigabytes"}
# Read only to reach the settings below them.
CONTAINERS = {f"Study.{key}" for key in [*SECTIONS, "datasets"]}


def plan_of(out):
    [study] = out.glob("runs/studies/*/latest.yaml")
    return Plan(studies.load_study(str(study)), Store(out))


def another(value, field):
    choices = [
        c
        for kind in (field.annotation, *get_args(field.annotation))
        if get_origin(kind) is Literal
        for c in get_args(kind)
    ]
    if isinstance(value, bool) or "bool" in str(field.annotation):
        return not value
    if isinstance(value, int | float):
        return value + 2 if isinstance(value, int) else value / 2 or 0.1
    if isinstance(value, list):
        return value[::-1] if len(value) > 1 else [*value, *(value or ["certainty"])]
    if isinstance(value, dict):
        return {} if value else {"1": 1 if "float" in str(field.annotation) else "1"}
    blank = "16" if "str" in str(field.annotation) else 16
    return next((one for one in choices if one != value), blank)


def changed(study, setting, job, elsewhere, patch):
    """The study with another value of one setting, as that job sees it."""
    section, key = setting.split(".")

    def other(part):
        value = elsewhere.get(setting) or another(getattr(part, key), type(part).model_fields[key])
        return part.model_copy(update={key: None if value == getattr(part, key) else value})

    if section == "Recipe":
        recipe = other(recipes.recipe(study, job.dataset, job.setup))
        patch.setattr(recipes, "recipe", lambda *_: recipe)
        return study
    if section == "Dataset":
        return study.model_copy(
            update={"datasets": {k: other(v) for k, v in study.datasets.items()}}
        )
    if section == "Study":
        return other(study)
    name = section.lower()
    return study.model_copy(update={name: other(getattr(study, name))})


@pytest.mark.slow
@pytest.mark.parametrize("run", ["smoke", "seen", "remedies", "mended"])
def test_changing_each_setting_changes_the_key_of_every_job_that_read_it(
    run, request, tiny, outside, tmp_path, monkeypatch
):
    plan = plan_of(request.getfixturevalue(run))
    (tmp_path / "text").write_text("Another source.")
    made_up = dict.fromkeys(["16", "certainty"], ["embedded"])  # The names that `another` gives.
    elsewhere = {
        "Study.model": str(shutil.copytree(tiny.weights, tmp_path / "model")),
        "Study.checkpoint": str(outside / "my-model/checkpoint-152"),
        "Study.sources": dict.fromkeys(
            [*plan.study.source_names, *made_up], [str(tmp_path / "text")]
        ),
        "Recipe.encoder": str(tmp_path / "model"),
        "Entities.ner_model": str(tmp_path / "model"),
        "Entities.second_ner_model": str(tmp_path / "model"),
    }
    stored, checked, unkeyed = {job: plan.finished(job) for job in plan.jobs}, set(), []
    study = plan.study.model_copy(update={"sources": plan.study.sources | made_up})
    for job, result in stored.items():
        folder, manifest = result.folder, result.manifest
        for setting in set(manifest["read"]["settings"]) - NEUTRAL - CONTAINERS:
            if setting.startswith(("Recipe.", "Sampler.")) and job.stage not in (
                "finetune",
                "remedy",
                "head",
            ):
                continue  # Of a blank model or a toy, and not the study's.
            with monkeypatch.context() as patch:
                other = Plan(changed(study, setting, job, elsewhere, patch), plan.store)
                other.finished = stored.get  # No input changes, so only the job's own key can.
                if job in other.needs and other.folder(job) == folder:
                    unkeyed.append((str(job), setting))
            checked.add(setting)
    assert not unkeyed
    assert {"Audit.context", "Entities.types", "Hardware.threads", "Split.seed"} <= checked
    if run == "smoke":
        drawing = {f"Generation.{key}" for key in config.Generation.model_fields} - {
            "Generation.prompts",
            "Generation.each_seed",
        }
        assert drawing | {"Recipe.epochs", "Recipe.max_grad_norm"} <= checked


@pytest.mark.slow
@pytest.mark.parametrize("run", ["smoke", "seen", "remedies", "unseen", "mended"])
def test_every_file_that_a_job_read_is_in_its_key(run, request, monkeypatch):
    out = request.getfixturevalue(run)
    monkeypatch.chdir(out)  # `unseen` ran its own copies of the notebooks.
    plan, count = plan_of(out), 0
    stored = {job: plan.finished(job) for job in plan.jobs}
    for job, result in stored.items():
        folder, manifest = result.folder, result.manifest
        owners = {other.folder.name: earlier for earlier, other in stored.items()}
        for owner, name in (table.split("/") for table in manifest["read"]["files"]):
            if owner in owners or not name[0].isdecimal():  # A job's shards are its own.
                path, facts = vars(stored[owners[owner]]).values()
                touched = facts | {"files": facts["files"] | {name: {"sha256": "other"}}}
                plan.finished = (stored | {owners[owner]: Result(path, touched)}).get
                assert plan.folder(job) != folder, (job, name)
                count += 1
    assert count > len(stored)


@pytest.mark.parametrize(
    ("stage", "change"),
    [("preprocess", "generation.prompts=[informed]"), ("entities", "sources.entities={list}")],
)
def test_a_key_says_which_sources_its_job_reads(stage, change, tmp_path):
    (tmp_path / "list.json").write_text("{}")
    change = change.format(list=tmp_path / "list.json")
    before, after = (
        Plan(studies.load_study("smoke", changes), Store(tmp_path)).key(Job(stage, "synthetic"))
        for changes in ([], [change])
    )
    assert before["sources"].keys() != after["sources"].keys()


def edit(name, old, new):
    notebook = nbformat.read(path := layout.notebook_path(name), 4)
    assert any(old in cell.source for cell in notebook.cells)
    for cell in notebook.cells:
        cell.source = cell.source.replace(old, new)
    nbformat.write(notebook, path)


@pytest.fixture
def copies(tmp_path):
    succeeds("init", tmp_path)
    with layout.using_copies(tmp_path):
        yield


def test_a_setting_that_only_an_edited_line_reads_is_in_the_key(tmp_path, copies):
    def keys():
        changes = ([f"audit.context={n}"] for n in (8, 9))
        plans = (Plan(studies.load_study("smoke", one), Store(tmp_path)) for one in changes)
        return {str(plan.key(Job("preprocess", "synthetic"))) for plan in plans}

    edit("01_preprocess", "def counts_of", "n = 3\ndef counts_of")
    assert len(keys()) == 1
    edit("01_preprocess", "n = 3", "n = job.study.audit.context")
    assert len(keys()) == 2


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph(
        "helpers", "entleak", cache_dir=None, exclude_type_checking_imports=True
    )


@pytest.mark.parametrize("notebook", sorted({stage.notebook for stage in all_stages()}))
def test_every_module_that_a_notebook_can_reach_is_in_its_key(notebook, imports):
    cells = code.working(code.cells(layout.notebook_path(notebook)))
    keyed = code.dependencies(cells)
    borrowed = [code.method_source(name) for name in keyed if name[0].isdecimal()]
    direct = {
        module
        for node in ast.walk(ast.parse("\n".join([*cells, *borrowed])))
        if isinstance(node, ast.ImportFrom)
        for module in [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        if module in imports.modules
    }
    reached = direct.union(*map(imports.find_upstream_modules, direct - {"helpers", "entleak"}))
    files = {module for module in reached if not imports.find_children(module)}
    assert "helpers.storage.store" in files and files - {config.__name__} <= keyed.keys()


def test_a_change_to_a_module_changes_the_keys_of_the_jobs_that_use_it(tmp_path, monkeypatch):
    source = shutil.copytree(layout.PACKAGE.parent, tmp_path / "src")
    monkeypatch.setattr(layout, "PACKAGE", source / "helpers")

    def keys():
        plan = Plan(studies.load_study("smoke"), Store(tmp_path))
        return {job.stage: plan.key(job)["code"] for job in plan.jobs}

    def changed_by(file, more):
        before, path = keys(), next(source.rglob(file))
        path.write_text(path.read_text() + more)
        return {stage for stage, key in keys().items() if key != before[stage]}

    for file, changes, keeps in [
        ("fast/encoder.py", {"finetune", "generate", "probe"}, {"preprocess"}),
        ("evidence/stats.py", {"verdict"}, {"finetune", "generate", "figures"}),
        ("plots/style.py", {"figures", "report"}, {"finetune", "generate"}),
        ("workbooks.py", {"preprocess"}, {"entities", "finetune", "generate"}),
        ("report.html", {"report"}, {"finetune", "generate"}),
    ]:
        changed = changed_by(file, "\nchanged = True")
        assert changes <= changed and not keeps & changed, file
    assert changed_by("workbooks.py", "\n# A comment.") == set()

    before = keys()
    monkeypatch.setattr(config, "TRAINED_ON", ("train",))
    changed = {stage for stage, key in keys().items() if key != before[stage]}
    assert "finetune" in changed and not changed & {"preprocess", "entities", "generate"}


@pytest.mark.parametrize(
    ("source", "tags", "counts"),
    [
        ("study = 'smoke'\nseed = 3", ["parameters"], False),
        ("study = job.study\nheat = 3", [], True),
        ("toy = heat + 1", ["toy"], False),
        ("words = 3", ["show"], False),
        ("# A comment.", [], False),
        ("%time table = 3", [], True),
        ("not Python at all", [], True),
    ],
)
def test_which_cells_count(source, tags, counts):
    working = [Cell("def count(words):\n    return words\ntable = heat\njob.finish(table)")]
    with_it = code.working([Cell(source, frozenset(tags)), *working, Cell("after = 1")])
    assert (with_it != code.working(working)) == counts
    assert code.dependencies(with_it) == {}


@given(st.permutations(["a = '#'", "a += 2", "a *= 3"]), st.sampled_from(["", "  # Why.", "\n\n"]))
def test_the_order_of_cells_counts_and_their_comments_do_not(sources, remark):
    assert code.working(Cell(source + remark) for source in sources) == sources


def test_an_illustration_cannot_change_a_result_and_a_look_is_no_edit(paper, tmp_path, copies):
    def texts():
        succeeds("run", paper / "paper.yaml", "--until=preprocess", cwd=tmp_path)
        [result] = Current.of("paper", Store(tmp_path)).stored
        return result.digests["texts.parquet"], result.manifest["is_edited"]

    edit("01_preprocess", "use_style()", "use_style()\ntexts.drop(0, inplace=True)")
    original = Current.of("paper", Store(paper)).one("preprocess").digests["texts.parquet"]
    assert texts() == (original, False)
    edit("01_preprocess", "def counts_of", "texts.tail()\ndef counts_of")
    assert texts() == (original, False)
    edit("01_preprocess", "texts.tail()", "texts = texts.tail()")
    assert texts()[0] != original and texts()[1]


@pytest.mark.slow
def test_the_captions_say_that_the_command_ran_edited_code(paper, tmp_path, copies):
    edit("01_preprocess", "def counts_of", "texts = texts.assign(mine=1)\ndef counts_of")
    succeeds("run", paper / "paper.yaml", cwd=tmp_path)
    table = (tmp_path / "figures/paper/table4.md").read_text()
    assert "Edited code, and not entleak" in table and "preprocess" in table


def test_methods_follows_the_saved_notebook(copies):
    first = methods("01_preprocess")
    assert methods("01_preprocess") is first and first.clean_table(" a  b") == "a b"
    edit("01_preprocess", '" ".join(text.split())', '"-".join(text.split())')
    assert methods("01_preprocess").clean_table(" a  b") == "a-b"


def test_a_result_is_not_kept_if_its_code_was_edited_while_the_study_ran(tmp_path, copies):
    plan = Plan(studies.load_study("smoke"), Store(tmp_path))
    folder = plan.folder(plan.jobs[0])
    edit("01_preprocess", "def counts_of", "texts = texts.tail()\ndef counts_of")
    with warm_kernel(), pytest.raises(JobError, match="edited while the study ran"):
        runner.run_jobs(plan, plan.jobs[:1])
    assert not folder.exists()


def test_a_batch_job_gets_only_what_its_key_covers(smoke_copy):
    plan, verdict = plan_of(smoke_copy), Job("verdict")
    current = Current.of("smoke", plan.store)
    job = BatchJob(verdict, current, plan.store, plan.handover(verdict, again=True))
    assert len(job.read("probe", "scores", setup="dp"))
    for read in (lambda: job.read("preprocess", "texts"), lambda: job.source("prompts")):
        with pytest.raises(InputError, match="is no input of 05b_verdict"):
            read()
    job.give_up()


def test_a_missing_input_raises(smoke_copy):
    shutil.rmtree(next(smoke_copy.glob("runs/probe/*-full-*/")))
    with chdir(smoke_copy):
        job = open_job("verdict", {"study": "smoke"})
        assert len(job.read("probe", "scores", setup="dp"))
        assert not job.tables("probe", "scores", setup="full")
        with pytest.raises(InputError, match="Run audit/04c_outputs.ipynb first.*setup='full'"):
            job.read("probe", "scores", setup="full")
        with pytest.raises(InputError, match="needs score.parquet, which no job has stored"):
            job.read("probe", "score")
        # An empty table of people would say that nobody is in the data.
        with pytest.raises(InputError, match="Run audit/04c_outputs.ipynb first.*setup='full'"):
            open_job("people", {"study": "smoke"})


@given(
    first=st.tuples(st.integers(0, 2), st.sampled_from(["a,b", "a,c"])),
    second=st.tuples(st.integers(0, 2), st.sampled_from(["a,b", "a,c"])),
)
def test_a_key_follows_settings_and_content_but_not_paths(first, second, tmp_path):
    def key(seed, content, name):
        (tmp_path / name).write_text(content)
        changes = [f"split.seed={seed}", f"name={name}", f"hardware.threads={len(name)}"]
        study = studies.load_study("smoke", changes, [f"synthetic={tmp_path / name}"])
        where = Store(tmp_path / f"out-{name}")
        where.create()
        return Plan(study, where).folder(Job("preprocess", "synthetic")).name

    assert (key(*first, "one.csv") == key(*second, "another.csv")) == (first == second)


def test_asking_about_an_unfinished_job_follows_one_chain_of_inputs(tmp_path, monkeypatch):
    plan = Plan(studies.load_study("smoke", ["seeds=[0,1,2]"]), Store(tmp_path))
    asked, folder = [], plan.folder
    monkeypatch.setattr(plan, "folder", lambda job: asked.append(job) or folder(job))
    assert plan.finished(plan.jobs[-1]) is None
    assert 0 < len(asked) <= len({job.stage for job in plan.jobs})
