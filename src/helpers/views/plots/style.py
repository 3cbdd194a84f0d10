"""One look for every figure: colour-blind safe, and legible in print."""

import seaborn as sns

PALETTE = sns.color_palette("colorblind")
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
    return _NAMES.get(name, name.replace("_", " ").capitalize())


def use_style() -> None:
    sns.set_theme(
        context="paper",
        style="whitegrid",
        palette=PALETTE,
        rc={
            "figure.dpi": 110,
            "figure.constrained_layout.use": True,
            "savefig.dpi": 200,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "grid.color": "#e6e6e6",
            "legend.frameon": False,
            "pdf.fonttype": 42,
            "text.parse_math": False,  # A label such as `$5` stays text.
        },
    )
