"""An example attack: how sure is the model of its answer? It needs no true label.

Run it with `--set audit.extra_attacks=[certainty]`.
"""

from helpers.plugins import Target

ACCESS = "probabilities"
UNITS = "records"


def score(target: Target) -> list[float]:
    """One number for each record, higher for "was trained on"."""
    best, second = target.logits(target.records.tokens, target.records.row).topk(2).values.T
    return list((best - second).tolist())
