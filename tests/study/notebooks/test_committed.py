"""The notebooks as they are committed."""

import ast
import re
import subprocess
import sys

import nbformat
import outputs
import pytest
from conftest import ROOT

from entleak.planning import code as keyed
from helpers.errors import InputError
from helpers.settings import layout, studies

NOTEBOOKS = [path.stem for path in layout.bundled_notebooks()]


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebooks_are_committed_clean(name):
    notebook = nbformat.read(layout.notebook_path(name), 4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert outputs.is_safe_to_commit(notebook), "Clear its outputs, or run `make notebooks`."
    assert code[0].metadata.tags == ["parameters"]
    working_now = keyed.working(keyed.cells(layout.notebook_path(name)))
    assert notebook.metadata.entleak == keyed.stamp_of(working_now), "Run tools/stamp.py."

    # A cell that only illustrates is no part of a job's key, so no result may depend on it.
    def names(cells, context):
        nodes = (node for cell in cells for node in ast.walk(ast.parse(cell.source)))
        return {
            node.id
            for node in nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, context)
        }

    shown = [cell for cell in code if {"toy", "show"} & set(cell.metadata.get("tags", []))]
    working = [cell for cell in code if cell not in shown]
    arguments = {
        n.arg
        for cell in working
        for n in ast.walk(ast.parse(cell.source))
        if isinstance(n, ast.arg)
    }
    assert not names(shown, ast.Store) & (
        names(working, ast.Load) - names(working, ast.Store) - arguments
    )


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_reads_as_a_chapter(name):
    cells = nbformat.read(layout.notebook_path(name), 4).cells
    assert "## Things to try" in cells[-1].source
    is_lettered = name[2] != "_"
    assert bool(re.search(r"\*(Part of the audit|Optional)\.\*", cells[0].source)) == is_lettered
    for target in re.findall(
        r"\]\((?!https?:)([^)#]+)", " ".join(c.source for c in cells if c.cell_type == "markdown")
    ):
        assert (layout.notebook_path(name).parent / target).exists(), target
        assert target.endswith(".ipynb"), "A folder of `init` and the book have nothing else."


def saved(folder, *sources, parameters="study = None"):
    cells = [nbformat.v4.new_code_cell(source) for source in (parameters, *sources)]
    cells[0].metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "saved.ipynb")
    return folder / "saved.ipynb"


def test_only_the_outputs_of_make_notebooks_may_be_committed(tmp_path):
    path = saved(
        tmp_path,
        "import sys; print('a bar', file=sys.stderr); print('a result')",
        "from helpers.views.explorers.parts import Explorer, widgets\n"
        "Explorer([widgets.HTML('a first view')])",
    )
    outputs.refresh(path, tmp_path)
    notebook = nbformat.read(path, 4)
    [printed], [still] = (cell.outputs for cell in notebook.cells[1:])
    assert printed.text == "a result\n" and "a first view" in still.data["text/html"]
    assert "jupyter.widget" not in path.read_text()

    notebook.cells[1].source += "\nimport re"
    assert outputs.is_safe_to_commit(notebook)
    printed.text = "Jane Roe\n"
    assert not outputs.is_safe_to_commit(notebook)
    for cell in notebook.cells:
        cell.outputs = []
    assert outputs.is_safe_to_commit(notebook)
    notebook.metadata.widgets = {"state": "Jane Roe"}
    assert not outputs.is_safe_to_commit(notebook)


def test_make_notebooks_refuses_other_texts_and_paths(tmp_path):
    with pytest.raises(InputError, match="`corpus`"):
        outputs.refresh(saved(tmp_path, parameters="corpus = 'tickets.csv'"), tmp_path)
    with pytest.raises(InputError, match="holds the path"):
        outputs.refresh(saved(tmp_path, "import os; os.getcwd()"), tmp_path)
    (tmp_path / "own.yaml").write_text("extends: starter\nsources: {synthetic: saved.ipynb}")
    with pytest.raises(InputError, match="only a study of synthetic mail"):
        outputs.require_public(studies.load_study(str(tmp_path / "own.yaml")))


def test_git_can_show_a_notebook_as_text():
    command = [sys.executable, ROOT / "tools/notebook_text.py", layout.notebook_path("04_generate")]
    shown = subprocess.check_output(command, text=True)
    assert "# %% code method\ndef cut_prompt(" in shown and '"cell_type"' not in shown
