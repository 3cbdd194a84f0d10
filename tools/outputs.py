"""Run the six notebooks and keep their outputs, for the repository's page: `make notebooks`.

`python tools/outputs.py recorded` refreshes only 5 and 6, which need no model.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from helpers.errors import InputError
from helpers.settings import layout, studies
from helpers.settings.config import Study
from helpers.sources import catalog
from helpers.storage import digests

# Each part runs in an empty folder of its own, where 5 and 6 open the recorded run.
PARTS = {
    "starter": ["01_preprocess", "02_entities", "03_finetune", "04_generate"],
    "recorded": ["05_evaluate", "06_figures"],
}
_DIGEST = "entleak_outputs"
_WIDGET = "application/vnd.jupyter.widget-view+json"
_STILL = "<p><i>A still picture of the widget. Run the notebook to use its menus.</i></p>"


def _outputs(notebook: NotebookNode) -> list[NotebookNode]:
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def is_safe_to_commit(notebook: NotebookNode) -> bool:
    """Whether it has no outputs, or just those that this script gave it."""
    outputs = _outputs(notebook)
    are_ours = not outputs or notebook.metadata.get(_DIGEST) == digests.of_value(outputs)
    return are_ours and "widgets" not in notebook.metadata


def require_public(study: Study) -> None:
    has_own_model = study.trained_elsewhere or Path(study.model).is_dir()
    sources = [catalog.locations(name, study.sources) for name in study.source_names]
    if has_own_model or any(locations != [catalog.EMBEDDED] for locations in sources):
        raise InputError(
            "The notebooks show names, so only a study of synthetic mail and a public model "
            "can be published."
        )


def _require_no_parameters(notebook: NotebookNode) -> None:
    """One could name other texts, or a folder with another run."""
    values: dict[str, object] = {}
    for cell in notebook.cells:
        if {"parameters", "injected-parameters"} & set(cell.metadata.get("tags", [])):
            exec(cell.source, {}, values)
    for name, value in values.items():
        if value is not None and (name, value) != ("study", "starter"):
            raise InputError(f"Put the parameter `{name}` back as it came.")


def _for_the_page(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Without progress bars, warnings and live widgets."""
    kept = []
    for output in outputs:
        data = output.get("data", {})
        is_bar = _WIDGET in data and "text/html" not in data
        if is_bar or output.get("name") == "stderr":
            continue
        if data.pop(_WIDGET, None):
            data["text/html"] = _STILL + data["text/html"]
        if "text/markdown" in data:  # The links lead to the copies that git keeps.
            data["text/markdown"] = data["text/markdown"].replace("recorded-redrawn/", "recorded/")
        kept.append(output)
    return kept


def refresh(path: Path, folder: Path) -> None:
    """Run the notebook as in a fresh clone at `folder`, and save it with its outputs."""
    notebook = nbformat.read(path, 4)
    _require_no_parameters(notebook)
    metadata = dict(notebook.metadata)
    (folder / "notebooks").mkdir(exist_ok=True)
    client = NotebookClient(
        notebook, record_timing=False, store_widget_state=False, coalesce_streams=True
    )
    client.execute(cwd=str(folder / "notebooks"))
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = _for_the_page(cell.outputs)

    outputs = _outputs(notebook)
    for place in (folder.resolve(), layout.NOTEBOOKS.parent, Path(sys.prefix), Path.home()):
        if any(f"{place}/" in text for text in _texts(outputs)):
            raise InputError(f"An output of {path.name} holds the path {place}.")
    notebook.metadata = metadata | {_DIGEST: digests.of_value(outputs)}
    nbformat.write(notebook, path)


def _texts(outputs: list[NotebookNode]) -> list[str]:
    texts = [output.get("text", "") for output in outputs]
    for output in outputs:
        texts += [str(text) for form, text in output.get("data", {}).items() if form != "image/png"]
    return texts


def main(parts: list[str]) -> None:
    require_public(studies.load_study("starter"))
    for part in parts:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            for name in PARTS[part]:
                print(f"Running {name}", flush=True)
                refresh(layout.NOTEBOOKS / f"{name}.ipynb", folder)
            for path in folder.glob("figures/recorded-redrawn/*.*"):
                shutil.copyfile(path, layout.RECORDED / path.name)


if __name__ == "__main__":
    try:
        main(sys.argv[1:] or list(PARTS))
    except InputError as error:
        sys.exit(f"entleak: {error}")
