"""Code that crosses between the notebooks and the helpers."""

import inspect
from functools import lru_cache
from types import ModuleType
from typing import Any

from helpers.pipeline.code import method_source


@lru_cache(32)
def _module(notebook: str, source: str) -> ModuleType:
    module = ModuleType(notebook)
    exec(compile(source, f"{notebook}.ipynb", "exec"), vars(module))
    return module


def methods(notebook: str) -> ModuleType:
    """The definitions in a notebook's `method` cells, as they are saved now."""
    return _module(notebook, method_source(notebook))


def source_of(*functions: Any) -> Any:
    """For a notebook that teaches a function which other notebooks need too."""
    from IPython.display import Markdown

    return Markdown("```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```")
