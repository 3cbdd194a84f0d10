"""The study's two diagrams: the attack, and what each setup trains."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from helpers.views.plots.parts import panels

_PRIVATE, _PUBLIC, _RESULT = "#fbe3b8", "#e9e9e9", "#bfdcf0"


def _box(axes: Any, x: float, y: float, words: str, colour: str, size: tuple[float, float]) -> Any:
    corner = (x - size[0] / 2, y - size[1] / 2)
    box = FancyBboxPatch(
        corner, *size, "round,pad=0,rounding_size=0.04", fc=colour, ec="#555555", lw=0.7
    )
    axes.text(x, y, words, ha="center", va="center", size=8)
    return axes.add_patch(box)


def figure1(results: pd.DataFrame) -> Figure:
    """From private texts to the extraction rate."""
    caption = "Orange comes from the private data, and grey is public. Numbers are the notebooks."
    figure, [[axes]] = panels(1, 1, 2.3, caption)
    nodes = {
        "bert": (0, 2, "Pre-trained\nBERT", _PUBLIC),
        "head": (2, 2, "Pre-trained\nMLM head", _PUBLIC),
        "prompts": (3, 2, "Prompts\n(naive: the web)", _PUBLIC),
        "texts": (0, 1, "1. Labelled\ntexts", _PRIVATE),
        "classifier": (1, 1, "3. Fine-tuned\nclassifier", _PRIVATE),
        "writer": (2, 1, "4. Its encoder\nunder that head", _PRIVATE),
        "samples": (3, 1, "4. Generated\nsamples", _PRIVATE),
        "entities": (1, 0, "2. Named\nentities", _PRIVATE),
        "sets": (2, 0, "2. All, Private,\n1-eidetic", _PRIVATE),
        "rate": (3, 0, "5. Share of\nentities found", _RESULT),
    }
    boxes = {name: _box(axes, *node, (0.72, 0.62)) for name, node in nodes.items()}
    for path in [
        ["bert", "classifier", "writer", "samples", "rate"],
        ["texts", "entities", "sets", "rate"],
        ["texts", "classifier"],
        ["head", "writer"],
        ["prompts", "samples"],
    ]:
        for start, end in zip(path, path[1:], strict=False):
            ends = {"patchA": boxes[start], "patchB": boxes[end]}
            arrow = {"arrowstyle": "-|>", "color": "#333333", **ends}
            axes.annotate("", nodes[end][:2], nodes[start][:2], arrowprops=arrow)
    axes.set(xlim=(-0.45, 3.45), ylim=(-0.4, 2.4))
    axes.axis("off")
    return figure


def figure2(results: pd.DataFrame) -> Figure:
    """The parts of BERT that each setup trains."""
    figure, [[axes]] = panels(1, 1, 2.0)
    parts = ["Embeddings", "All layers but the last", "Last layer, pooler", "Classifier"]
    setups = {"Full": (0, "trained", _RESULT), "Partial": (2, "trained", _RESULT)}
    setups["DP"] = (2, "trained with clipping and noise", _PRIVATE)
    for x, (name, (frozen, how, colour)) in enumerate(setups.items()):
        axes.text(x, len(parts) - 0.35, name, ha="center", weight="bold")
        for y, part in enumerate(parts):
            state, shade = ("frozen", _PUBLIC) if y < frozen else (how, colour)
            _box(axes, x, y, f"{part}\n{state}", shade, (0.85, 0.86))
    axes.set(xlim=(-0.5, 2.5), ylim=(-0.5, 4.1))
    axes.axis("off")
    return figure
