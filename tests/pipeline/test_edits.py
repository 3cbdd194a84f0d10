"""A student edits cells in a live kernel, without saving."""

import json
import shutil

import nbformat
import pytest
from conftest import names_found, succeeds
from hypothesis import given
from hypothesis import strategies as st
from jupyter_client import KernelManager

from helpers import InputError
from helpers.pipeline import code, history
from helpers.pipeline.code import Cell
from helpers.pipeline.methods import methods
from helpers.pipeline.plan import Plan
from helpers.pipeline.stages import Job
from helpers.settings import layout, studies
from helpers.storage import results
from helpers.storage.store import Store

SAMPLES = Job("generate", "synthetic", "full", 0, "naive")
COLDER = {"/ sampler.temperature": "/ 0.3"}


@pytest.fixture(scope="module")
def kernel():
    manager = KernelManager()
    manager.start_kernel()
    client = manager.client()
    client.wait_for_ready(120)
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


class Lab:
    """Sends cells to the kernel as JupyterLab does, each with its id."""

    def __init__(self, kernel, folder):
        self.kernel, self.folder = kernel, folder
        kernel.execute_interactive(f"import os; os.chdir({str(folder)!r})", silent=True)

    def cell(self, source, cell_id="new", fails=False):
        request = self.kernel.session.msg(
            "execute_request",
            {"code": source, "silent": False, "stop_on_error": False},
            metadata={"cellId": cell_id},
        )
        self.kernel.shell_channel.send(request)
        printed, errors = "", []
        while (message := self.kernel.get_iopub_msg(300))["content"] != {
            "execution_state": "idle"
        } or message["parent_header"].get("msg_id") != request["msg_id"]:
            printed += message["content"].get("text", "")
            errors += [message["content"]] * (message["msg_type"] == "error")
        assert bool(errors) == fails, errors
        return printed

    def run(self, notebook, edits=None, first="parameters", last=None):
        cells = code.cells(self.folder / f"notebooks/{notebook}.ipynb")
        ids, printed = [cell.id for cell in cells], ""
        for source, tags, cell_id in cells[
            ids.index(first) : ids.index(last) + 1 if last else None
        ]:
            if cell_id == "parameters":
                source += '\nstudy = "small.yaml"'
            for old, new in (edits or {}).items():
                source = source.replace(old, new)
            if notebook != "06_figures" or "show" not in tags:  # Those only take time.
                printed += self.cell(source, cell_id)
        return printed

    def save(self, notebook, edits):
        path = self.folder / f"notebooks/{notebook}.ipynb"
        text = path.read_text()
        for old, new in edits.items():
            text = text.replace(old, new)
        path.write_text(text)

    def result(self, job=SAMPLES, live=True):
        with layout.using_copies(self.folder):
            study = studies.load_study(str(self.folder / "small.yaml"))
            return Plan(study, Store(self.folder), follows_edits=live).finished(job)

    def samples(self, live=True):
        return self.result(live=live)[1]["files"]["samples.parquet"]["sha256"]


@pytest.fixture
def lab(kernel, small, tmp_path):
    succeeds("init", folder := shutil.copytree(small, tmp_path / "lab"))
    return Lab(kernel, folder)


def test_an_edited_run_is_its_own_result_and_the_original_comes_back(lab):
    original, figures = lab.samples(), lab.folder / "figures/small"
    before = (figures / "results.csv").read_bytes()
    shutil.rmtree(lab.result()[0])  # So that nothing would stop a wrong result from taking its key.

    assert "This is an edited run" in lab.run("04_generate", COLDER)
    edited, manifest = lab.result()
    assert lab.samples() != original and manifest["edited"] == [str(SAMPLES)]
    assert lab.result(live=False) is None
    for notebook in ("05_evaluate", "05b_verdict", "06_figures"):
        assert f"results of edited code: {SAMPLES}" in lab.run(notebook)
    shown = results.read_csv(figures / "results.csv")
    assert results.select(shown, "edited").group.tolist() == [str(SAMPLES)]
    warning = "Edited code, and not entleak"
    assert warning in json.loads((figures / "verdict.json").read_text())["warnings"][0]
    assert all(warning in (figures / name).read_text() for name in ("report.html", "table4.md"))
    assert names_found(figures, {"ran in 04_generate"})

    succeeds("run", "small.yaml", cwd=lab.folder)
    succeeds("clean", "--yes", cwd=lab.folder)
    assert (figures / "results.csv").read_bytes() == before and lab.samples(live=False) == original
    assert lab.result()[0] == edited

    assert "edited" not in lab.run("04_generate")
    assert lab.samples() == original and edited.exists()
    assert "edited code" not in lab.run("05_evaluate")


def test_saving_an_edit_keeps_its_result_and_saving_its_undoing_brings_the_original(lab):
    original = lab.samples()
    lab.run("04_generate", COLDER)
    edited = lab.result()
    lab.save("04_generate", COLDER)
    assert lab.result(live=False) == edited
    lab.save("04_generate", {"/ 0.3": "/ sampler.temperature"})
    assert lab.samples() == original != edited[1]["files"]["samples.parquet"]["sha256"]


def test_running_only_the_edited_cell_and_those_below_it(lab):
    original = lab.samples()
    assert "edited" not in lab.run("04_generate", {"Please send": "Do send"})  # A toy cell.
    lab.run("04_generate", COLDER, first="rules")
    edited = lab.samples()

    # The function is the original again, but the samples in memory are not.
    lab.run("04_generate", first="rules", last="rules")
    assert "This is an edited run" in lab.run("04_generate", first="save")
    assert lab.samples() == edited != original == lab.samples(live=False)

    lab.run("04_generate", first="rules")
    assert lab.samples() == original and not lab.result()[1]["edited"]


def test_the_shards_of_an_unfinished_edit_never_reach_a_batch_run(lab):
    original = lab.samples()
    shutil.rmtree(lab.result()[0])
    lab.run("04_generate", COLDER, last="run")
    assert list(lab.folder.glob("runs/generate/*.partial/scratch/*/0.parquet"))
    lab.run("01_preprocess", last="open")  # The student moves on, which frees the job.
    succeeds("run", "small.yaml", "--until=generate", cwd=lab.folder)
    assert lab.samples() == original


def test_a_cell_that_was_broken_off_makes_the_result_an_edited_one(lab):
    job = Job("preprocess", "synthetic")
    shutil.rmtree(lab.result(job)[0])
    lab.run("01_preprocess")
    shutil.rmtree(lab.result(job)[0])
    lab.run("01_preprocess", last="canaries")
    # Ctrl-C, with no trace in the cells' code.
    lab.kernel.execute_interactive("def plant(*_): raise KeyboardInterrupt", silent=True)
    saved = {cell.id: cell.source for cell in code.cells(layout.notebook_path("01_preprocess"))}
    lab.cell(saved["canaries-run"], "canaries-run", fails=True)
    assert "This is an edited run" in lab.run("01_preprocess", first="save")
    assert lab.result(job, live=False) is None


def test_methods_follows_the_saved_notebook(tmp_path):
    succeeds("init", tmp_path)
    with layout.using_copies(tmp_path):
        first = methods("01_preprocess")
        assert methods("01_preprocess") is first and first.clean_table(" a  b") == "a b"
        notebook = nbformat.read(path := layout.notebook_path("01_preprocess"), 4)
        for cell in notebook.cells:
            cell.source = cell.source.replace('" ".join(text.split())', '"-".join(text.split())')
        nbformat.write(notebook, path)
        assert methods("01_preprocess").clean_table(" a  b") == "a-b"


def test_a_helper_that_changed_under_a_live_kernel_is_refused(monkeypatch):
    path = code.helper_file("helpers.names.matching")
    history.check_helpers("import helpers.names.mentions")
    monkeypatch.setitem(history._IMPORTED, path, path.stat().st_mtime_ns - 1)
    with pytest.raises(InputError, match="helpers.names.matching has changed.*Restart"):
        history.check_helpers("import helpers.names.mentions")


@pytest.mark.parametrize(
    ("source", "tags", "counts"),
    [
        ("study = 'smoke'\nseed = 3", ["parameters"], False),
        ("study = 'smoke'\nheat = 3", ["parameters"], True),
        ("toy = heat + 1", ["toy"], False),
        ("heat = 3", ["toy"], True),
        ("table['a'] = 3", ["show"], True),
        ("# A comment.", [], False),
        ("%time table = 3", [], True),
        ("not Python at all", [], True),
    ],
)
def test_which_cells_count(source, tags, counts):
    working = [Cell("job = open_job(study)\ntable = heat")]
    with_it = code.working_code([Cell(source, frozenset(tags)), *working])
    assert (with_it != code.working_code(working)) == counts


@given(st.permutations(["a = 1", "a += 2", "a *= 3"]), st.sampled_from(["", "  # Why.", "\n\n"]))
def test_the_order_of_cells_counts_and_their_comments_do_not(sources, remark):
    ran = code.working_code(Cell(source + remark) for source in sources)
    assert (ran == "a = 1\na += 2\na *= 3\n") == (sources == ["a = 1", "a += 2", "a *= 3"])
