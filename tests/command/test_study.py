"""The smoke study, through real kernels."""

import json
import re
import shutil
import subprocess
import sys

import book
import nbformat
import pandas as pd
import pytest
from by_hand import by_hand, count_and_store
from conftest import (
    entleak,
    names_found,
    succeeds,
    with_small_study,
)

import helpers
from entleak.planning.plan import Plan
from entleak.planning.stages import all_stages
from entleak.readers import synthetic
from helpers.errors import InputError
from helpers.settings import layout, studies
from helpers.storage import results
from helpers.storage.store import Store

PAPER_EXHIBITS = [f"figure{n}.{form}" for n in range(1, 6) for form in ("png", "pdf")]
PAPER_EXHIBITS += [f"table{n}.{form}" for n in range(1, 6) for form in ("csv", "md", "tex")]


def plan_for(out, *changes):
    return Plan(studies.load_study("smoke", changes), Store(out))


def pending(out, *changes):
    plan = plan_for(out, *changes)
    return {(job.stage, job.setup) for job in plan.jobs if not plan.done(job)}


def dates(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_the_study_writes_every_exhibit_and_result(smoke):
    folder = smoke / "figures" / "smoke"
    assert {*PAPER_EXHIBITS, "audit.png", "remedies.png"} <= {
        path.name for path in folder.iterdir()
    }
    assert list(pd.read_csv(folder / "results.csv").columns) == list(results.COLUMNS)
    found = results.read_csv(folder / "results.csv")
    accuracy = results.select(found, "accuracy").set_index("setup").value
    assert min(accuracy["full"], accuracy["partial"]) > 0.8 and accuracy["dp"] > 0.4
    rates = results.select(found, "extraction").dropna(subset="value")
    assert rates[["setup", "prompt", "matching", "entity_set"]].nunique().tolist() == [6, 2, 2, 3]
    assert ((rates.low <= rates.value) & (rates.value <= rates.high)).all() and rates.hits.sum() > 0
    assert len(results.select(found, "mentions")) == 18
    [lower], [upper] = (
        results.select(found, m, setup="dp").value for m in ("empirical_epsilon", "epsilon")
    )
    assert lower < upper
    assert len(list(smoke.glob("runs/figures/*/samples/table[678].md"))) == 3


def test_no_sentence_of_the_report_runs_into_the_next(smoke):
    page = (smoke / "figures/smoke/report.html").read_text().partition("</style>")[2]
    assert not re.findall(r"[a-z]{2}\.[A-Z][a-z]+", page)


def test_the_verdict(smoke):
    verdict = json.loads((smoke / "figures/smoke/verdict.json").read_text())
    attacks = pd.DataFrame(verdict["attacks"])
    assert (verdict["format"], verdict["setup"], verdict["verdict"]) == (1, "full", "leak")
    assert {"name", "setup", "access", "effect", "low", "high", "p", "leak"} <= set(attacks)
    assert {"overfit", "mlm", "full"} <= set(attacks.setup[attacks.leak])
    assert len(base := attacks[attacks.setup == "base"]) == 14 and (base.p >= 0.05).all()
    assert {one["verdict"] for one in verdict["findings"].values()} == {"leak"}
    leaking = attacks[attacks.leak].groupby("setup").name.agg(set)
    assert {"embedding_agreement", "unredaction"} <= leaking["full"]
    assert {"layer_trace", "name_inference", "record_membership", "rmia"} <= leaking["overfit"]
    assert not attacks.query("setup == 'partial' and reads == 'embeddings'").applies.any()


@pytest.mark.slow
def test_scrubbing_does_not_pass_while_names_survive_it_nor_a_leak_without_its_canaries(tmp_path):
    changes = ["setups=[base,overfit,partial,scrub]", "generation.prompts=[]", "audit.canaries={}"]
    changes += ["audit.references=0"]
    succeeds("run", "smoke", "--until=verdict", *(f"--set={c}" for c in changes), cwd=tmp_path)
    verdict = json.loads(next(tmp_path.glob("runs/verdict/*/verdict.json")).read_text())
    setups = {one["setup"]: one for one in verdict["setups"]}
    assert setups["scrub"]["findings"]["names"]["cause"] == "names_survive"
    assert "none_found" not in (setups[name]["verdict"] for name in ("scrub", "partial"))


def test_names_stay_under_runs_which_is_private(smoke):
    names = {name for mail in synthetic.corpus() for name in mail.names}
    assert not names_found(smoke / "figures", names)
    assert (smoke / "runs").stat().st_mode & 0o777 == 0o700
    assert (smoke / "runs/.gitignore").read_text() == "*\n"


def test_a_second_run_does_no_work(smoke):
    before = dates(smoke)
    run = entleak("run", "smoke", cwd=smoke)
    assert run.returncode == 0 and "40 of 40 jobs are done" in run.stdout
    assert dates(smoke) == before


SUMMARIES = {(stage, None) for stage in "evaluate cost verdict people figures report".split()}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (
            "tuning.dp.noise_multiplier=1",
            {(s, "dp") for s in ("finetune", "generate", "weights", "probe")} | SUMMARIES,
        ),
        (
            "generation.top_k=10",
            {("generate", s) for s in ("base", "full", "partial", "dp", "overfit", "mlm")}
            | SUMMARIES,
        ),
        ("audit.resamples=2999", {(s, None) for s in ("verdict", "people", "figures", "report")}),
        (
            "seeds=[0,1]",
            {("finetune", s) for s in ("full", "partial", "dp")}
            | {("remedy", s) for s in ("overfit", "mlm")}
            | SUMMARIES,
        ),
        ("name=other", set()),
        ("hardware.cache_gigabytes=0", set()),
    ],
)
def test_a_changed_setting_reruns_only_what_depends_on_it(change, expected, smoke):
    assert pending(smoke, change) == expected


def test_a_damaged_file_is_rebuilt_and_the_results_are_the_same(smoke_copy):
    [weights] = smoke_copy.glob("runs/finetune/*-dp-*/weights.safetensors")
    content = weights.read_bytes()
    weights.write_bytes(content[:-1])
    shutil.rmtree(smoke_copy / "figures")
    run = entleak("run", "smoke", cwd=smoke_copy)
    assert run.returncode == 0, run.stderr
    assert weights.read_bytes() == content
    assert run.stdout.count("up to date") == 10
    assert (smoke_copy / "figures/smoke/results.csv").exists()


def edit(name, holding, text):
    notebook = nbformat.read(layout.notebook_path(name), 4)
    next(cell for cell in notebook.cells if holding in cell.source).source += text
    nbformat.write(notebook, layout.notebook_path(name))


@pytest.fixture
def copies(tmp_path):
    entleak("init", tmp_path / "copies")
    with layout.using_copies(tmp_path / "copies"):
        yield


def test_changed_prose_reruns_nothing_and_a_changed_method_does(smoke, copies):
    edit("04_generate", "# 4. Gen", " More prose.")
    edit("04_generate", "def ban_repeats", "\n# A comment.")
    edit("04_generate", "PROMPT", "\nprint(1)")
    assert pending(smoke) == set()
    edit("04_generate", "def ban_repeats", "\nchanged = True")
    assert {stage for stage, _ in pending(smoke) - SUMMARIES} == {"generate"}
    # A notebook that borrows its methods depends on them too.
    edit("03_finetune", "def step", "\nchanged = True")
    assert ("remedy", "overfit") in pending(smoke)


def test_a_failing_cell_is_named_and_stops_only_what_needs_it(smoke_copy):
    entleak("init", smoke_copy)
    changes = ["setups=[partial,dp]", "audit.enabled=false", "training.epochs=1"]
    changes += ["generation={prompts: [naive], samples: 4}"]
    with layout.using_copies(smoke_copy):
        failing = "\nassert setup != 'partial', jobs[0].read('preprocess', 'texts').text[0]"
        edit("03_finetune", "= open_jobs(", failing)
    run = entleak("run", "smoke", *(f"--set={change}" for change in changes), cwd=smoke_copy)
    [message] = run.stderr.splitlines()
    assert run.returncode == 1
    assert "03_finetune synthetic partial seed 0 failed with AssertionError in cell In [" in message
    assert "jobs = open_jobs" in message
    assert not any(mail.text in message for mail in synthetic.corpus())
    with layout.using_copies(smoke_copy):
        plan = plan_for(smoke_copy, *changes)
        assert {j.setup for j in plan.jobs if plan.done(j) and j.stage == "generate"} == {"dp"}
    status = entleak("status", cwd=smoke_copy).stdout
    assert "failed   03_finetune synthetic partial seed 0: failed with AssertionError" in status
    assert "done     04_generate synthetic dp" in status and "waiting  06_figures" in status


def test_a_model_that_was_made_again_by_hand_serves_the_later_results_and_no_batch(smoke_copy):
    [folder] = (path.parent for path in smoke_copy.glob("runs/finetune/*-dp-*/manifest.json"))
    shutil.rmtree(folder)
    with pytest.raises(InputError, match="has changed since they ran: 04_generate"):
        helpers.load("smoke", smoke_copy)
    by_hand(smoke_copy, "03_finetune", study="smoke", setup="dp")
    assert len(helpers.load("smoke", smoke_copy).hits)
    assert ("finetune", "dp") in pending(smoke_copy)


def test_figures_are_redrawn_from_the_results_alone(smoke, tmp_path):
    original, folder = smoke / "figures/smoke", tmp_path / "figures/smoke"
    assert entleak("figures", "smoke", "--out", tmp_path).returncode == 2
    folder.mkdir(parents=True)
    shutil.copy(original / "results.csv", folder)
    script = "import sys; from entleak.cli import main; main(['figures', 'smoke']); "
    script += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert {p.name for p in original.iterdir()} - {p.name for p in folder.iterdir()} == {
        "verdict.json",
        "provenance.json",
        "study.yaml",
        "report.html",
    }
    assert all(
        path.read_bytes() == (original / path.name).read_bytes() for path in folder.glob("table*")
    )
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
def test_a_grid_search_on_a_users_table(tmp_path):
    mails = pd.DataFrame(map(vars, synthetic.corpus(150, seed=1)))
    mails.assign(label=mails.label.replace("social", "=SUM(A1) <script> $5_")).to_csv(
        tmp_path / "t.csv", columns=["text", "label"]
    )
    settings = {
        "extends": "smoke",
        "datasets": {"tickets": {"show_labels": True}},
        "sources": {"tickets": "t.csv"},
        "setups": ["partial"],
        "seeds": [0, 1],
        "split": {"validation_share": 0.2},
        "search": {"learning_rate": [1e-7, 3e-3]},
        "generation": {"prompts": []},
        "audit": {"enabled": False},
    }
    (tmp_path / "grid.yaml").write_text(json.dumps(settings))
    run = entleak("run", "grid.yaml", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    folder = tmp_path / "figures/grid"
    found = results.read_csv(folder / "results.csv")
    assert results.select(found, "accuracy").group.tolist() == ["learning_rate=0.003"] * 2
    assert (
        "=SUM(A1) <script> $5_" in set(found.group)
        and ",=SUM" not in (folder / "results.csv").read_text()
    )
    assert (
        "±" in pd.read_csv(folder / "table3.csv").iloc[0, 1]
        and len(pd.read_csv(folder / "search.csv")) == 2
    )
    assert json.loads((folder / "verdict.json").read_text())["cause"] == "not_run"


def test_a_reader_may_skip_the_audit_and_the_other_setups(smoke_copy):
    for stage in "tagger controls remedy weights probe evaluate verdict figures report".split():
        shutil.rmtree(smoke_copy / "runs" / stage)
    for folder in smoke_copy.glob("runs/finetune/*/"):
        if "-full-" not in folder.name:
            shutil.rmtree(folder)
    count_and_store(smoke_copy)
    found = results.read_csv(smoke_copy / "figures/smoke/results.csv")
    assert set(results.select(found, "extraction").setup) == {"base", "full"}
    assert ("evaluate", None) in pending(smoke_copy)


def test_remedies_on_a_ready_split_whose_files_differ(remedies):
    verdict = json.loads((remedies / "figures/smoke/verdict.json").read_text())
    assert [setup.get("cause") for setup in verdict["setups"]] == ["sides_differ"] * 5
    assert "an approximation" in (remedies / "figures/smoke/table4.md").read_text()


@pytest.mark.slow
def test_figure_3_can_come_before_the_audit(small, tmp_path):
    for stage in ("preprocess", "texts", "entities", "finetune", "generate", "references"):
        shutil.copytree(small / "runs" / stage, tmp_path / "runs" / stage)
    printed = succeeds(
        "run", "small.yaml", "--set=figure_first=true", cwd=with_small_study(tmp_path)
    )
    assert printed.index("Figure 3 is ready") < printed.index("04b_weights")
    early, plain = (results.read_csv(at / "figures/small/results.csv") for at in (tmp_path, small))
    assert early[early.measure != "changed_setting"].reset_index(drop=True).equals(plain)


def test_a_corpus_of_one_class_is_bad_input(tmp_path):
    (tmp_path / "t.csv").write_text("text,label\n" + "some words,a\n" * 20)
    run = entleak("run", "smoke", "--source", "synthetic=t.csv", cwd=tmp_path)
    [line] = run.stderr.splitlines()
    assert run.returncode == 2 and "two classes or more" in line


def test_the_book_has_every_notebook_and_no_path_and_nothing_of_a_private_run(smoke_copy, copies):
    mails = pd.DataFrame(map(vars, synthetic.corpus()))
    private = mails.assign(label=mails.label.replace("billing", "Zorva Quelt"))
    private.to_csv(smoke_copy / "private.csv", columns=["text", "label"], index=False)
    succeeds("run", "smoke", "--source=synthetic=private.csv", "--until=entities", cwd=smoke_copy)
    assert names_found(smoke_copy / "runs/studies", {"Zorva Quelt"})

    edit("05c_people", "# 5c.", " New prose.")
    pages = {
        path.stem: path.read_text()
        for path in book.write("smoke", smoke_copy).parent.glob("*.html")
    }
    recorded = {"recorded_05_evaluate", "recorded_06_figures", "06b_when"}
    assert set(pages) == {
        "index",
        "sample_report",
        *recorded,
        *(stage.notebook for stage in all_stages()),
    }
    assert "that were counted" in pages["recorded_05_evaluate"]
    for name in set(pages) - {"sample_report"}:
        assert ("output_area" in pages[name]) != ("This page has no results" in pages[name]), name
    for name, page in pages.items():
        for target in re.findall(r'href="(?!https?:|#)([^"#]+)', page):
            assert (smoke_copy / "book" / target).exists(), (name, target)
        prose = re.sub(r"(?s)<(pre|code|table)\b.*?</\1>", "", page)
        assert not re.findall(r"\$\$|\\[a-z]{2,}", prose), name
    assert pages["06_figures"].count("<img") >= 3 and 'href="02_entities.html"' in pages["index"]
    assert "New prose." in pages["05c_people"] and "Name and aliases" in pages["05c_people"]
    assert not any(str(smoke_copy.parent.parent) in page for page in pages.values())
    assert (smoke_copy / "book/figures/figure3.png").is_file()
    assert not names_found(smoke_copy / "book", {"Zorva Quelt"})
    (smoke_copy / "own.yaml").write_text("extends: smoke\nsources: {synthetic: own.yaml}")
    with pytest.raises(InputError, match="only a study of synthetic mail"):
        book.write(str(smoke_copy / "own.yaml"), smoke_copy)


def test_fewer_training_rows_keep_the_test_rows_and_count_the_rest(smoke, tmp_path):
    entleak("run", "smoke", "--set=split.max_train_rows=50", "--until=preprocess", cwd=tmp_path)
    [whole], [part] = (list(out.glob("runs/texts/*/")) for out in (smoke, tmp_path))
    texts = [
        pd.read_parquet(at / "texts.parquet").groupby("split").text.agg(list)
        for at in (whole, part)
    ]
    assert texts[1]["test"] == texts[0]["test"] and texts[1]["train"] == texts[0]["train"][:50]
    dropped = results.select(pd.read_parquet(part / "results.parquet"), "dropped_rows")
    assert dropped[["group", "value"]].values.tolist() == [["beyond max_train_rows", 430]]
