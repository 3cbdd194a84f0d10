"""Read the notebooks as code: load their `method` cells, and digest what computes a result."""

import ast
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

from helpers import digests, layout

# Cells with these tags only illustrate, so editing one reruns nothing.
ILLUSTRATIVE = {"toy", "show", "parameters"}
# These modules move files and settings about, and cannot change a result.
PLUMBING = {
    "config",
    "errors",
    "layout",
    "methods",
    "plan",
    "progress",
    "stage",
    "store",
    "studies",
}


def _cells(notebook: str) -> Iterator[tuple[set[str], str]]:
    content = json.loads(layout.notebook_path(notebook).read_text(encoding="utf-8"))
    for cell in content["cells"]:
        if cell["cell_type"] == "code":
            yield set(cell["metadata"].get("tags", [])), "".join(cell["source"])


@cache
def methods(notebook: str) -> ModuleType:
    """The definitions in a notebook's `method` cells, as a module."""
    module = ModuleType(notebook)
    for tags, source in _cells(notebook):
        if "method" in tags:
            exec(compile(source, f"{notebook}.ipynb", "exec"), vars(module))
    return module


def _logic(source: str) -> ast.Module:
    """The code without its comments, docstrings, layout and IPython magics."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        try:
            tree = ast.parse(re.sub(r"(?m)^(\s*)[%!].*$", r"\1pass", source))
        except SyntaxError:
            return ast.parse(f"unparsed = {source!r}")  # The kernel will name the cell.
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return tree


def _module_file(name: str) -> Path | None:
    package, *parts = name.split(".")
    if package != "helpers" or not parts or parts[0] in PLUMBING:
        return None
    path = layout.PACKAGE.joinpath(*parts).with_suffix(".py")
    return path if path.is_file() else None


def _uses(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """The name and source of each helper that the code imports, and each method it borrows."""
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "methods":
            notebook = ast.literal_eval(node.args[0])
            yield notebook, "\n".join(code for tags, code in _cells(notebook) if "method" in tags)
        for name in names:
            if path := _module_file(name):
                yield name, path.read_text(encoding="utf-8")


def source_digest(source: str) -> str:
    return digests.of_value(ast.unparse(_logic(source)))


def code_digest(notebook: str) -> str:
    """Covers a notebook's working cells and every helper that they reach."""
    cells = [_logic(source) for tags, source in _cells(notebook) if not tags & ILLUSTRATIVE]
    code = {"": "\n".join(ast.unparse(cell) for cell in cells if cell.body)}
    unread = [used for cell in cells for used in _uses(cell)]
    while unread:
        name, source = unread.pop()
        if name not in code:
            tree = _logic(source)
            code[name] = ast.unparse(tree)
            unread.extend(_uses(tree))
    return digests.of_value(code)
