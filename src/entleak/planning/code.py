"""The code that computes a job's result: a notebook's working cells, and what they import."""

import ast
import io
import json
import re
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from helpers.errors import InputError
from helpers.settings import config, layout
from helpers.settings.layout import params_names, params_path
from helpers.storage import digests

ILLUSTRATIONS = {"toy", "show"}
_FINISH = "job.finish("
_PACKAGES = ("helpers", "entleak")


class Cell(NamedTuple):
    source: str
    tags: frozenset[str] = frozenset()


def cells(notebook: Path) -> list[Cell]:
    return [
        Cell("".join(cell["source"]), frozenset(cell["metadata"].get("tags", [])))
        for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"]
        if cell["cell_type"] == "code"
    ]


def method_source(notebook: str) -> str:
    every = cells(layout.notebook_path(notebook))
    return "\n".join(cell.source for cell in every if "method" in cell.tags)


def parameter_names(notebook: Path) -> list[str]:
    declaring = [cell.source for cell in cells(notebook) if "parameters" in cell.tags]
    return re.findall(r"(?m)^(\w+) *=", "\n".join(declaring))


@lru_cache(1024)
def without_comments(source: str) -> str:
    lines = source.split("\n")
    try:
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            if token.type == tokenize.COMMENT:
                lines[token.start[0] - 1] = token.line[: token.start[1]]
    except (tokenize.TokenError, SyntaxError):  # The kernel will name a faulty cell.
        return source
    return "\n".join(filter(None, map(str.rstrip, lines)))


def working(every: Iterable[Cell]) -> list[str]:
    """The cells that bear on a batch's result. A batch skips the illustrations."""
    running = [cell for cell in every if cell.tags.isdisjoint({"parameters", *ILLUSTRATIONS})]
    sources = [without_comments(cell.source) for cell in running]
    sources = [source for source in sources if source]
    finishing = [count for count, source in enumerate(sources, 1) if _FINISH in source]
    return sources[: max(finishing, default=len(sources))]


def stamp_of(sources: Sequence[str]) -> str:
    return digests.of_value(list(sources))[:16]


def dependencies(sources: Sequence[str]) -> dict[str, str]:
    """A digest of each module that these cells reach, and each notebook that they borrow from."""
    reached: dict[str, str] = {}
    waiting = [name for source in sources for name in _needs_of(source)]
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached[name], more = _look_at(name)
            waiting += more
    return {name: digest for name, digest in reached.items() if digest}


def _look_at(name: str) -> tuple[str, Iterable[str]]:
    """The digest of a notebook, a module or a constant, and what that needs in turn."""
    if name[0].isdecimal():
        source = without_comments(method_source(name))
        return digests.of_value(source), _needs_of(source)
    if name.startswith(config.__name__):
        # The settings' values are in the key already. Of the schema's file, only constants count.
        constant = name.rpartition(".")[2]
        return repr(getattr(config, constant, None)) if constant.isupper() else "", []
    path = layout.PACKAGE.parent.joinpath(*name.split(".")).with_suffix(".py")
    if not path.is_file():  # A package, or a name inside a module.
        return "", []
    digest, needs, strings = _parsed(path.read_text(encoding="utf-8"))
    data = layout.PACKAGE.parent / name.partition(".")[0] / "data"
    is_page = any(string.endswith(".html") for string in strings)  # One page includes another.
    files = sorted(data.glob("*.html")) if is_page else []
    files += [file for file in sorted(data.glob("*.*")) if file.name in strings]
    return digests.of_value([digest, *map(digests.of_file, files)]), needs


@lru_cache(1024)
def _parsed(source: str) -> tuple[str, frozenset[str], frozenset[str]]:
    """Its digest without comments, what it imports, and the names of files that it may read."""
    tree = ast.parse(source)
    needs: set[str] = set()
    strings: set[str] = set()
    for node in ast.walk(tree):
        needs.update(_imported_by(node))
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.add(node.value.rpartition("/")[2])
    return digests.of_value(ast.dump(tree)), frozenset(needs), frozenset(strings)


def _imported_by(node: ast.AST) -> Iterator[str]:
    names: list[str] = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom) and node.module:
        names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return (name for name in names if name.partition(".")[0] in _PACKAGES)


def _needs_of(cell: str) -> list[str]:
    borrowed = re.findall(r"""\bmethods\(["'](\d\w+)""", cell)
    try:
        _, imported, _ = _parsed(re.sub(r"(?m)^[%!].*", "", cell))  # Without its magic commands.
    except SyntaxError:
        return borrowed
    return [*borrowed, *imported]


def attack_path(name: str) -> Path:
    path = params_path(f"attacks/{name}.py")
    if not path.is_file():
        known = ", ".join(params_names("attacks/*.py"))
        raise InputError(f"`audit.extra_attacks`: no attack `{name}`. There are: {known}.")
    return path
