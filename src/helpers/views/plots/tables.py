"""Write a table as CSV, Markdown and LaTeX. In each, every cell stays text."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from helpers.storage.results import as_text
from helpers.views.plots.style import title
from helpers.views.rates import over_seeds

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "ε": r"$\varepsilon$",
    "δ": r"$\delta$",
    "–": "--",
    "−": "$-$",
} | {character: "\\" + character for character in "&%$#_{}"}
MISSING = "–"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def signed(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def rate_cell(mean: Any) -> str:
    """A rate, with each seed's count in brackets."""
    if pd.isna(mean.value):
        return f"< {mean.high:.1%}" if pd.notna(mean.high) else MISSING
    if pd.isna(mean.hits[0]):  # The paper gives none.
        return f"{mean.value:.1%}"
    return f"{mean.value:.2%} ({'; '.join(f'{count:,.0f}' for count in mean.hits)})"


def with_interval(mean: Any, form: Callable[[float], str] = "{:.1%}".format) -> str:
    if pd.isna(mean.value):
        return MISSING
    interval = f" ({form(mean.low)} to {form(mean.high)})" if pd.notna(mean.low) else ""
    return form(mean.value) + interval


def by_type(groups: dict[str, pd.DataFrame], caption: str) -> "Table | None":
    """A row for each type of entity in each group, and a column for each setup."""
    blocks = []
    for heading, rows in groups.items():
        means = over_seeds(rows[rows.entity_type != "ALL"], ["entity_type", "setup"])
        for kind, own in means.reset_index().groupby("entity_type", sort=False):
            line = {"Dataset": heading, "Type": kind}
            if own.total.notna().any():
                line["Entities"] = f"{own.total.max():,}"
            blocks.append(line | {title(str(at.setup)): rate_cell(at) for at in own.itertuples()})
    return Table(pd.DataFrame(blocks), caption) if blocks else None


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", escape(" ".join(text.split()), quote=False))


@dataclass
class Table:
    cells: pd.DataFrame
    caption: str

    def _rows(self) -> list[list[str]]:
        body = self.cells.astype(object).fillna(MISSING).itertuples(index=False)
        return [list(map(str, row)) for row in [self.cells.columns, *body]]

    def _repr_markdown_(self) -> str:
        header, *body = (f"| {' | '.join(map(_markdown, row))} |" for row in self._rows())
        rule = "|---" * self.cells.shape[1] + "|"
        return "\n".join([header, rule, *body, "", _markdown(self.caption), ""])

    def __str__(self) -> str:
        rows = [[" ".join(cell.split()) for cell in row] for row in self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([self.caption, *(lines if len(self.cells) else [])])

    def latex(self, label: str) -> str:
        header, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self._rows())
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}\centering\small",
            rf"\caption{{{_latex(self.caption)}}}",
            rf"\label{{tab:{label}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * self.cells.shape[1]}}}",
            *[r"\toprule", header, r"\midrule", *body, r"\bottomrule"],
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def save(self, stem: Path) -> None:
        stem.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{stem}.md").write_text(self._repr_markdown_(), encoding="utf-8")
        Path(f"{stem}.tex").write_text(self.latex(stem.name), encoding="utf-8")
        with Path(f"{stem}.csv").open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, lineterminator="\n").writerows(
                map(as_text, row) for row in self._rows()
            )


def memory_table(
    rates: pd.DataFrame, ratios: pd.DataFrame, tests: pd.DataFrame, caption: str
) -> Table | None:
    """A row for each model, prompt and set of entities, with Base's rates beside its own."""
    place = ["dataset", "entity_set", "prompt", "setup", "seed"]
    cells = {
        at: rate_cell(mean)
        for at, mean in over_seeds(rates, [*place, "samples", "group"]).iterrows()
    }
    tested = ratios.merge(tests[[*place, "value"]], on=place, suffixes=("", "_p"))
    lines = []
    for row in tested.sort_values("entity_set", kind="stable").itertuples():
        line = {"Dataset": f"{title(str(row.dataset))}, {row.samples:,.0f} samples"}
        line |= {"Entities": title(str(row.entity_set)), "Prompts": str(row.prompt)}
        line |= {"Setup": title(str(row.setup)), "Seed": str(row.seed)}
        for side, heading in [("trained", "Trained on"), ("unseen", "Never seen")]:
            for setup, column in [(row.setup, heading), ("base", f"{heading}, Base")]:
                at = (row.dataset, row.entity_set, row.prompt, setup, row.seed, row.samples, side)
                line[column] = cells.get(at, MISSING)
        line["Ratio"] = with_interval(row, "{:.2f}".format)
        line["p"] = p_value(row.value_p) if pd.notna(row.value_p) else "too few hits"
        lines.append(line)
    return Table(pd.DataFrame(lines), caption) if lines else None
