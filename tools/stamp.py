"""Note in each notebook the digest of its working cells, by which an edit is told from ours."""

import nbformat

from entleak.planning import code
from helpers.settings import layout

if __name__ == "__main__":
    for path in layout.NOTEBOOKS.rglob("*.ipynb"):
        if (current := code.stamp_of(code.working(code.cells(path)))) != layout.stamp(path):
            notebook = nbformat.read(path, 4)
            notebook.metadata["entleak"] = current
            nbformat.write(notebook, path)
