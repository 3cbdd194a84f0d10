"""Borrow the functions that a notebook defines."""

from functools import lru_cache
from types import ModuleType

from entleak.planning.code import method_source


@lru_cache(32)
def _module(notebook: str, source: str) -> ModuleType:
    module = ModuleType(notebook)
    exec(compile(source, f"{notebook}.ipynb", "exec"), vars(module))
    return module


def methods(notebook: str) -> ModuleType:
    """The definitions in a notebook's `method` cells, as they are saved now."""
    return _module(notebook, method_source(notebook))
