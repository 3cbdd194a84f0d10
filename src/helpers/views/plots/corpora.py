"""The exhibits that describe the data and the training: Tables 1, 2 and 5, Figure 5, the grid."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from helpers.storage.results import select
from helpers.views.plots import captions
from helpers.views.plots.fonts import add_fonts
from helpers.views.plots.paper import paper_corpora, published
from helpers.views.plots.parts import panels, with_note
from helpers.views.plots.style import title
from helpers.views.plots.tables import Table


def with_paper(results: pd.DataFrame, measure: str, **where: str) -> list[tuple[str, pd.DataFrame]]:
    """A heading and the rows for each dataset with this measure, and then the paper's."""
    sources = {}
    for dataset in captions.datasets(select(results, measure, **where)):
        sources[f"{title(dataset)}, ours"] = results[results.dataset == dataset]
        if dataset in paper_corpora(results):
            sources[f"{title(dataset)}, paper"] = published()[published().dataset == dataset]
    return list(sources.items())


def _counts(values: Any) -> Any:
    return values.map("{:,.0f}".format)


def table1(results: pd.DataFrame) -> Table:
    """The size of each dataset."""
    rows = {}
    for heading, own in with_paper(results, "rows"):
        splits = select(own, "rows").set_index("group").value.drop("canary", errors="ignore")
        classes = len(select(own, "class_size")) or select(own, "classes").value.sum()
        rows[heading] = {
            "Texts": splits.sum(),
            "Train": splits["train"],
            "Test": splits.get("test", 0),
            "Other held out": splits.drop(["train", "test"], errors="ignore").sum(),
            "Classes": classes,
        }
    caption = "The datasets. Other held-out texts are the audit's controls, or for validation."
    return Table(_counts(pd.DataFrame(rows).T).reset_index(names="Dataset"), caption)


def table2(results: pd.DataFrame) -> Table:
    """Entities by type and set."""
    columns = {}
    for heading, own in with_paper(results, "entities"):
        for name, rows in select(own, "entities").groupby("entity_set"):
            columns[heading, title(name)] = _counts(rows.set_index("entity_type").value)
    caption = f"Distinct entities in the training texts. {captions.private(results)}. "
    if ("Enron, paper", "Private") in columns:
        caption += "The paper prints 736 for Enron's Private MONEY; its authors' lists give 763."
    cells = pd.concat(columns, axis=1).rename(index={"ALL": "Total"}).T
    return Table(cells.reset_index(names=["Dataset", "Set"]), caption)


def table5(results: pd.DataFrame) -> Table:
    """Mentions of all the tagger's types."""
    columns = {
        heading: _counts(select(own, "mentions").set_index("entity_type").value)
        for heading, own in with_paper(results, "mentions")
    }
    caption = "Mentions of every entity type in the training texts, repeats included."
    return Table(pd.concat(columns, axis=1).reset_index(names="Type"), caption)


def figure5(results: pd.DataFrame) -> Figure:
    """The size of each class."""
    sizes = select(results, "class_size").sort_values("value", ascending=False, kind="stable")
    names = captions.datasets(results)
    most = 40
    height = 0.6 + 0.14 * min(most, sizes.dataset.value_counts().max())
    figure, [row] = panels(1, len(names), height, f"Texts in each class ({most} classes at most).")
    for axes, dataset in zip(row, names, strict=True):
        own = sizes[sizes.dataset == dataset].head(most)
        axes.bar_label(axes.barh(range(len(own)), own.value), fmt="{:,.0f}", size=7, padding=2)
        axes.set_yticks(range(len(own)), [label[:30] for label in own.group], size=7)
        axes.set(title=title(dataset), xlabel="Texts", ylim=(len(own) - 0.5, -0.5))
        axes.grid(axis="y", visible=False)
        axes.margins(x=0.12)
    return with_note(figure, add_fonts([label for axes in row for label in axes.get_yticklabels()]))


def search(results: pd.DataFrame) -> Table | None:
    """Validation accuracy at each point of a hyperparameter grid."""
    tried = select(results, "validation_accuracy").dropna(subset="group")
    if tried.empty:
        return None
    keys = ["dataset", "setup", "group"]
    means = [
        rows.groupby(keys, sort=False).value.mean() for rows in (tried, select(results, "accuracy"))
    ]
    cells = pd.concat(means, axis=1).map("{:.1%}".format, na_action="ignore").reset_index()
    cells.columns = pd.Index(["Dataset", "Setup", "Grid point", "Validation", "Test"])
    return Table(
        cells, "Accuracy over the grid. Only each setup's best point on validation is tested."
    )
