"""What the explorers are built from."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

import ipywidgets as widgets

# Without `!important`, Jupyter sets every cell of a table flush right.
_STYLE = """<style>
.entleak { border-collapse: collapse; width: 100%; line-height: 1.4 }
.entleak th, .entleak td { text-align: left !important; vertical-align: top !important;
  padding: 3px 8px; border-bottom: 1px solid #8884; overflow-wrap: break-word }
.entleak.even { table-layout: fixed }
.entleak mark { background: #fde28a; color: black }
.entleak mark[title="your search"] { background: #b9dcff }
.entleak mark[title$=", public"] { background: #dcdcdc }
.entleak small { opacity: 0.7 }
</style>"""


def text(value: Any) -> str:
    return escape(str(value))


def marked(word: str, alarming: str) -> str:
    return f"<mark>{text(word)}</mark>" if word == alarming else text(word)


def as_html(header: Sequence[str], rows: Iterable[Sequence[str]], even: bool = False) -> str:
    """The header is text. The cells are HTML, so pass each through `text` first."""
    head = "".join(f"<th>{text(cell)}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    # The class keeps JupyterLab from typesetting what lies between two dollar signs.
    classes = "entleak tex2jax_ignore mathjax_ignore"
    if even:
        classes += " even"
    table = f'<table class="{classes}">{head and f"<tr>{head}</tr>"}{body}</table>'
    return f'{_STYLE}<div style="overflow-x: auto">{table}</div>'


def menu(description: str, options: Iterable[Any], name: Callable = str) -> widgets.Dropdown:
    choices = [(name(option), option) for option in dict.fromkeys(options)]
    return widgets.Dropdown(options=choices, description=description, layout={"width": "230px"})


def row(*children: widgets.Widget) -> widgets.HBox:
    return widgets.HBox(children, layout={"flex_flow": "row wrap"})


def on_change(action: Callable[[], None], *controls: widgets.Widget) -> None:
    """Unlike `interact`, this lets an exception through."""
    for control in controls:
        control.observe(lambda _: action(), names="value")


class Link(NamedTuple):
    label: str
    action: Callable[[], None]


class Grid(widgets.VBox):
    """A table of plain text, in which each `Link` is a button. `value` has it as HTML."""

    def __init__(self, first_width: str) -> None:
        super().__init__(layout={"overflow": "auto"})
        self._first_width = first_width
        self.value = ""

    def fill(self, header: Sequence[str], rows: Sequence[Sequence[str | Link]]) -> None:
        def widget(cell: str | Link) -> widgets.Widget:
            if isinstance(cell, str):
                return widgets.HTML(f'<span class="mathjax_ignore">{text(cell)}</span>')
            button = widgets.Button(description=cell.label, layout={"width": "auto"})
            button.on_click(lambda _: cell.action())
            return button

        cells = [widgets.HTML(f"<b>{text(name)}</b>") for name in header]
        cells += [widget(cell) for line in rows for cell in line]
        columns = f"{self._first_width} repeat({len(header) - 1}, 110px)"
        self.children = [widgets.GridBox(cells, layout={"grid_template_columns": columns})]
        labels = ([text(getattr(cell, "label", cell)) for cell in line] for line in rows)
        self.value = as_html(header, labels)


class Explorer(widgets.VBox):
    """Where no kernel runs, as in the book, it shows its first view as a plain page."""

    def as_page(self) -> str:
        return "<br>".join(
            child.value for child in self.children if isinstance(child, widgets.HTML | Grid)
        )

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle = super()._repr_mimebundle_(**options)
        return bundle | {"text/plain": type(self).__name__, "text/html": self.as_page()}


class Pager(widgets.HBox):
    def __init__(self, size: int, show: Callable[[], None]) -> None:
        self.size = size
        self.page = self._count = 0
        self._show = show
        self.previous = widgets.Button(description="Previous")
        self.next = widgets.Button(description="Next")
        self.status = widgets.Label()
        self.previous.on_click(lambda _: self._turn(self.page - 1))
        self.next.on_click(lambda _: self._turn(self.page + 1))
        super().__init__([self.previous, self.next, self.status], layout={"flex_flow": "row wrap"})

    @property
    def rows(self) -> slice:
        return slice(self.page * self.size, min(self._count, (self.page + 1) * self.size))

    def reset(self, count: int) -> None:
        self._count = count
        self._turn(0)

    def _turn(self, page: int) -> None:
        self.page = max(0, min(page, (self._count - 1) // self.size))
        first, last = self.rows.start + 1, self.rows.stop
        self.previous.disabled = self.page == 0
        self.next.disabled = last == self._count
        self.status.value = (
            f"{first:,} to {last:,} of {self._count:,}" if last else "Nothing matches"
        )
        self._show()
