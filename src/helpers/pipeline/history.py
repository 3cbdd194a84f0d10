"""The code that has run in this kernel, which need not be the code that is saved."""

import sys
from typing import Any

from helpers.errors import InputError
from helpers.pipeline import code
from helpers.pipeline.code import Cell
from helpers.settings import layout

_IMPORTED = {path: path.stat().st_mtime_ns for path in layout.PACKAGE.rglob("*.py")}
_hooks: dict[str, Any] = {}


def check_helpers(source: str) -> None:
    """Python imports a module once, so an edit to it would be keyed and not run."""
    for name, _ in code.reached(source):
        if (path := code.helper_file(name)) and _IMPORTED.get(path) != path.stat().st_mtime_ns:
            raise InputError(f"{name} has changed since this kernel started. Restart the kernel.")


class History:
    """The cells of one pass through a notebook, in the order in which they ran.

    A cell that ran twice counts twice: training twice is another result than training once.
    """

    def __init__(self, saved: list[Cell]) -> None:
        self._shown = [cell for cell in saved if cell.illustrates]
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if shell is None:  # Outside a kernel, no cell can have been edited.
            self._cells = saved
            return
        *earlier, current = shell.history_manager.input_hist_raw
        before = code.working_cells(self._cell(one) for one in earlier if "open_job(" not in one)
        # The pass began at the imports, or as far above them as the saved notebook has code.
        opening = ["open_job(" in one for one in code.working_cells(saved)] + [True]
        imports = (at for at, one in enumerate(before) if "import open_job" in one)
        start = min(max(imports, default=0), max(0, len(before) - opening.index(True)))
        self._cells = [*map(Cell, before[start:]), Cell(current)]
        for event, hook in [("pre_run_cell", self._started), ("post_run_cell", self._ended)]:
            if event in _hooks:
                shell.events.unregister(event, _hooks[event])
            shell.events.register(event, hook)
            _hooks[event] = hook

    def _cell(self, source: str, cell_id: str | None = None) -> Cell:
        logic = code.logic(source)
        same = (c for c in self._shown if code.logic(c.source) == logic or cell_id == (c.id or ""))
        return next(same, Cell(source))._replace(source=source)

    def _started(self, info: Any) -> None:
        self._cells.append(self._cell(info.raw_cell, info.cell_id))

    def _ended(self, result: Any) -> None:
        if result.error_before_exec:
            self._cells.pop()
        elif result.error_in_exec:  # It has done a part of its work.
            self._cells.append(self._cells[-1]._replace(source="raise"))

    @property
    def code(self) -> str:
        return code.working_code(self._cells)
