"""The code that computes a job's result: a notebook's working cells, and the helpers they reach."""

import ast
import json
import re
import symtable
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from helpers import aliases
from helpers.settings import layout
from helpers.storage import digests

# These move files and settings about, and cannot change a result. All other helpers can.
_PLUMBING = re.compile(
    r"helpers(\.(errors|progress|pipeline.*|storage.store|settings.(layout|studies)))?"
)
_PARAMETERS = {"study", "out", "dataset", "setup", "seed", "prompt", "reference"}


class Cell(NamedTuple):
    source: str
    tags: frozenset[str] = frozenset()
    id: str | None = None

    @property
    def illustrates(self) -> bool:
        return bool(self.tags & {"toy", "show"})


def cells(notebook: Path) -> list[Cell]:
    return [
        Cell("".join(one["source"]), frozenset(one["metadata"].get("tags", [])), one.get("id"))
        for one in json.loads(notebook.read_text(encoding="utf-8"))["cells"]
        if one["cell_type"] == "code"
    ]


def method_source(notebook: str) -> str:
    return "\n".join(c.source for c in cells(layout.notebook_path(notebook)) if "method" in c.tags)


@lru_cache(1024)
def logic(source: str) -> str:
    """The code without its comments, docstrings and layout. An IPython magic stays as a string."""
    quoted = re.sub(r"(?m)^(\s*)([%!].*)$", lambda line: f"{line[1]}_ = {line[2]!r}", source)
    for attempt in (source, quoted, f"_ = {source!r}"):  # The kernel will name a faulty cell.
        try:
            tree = ast.parse(attempt)
            break
        except SyntaxError:
            continue
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(tree)


def _assigned(code: str) -> set[str]:
    """The variables that a cell sets, or sets a part of."""
    symbols = symtable.symtable(code, "cell", "exec").get_symbols()
    stored = (n for n in ast.walk(ast.parse(code)) if isinstance(getattr(n, "ctx", 0), ast.Store))
    parts = (re.split(r"\W", ast.unparse(n))[0] for n in stored if hasattr(n, "value"))
    return {*parts, *(one.get_name() for one in symbols if one.is_assigned())} - {"_"}


def working_cells(every: Iterable[Cell]) -> list[str]:
    """Each cell's logic, less the illustrations and the parameters that name the job.

    An illustration that sets a variable of the working cells is one of them.
    """
    found, opened = [], False
    for cell in every:
        tree = ast.parse(logic(cell.source))
        if not (opened := opened or "open_job(" in logic(cell.source)):
            tree.body = [
                line
                for line in tree.body
                if not (
                    isinstance(line, ast.Assign) and ast.unparse(line.targets[0]) in _PARAMETERS
                )
            ]
        found.append((cell.illustrates, ast.unparse(tree), tree))
    nodes = (node for shown, _, tree in found if not shown for node in ast.walk(tree))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    return [code for shown, code, _ in found if code and (not shown or _assigned(code) & used)]


def working_code(every: Iterable[Cell]) -> str:
    return "".join(f"{code}\n" for code in working_cells(every))


@lru_cache(1024)
def _uses(code: str) -> list[str]:
    """What the code imports, and the notebooks whose methods it borrows."""
    names = re.findall(r"\bmethods\('(\w+)'\)", code)
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return list(map(aliases.current_name, names))


def helper_file(name: str) -> Path | None:
    if not name.startswith("helpers.") or _PLUMBING.fullmatch(name):
        return None
    path = layout.PACKAGE.joinpath(*name.split(".")[1:])
    return next(filter(Path.is_file, [path.with_suffix(".py"), path / "__init__.py"]), None)


def reached(code: str) -> Iterator[tuple[str, str]]:
    """The name and logic of each helper and borrowed method that the code can reach."""
    unread, seen = list(_uses(code)), set()
    while unread:
        if (name := unread.pop()) not in seen:
            seen.add(name)
            if path := helper_file(name):
                source = path.read_text(encoding="utf-8")
            elif name[0].isdecimal():
                source = method_source(name)
            else:
                continue
            yield name, logic(source)
            unread += _uses(logic(source))


def digest(code: str) -> str:
    return digests.of_value({"": code, **dict(reached(code))})
