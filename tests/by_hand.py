"""Runs a notebook's cells in this process, as a reader's kernel would, and much sooner."""

import io
from contextlib import chdir, redirect_stdout

from entleak.planning import code
from helpers.settings import layout

# Notebook 6 then stores its numbers, and spends no time on drawing.
NO_DRAWING = {"save_all(exhibits_for(results),": "save_all([],"}


class Kernel:
    def __init__(self, folder):
        self.folder, self.variables = folder, {}

    def cell(self, source):
        with chdir(self.folder), redirect_stdout(io.StringIO()) as printed:
            exec(source, self.variables)
        return printed.getvalue()

    def run(self, notebook, edits=None, first="", last=None, **parameters):
        """From the cell that holds `first` to the one that holds `last`, without illustrations."""
        sources = []
        for cell in code.cells(layout.notebook_path(notebook)):
            if cell.tags.isdisjoint(code.ILLUSTRATIONS):
                sources.append(cell.source)
            if "parameters" in cell.tags:
                sources[-1] += "".join(
                    f"\n{name} = {value!r}" for name, value in parameters.items()
                )
        start = next(at for at, source in enumerate(sources) if first in source)
        stop = next(at for at, source in enumerate(sources) if last in source) if last else None
        chosen = sources[start : None if stop is None else stop + 1]
        for old, new in (edits or {}).items():
            assert any(old in source for source in chosen), old
            chosen = [source.replace(old, new) for source in chosen]
        return "".join(map(self.cell, chosen))


def by_hand(folder, notebook, edits=None, **parameters):
    """In a kernel of its own. Gives what it printed."""
    return Kernel(folder).run(notebook, edits, **parameters)


def count_and_store(folder, **parameters):
    by_hand(folder, "05_evaluate", **parameters)
    by_hand(folder, "06_figures", NO_DRAWING, **parameters)
