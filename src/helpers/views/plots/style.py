"""One look for every figure: colour-blind safe, and legible in print."""

import re
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import matplotlib.rcsetup
import matplotlib.style

# Seaborn's palette "colorblind". Importing Seaborn for it would take longer than a figure does.
PALETTE: list[Any] = [
    *["#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc"],
    *["#ca9161", "#fbafe4", "#949494", "#ece133", "#56b4e9"],
]
GREY = "#6b6b6b"
_NAMES = {
    "dp": "DP",
    "dp_paper_steps": "DP, the paper's steps",
    "dp_release": "DP for release",
    "synthetic": "Synthetic mail",
    "mlm": "MLM (control)",
    "overfit": "Overfit (control)",
    "audited": "Audited model",
    "noise": "Base + noise",
    "noisy_full": "Full + noise",
    "lora": "LoRA",
    "dp_head": "Private head",
    "restored": "Embeddings put back",
    "accuracy": "Accuracy (%)",
    "macro_f1": "Macro-F1",
    "checked_private": "Private, correct filter",
    "checked_private_1_eidetic": "1-eidetic, correct filter",
    "private_1_eidetic": "Private 1-eidetic",
}


def title(name: str) -> str:
    """A setup, dataset, set or attack as a reader sees it."""
    if name.startswith("dp_head_eps"):
        digits = name.removeprefix("dp_head_eps")
        return f"Private head, ε = {'0.' + digits[1:] if digits.startswith('0') else digits}"
    if name.startswith("dp_eps"):
        return f"DP, ε = {name.removeprefix('dp_eps')}"
    words = re.sub("^dp_", "DP, ", name).replace("_", " ")
    return _NAMES.get(name, words[:1].upper() + words[1:])


def setup_styles(setups: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each setup. The paper's four always have the same ones."""
    colours = cycle(PALETTE[n] for n in (0, 1, 2, 3, 4, 9, 5, 6, 8))
    markers = cycle("os^DvP<>")
    styles: dict[str, dict[str, Any]] = {"base": {"color": GREY, "marker": "x"}}
    for setup in ["full", "partial", "dp", *setups]:
        if setup not in styles:
            styles[setup] = {"color": next(colours), "marker": next(markers)}
    return {name: own | {"markersize": 3.5, "label": title(name)} for name, own in styles.items()}


def use_style() -> None:
    matplotlib.style.use(["seaborn-v0_8-whitegrid", "seaborn-v0_8-paper"])
    matplotlib.rcParams.update(
        {
            "figure.dpi": 110,
            "figure.constrained_layout.use": True,
            "savefig.dpi": 160,
            "font.size": 9.6,
            "font.family": "DejaVu Sans",
            "axes.prop_cycle": matplotlib.rcsetup.cycler(color=PALETTE),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "grid.color": "#e6e6e6",
            "lines.markeredgewidth": 1,
            "legend.frameon": False,
            "pdf.fonttype": 42,
            "text.parse_math": False,  # A label such as `$5` stays text.
        }
    )
