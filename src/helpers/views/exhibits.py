"""Show an exhibit in a notebook, with links to its files. One that is missing says so."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from IPython.display import Markdown, display

from helpers.views.plots.tables import Table


def _link(study: str, name: str) -> str:
    # A notebook lies in `notebooks/`, beside `figures/`.
    return f"[{name}](../figures/{quote(study)}/{quote(name)})"


def shown(draw: Callable[[pd.DataFrame], Any], results: pd.DataFrame, study: str) -> None:
    if (exhibit := draw(results)) is None:
        display(Markdown(f"*This run has no results for `{draw.__name__}`.*"))
        return
    forms = ["csv", "md", "tex"] if isinstance(exhibit, Table) else ["png", "pdf"]
    files = ", ".join(_link(study, f"{draw.__name__}.{form}") for form in forms)
    display(exhibit, Markdown(f"*Saved below as* {files}"))


def links(folder: Path) -> Any:
    first = ["report.html", "results.csv", "verdict.json"]
    names = [name for name in first if (folder / name).is_file()]
    names += sorted(path.name for form in ("png", "csv") for path in folder.glob(f"*.{form}"))
    return Markdown(" · ".join(_link(folder.name, name) for name in dict.fromkeys(names)))
