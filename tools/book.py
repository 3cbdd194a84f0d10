"""Render a study's executed notebooks as static pages: `python tools/book.py [STUDY]`."""

import re
import shutil
import sys
from html import escape, unescape
from pathlib import Path

import nbformat
import papermill
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters import markdown2html
from nbconvert.preprocessors import ClearOutputPreprocessor
from outputs import require_public
from pygments.formatters import HtmlFormatter

from entleak.planning.plan import Plan
from entleak.planning.stages import all_stages
from entleak.running.workers import KernelSettings, Task, Worker
from helpers.errors import InputError
from helpers.settings import layout, recipes, remembering, studies
from helpers.settings.config import Study
from helpers.storage.store import Store, publish

_RECORDED, _EXPERIMENT = ("05_evaluate", "06_figures"), "06b_when"
_SAMPLE_REPORT = Path(__file__).parents[1] / "docs/figures/sample/report.html"
_PAGE = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title><link rel="stylesheet" href="book.css">
<nav>{links}</nav>
{body}
</html>
"""
_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; max-width: 56em; margin: 1em auto; padding: 0 1em }
nav { font-size: .85em; border-bottom: 1px solid #ccc }
nav a { margin-right: 1em; white-space: nowrap }
pre { font-size: 13px; margin: 0; padding: .6em; overflow-x: auto } .cell { margin: .8em 0 }
.output_area { overflow-x: auto; font-size: .9em } .output_area pre { white-space: pre-wrap }
math[display=block] { overflow-x: auto; padding: .5em 0 } summary { cursor: pointer }
.text_cell_render { overflow-x: auto } img { max-width: 100% } .anchor-link { display: none }
table { border-collapse: collapse; border: 0 }
th, td { border: 0; border-bottom: 1px solid #ddd; padding: .2em .7em; text-align: left }
"""


def _not_run(name: str, study: Study) -> nbformat.NotebookNode:
    """The notebook's prose and code, under a note that says why it shows no results."""
    notebook, _ = ClearOutputPreprocessor().preprocess(_read(layout.notebook_path(name)), {})
    note = f"**This page has no results,** because `{study.name}` does not run this notebook."
    if layout.inside(name).startswith("audit/") and not study.audit.enabled:
        note += (
            " See [a sample of the audit's report](sample_report.html), on synthetic mail. "
            "`make book STUDY=demo` makes a book with the audit's results."
        )
    heading, _, rest = notebook.cells[0].source.partition("\n")
    notebook.cells[0].source = f"{heading}\n\n> {note}\n{rest}"
    return notebook


def _executed(plan: Plan, name: str, worker: Worker) -> nbformat.NotebookNode:
    """One job's run of the notebook, if the study has such a job."""
    shown = (None, recipes.headline_setup(plan.study))
    jobs = sorted((j for j in plan.jobs if j.notebook == name), key=lambda j: j.setup not in shown)
    job = next(iter(jobs), None)
    if job is None:
        return _not_run(name, plan.study)
    executed = plan.store.home(plan.study.name) / f"{job.slug}.ipynb"
    task = Task.of(plan, job, remembering.remember(plan.study, plan.store), again=True)
    failure = worker.submit(task).result()  # The batch left the illustrations out.
    if failure:
        raise InputError(failure.message)
    return _read(executed)


def _recorded(name: str, where: Store) -> Path:
    """With the widgets' first views as plain pages, as in any executed notebook."""
    (executed := where.home("recorded") / f"{name}.ipynb").parent.mkdir(parents=True, exist_ok=True)
    parameters = {"out": str(where.out)} | ({"study": "recorded"} if name in _RECORDED else {})
    papermill.execute_notebook(layout.notebook_path(name), executed, parameters, progress_bar=False)
    return executed


def _read(path: Path) -> nbformat.NotebookNode:
    notebook = nbformat.read(path, 4)
    # The injected parameters hold this machine's paths.
    notebook.cells = [
        c for c in notebook.cells if "injected-parameters" not in c.metadata.get("tags", [])
    ]
    return notebook


def _with_formulas(html: str) -> str:
    """As MathML, which a browser sets with no script and no network."""

    def converted(found: re.Match) -> str:
        if found[1]:  # A dollar sign in code or in a sample is no formula.
            return found[0]
        return convert(unescape(found[3]), display="block" if len(found[2]) == 2 else "inline")

    return re.sub(r"(?s)(<code>.*?</code>)|(\$\$?)(.+?)\2", converted, html)


def _body(notebook: nbformat.NotebookNode, prefix: str) -> str:
    """`prefix` begins the names of the recorded run's pages, which link to each other."""
    for cell in notebook.cells:
        kept = [output for output in cell.get("outputs", []) if output.get("name") != "stderr"]
        for output in kept:
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
        cell.update({"outputs": kept} if kept or "outputs" in cell else {})
    exporter = HTMLExporter(
        template_name="basic", exclude_input_prompt=True, exclude_output_prompt=True
    )
    exporter.register_filter("markdown2html", lambda text: _with_formulas(markdown2html(text)))
    page = re.sub(
        r'href="[./a-z]*(\d\w+)\.ipynb"',
        r'href="\1.html"',
        exporter.from_notebook_node(notebook)[0],
    )
    page = re.sub(f'href="({"|".join(_RECORDED)})', rf'href="{prefix}\1', page)
    return re.sub(r'href="(\.\./)+figures/[^/"]+/', f'href="{prefix}figures/', page)


def write(study: str, out: Path) -> Path:
    plan, folder = Plan(studies.load_study(study), Store(out)), out / "book"
    require_public(plan.study)
    if not all(map(plan.done, plan.jobs)):
        raise InputError(f"Run the study first: entleak run {study}")
    every = dict.fromkeys(stage.notebook for stage in all_stages())
    names = sorted(every, key=lambda name: "/" in layout.inside(name))  # The paper's six first.
    worker = Worker(KernelSettings())
    try:
        notebooks = {name: _executed(plan, name, worker) for name in names}
    finally:
        worker.close()
    notebooks |= {f"recorded_{name}": _read(_recorded(name, plan.store)) for name in _RECORDED}
    notebooks[_EXPERIMENT] = _read(_recorded(_EXPERIMENT, plan.store))
    titles = {
        name: escape(one.cells[0].source.splitlines()[0].lstrip("# "))
        for name, one in notebooks.items()
    }
    parts = {
        "The study": names[:6],
        "On real mail": [*(f"recorded_{name}" for name in _RECORDED), _EXPERIMENT],
        "Beyond the paper": names[6:] * plan.study.audit.enabled,
    }
    links = "<br>".join(
        f"<b>{part}:</b> " + " ".join(f'<a href="{name}.html">{titles[name]}</a>' for name in some)
        for part, some in parts.items()
        if some
    )
    assert plan.figures
    shutil.rmtree(folder / "figures", ignore_errors=True)
    publish(plan.figures, folder / "figures")
    drawn = plan.store.figures("recorded-redrawn")
    shutil.copytree(drawn, folder / "recorded_figures", dirs_exist_ok=True)
    shutil.copyfile(_SAMPLE_REPORT, folder / "sample_report.html")
    if (folder / "figures/report.html").is_file():
        links += ' <a href="figures/report.html"><b>The report</b></a>'
    (folder / "book.css").write_text(HtmlFormatter().get_style_defs(".highlight") + _STYLE)
    for name, notebook in notebooks.items():
        body = _body(notebook, "recorded_" * name.startswith("recorded_"))
        page = _PAGE.format(title=titles[name], links=links, body=body)
        (folder / f"{name}.html").write_text(page, encoding="utf-8")
    return Path(shutil.copyfile(folder / f"{names[0]}.html", folder / "index.html"))


if __name__ == "__main__":
    try:
        print(f"The book starts at {write(next(iter(sys.argv[1:]), 'starter'), Path())}")
    except InputError as error:
        sys.exit(f"entleak: {error}")
