"""Which of a model's outputs stands for which of a file's labels."""

import re
import unicodedata

import numpy as np
from scipy.optimize import linear_sum_assignment

from entleak.readers.plausible import OVERRULE
from helpers.errors import InputError


def is_unnamed(model_labels: list[str]) -> bool:
    return all(re.fullmatch(r"LABEL_\d+", label) for label in model_labels)


def stated_order(classes: list[str], model_labels: list[str]) -> list[int] | None:
    """The model's output for each of our classes. None if the checkpoint does not say."""
    model_labels = [unicodedata.normalize("NFC", label) for label in model_labels]
    for spell in (str, str.casefold, lambda label: re.sub(r"^LABEL_|\.0$", "", label)):
        outputs = {spell(label): index for index, label in enumerate(model_labels)}
        if len({outputs.get(spell(label)) for label in classes} - {None}) == len(classes):
            return [outputs[spell(label)] for label in classes]
    if all(label.isdecimal() and int(label) < len(model_labels) for label in classes):
        return [int(label) for label in classes]
    if is_unnamed(model_labels) and len(classes) == len(model_labels):
        return None
    lacking = len(set(classes) - set(model_labels))
    cause = "does not name them" if is_unnamed(model_labels) else f"lacks {lacking} of the file's"
    raise InputError(
        f"The labels do not match: the file has {len(classes)} classes, and the model has "
        f"{len(model_labels)} and {cause}. Compare `entleak inspect` with the model's own list "
        "(`id2label` in a config.json), and check --label. A model with several labels a text "
        "needs --task multi_label."
    )


def label_order(stated: list[int] | None, counts: np.ndarray) -> list[int]:
    """`counts[i, j]` texts of our class i got the model's answer j."""
    order, total = stated or list(range(len(counts))), max(1, counts.sum())
    best = linear_sum_assignment(counts, maximize=True)[1].tolist()
    fit, best_fit = (counts[range(len(counts)), one].sum() / total for one in (order, best))
    if stated is None:
        return best if best_fit > fit + 0.02 else order
    if best_fit > max(fit, counts.sum(1).max() / total) + 0.2:
        raise InputError(
            f"The labels do not match: by its own names the model gets {fit:.0%} of the texts "
            f"right, and in another order {best_fit:.0%}. Correct its list of labels (`id2label` "
            "in a config.json, or `labels` for a function), or the file's."
        )
    return order


def check_it_has_learnt(counts: np.ndarray, order: list[int]) -> None:
    """By Cohen's kappa, which is 0 for answers that have nothing to do with the labels."""
    shares = counts / counts.sum()
    right, by_luck = shares[range(len(order)), order].sum(), shares.sum(1) @ shares.sum(0)[order]
    if right - by_luck < 0.05 * (1 - by_luck):
        raise InputError(
            f"The model gets {right:.0%} of its own training labels right, and luck would get "
            f"{by_luck:.0%}. So the file seems to be misread: check --text, --label and --task. "
            f"{OVERRULE}"
        )
