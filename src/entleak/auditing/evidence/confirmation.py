"""Choosing among candidates that no guarantee certifies. Notebook 5b explains why in two steps."""

import numpy as np
import pandas as pd

from entleak.auditing.evidence import choice, stats
from entleak.auditing.evidence.verdicts import IF_USED

CHOOSING_SHARE = 0.25
# Why a candidate whose grade would pass is not recommended.
REASONS = {
    "not_chosen": "It has no guarantee, and another such candidate was chosen for confirmation. "
    "Of several, one could pass by luck, so only that one may be recommended.",
    "not_confirmed": "It has no guarantee, and it did not pass on the held-out texts that took no "
    f"part in choosing it. More held-out texts may settle it, {IF_USED}.",
}


def unproven(measured: pd.DataFrame, judged: dict[str, dict], margin: float) -> list[str]:
    """The useful ones among these setups whose grade rests on our attacks alone."""
    options = choice.candidates(measured, list(judged))
    bounds = {setup: one.get("proof", {}).get("effect", 1) for setup, one in judged.items()}
    return [setup for setup in options.index[options.eligible] if bounds[setup] >= margin]


def chooses(units: pd.DataFrame) -> pd.Series:
    """True for a quarter of the clusters, the same for every model and whatever their scores."""
    lots = pd.util.hash_array(units.cluster.to_numpy(np.int64)) % 1000
    return pd.Series(lots < 1000 * CHOOSING_SHARE, units.index)


def largest_effect(evidence: pd.DataFrame) -> float:
    paired = evidence[evidence.pair >= 0]
    ranks = paired.groupby("attack").score.transform(stats.as_advantage)
    means = ranks.groupby([paired.attack, paired.member]).mean().unstack()
    return float(np.nanmax([0, *means.diff(axis=1).to_numpy().ravel()]))


def macro_f1(answers: pd.DataFrame, controls: pd.DataFrame) -> float:
    if (asked := controls.merge(answers[["row", "logits"]], on="row")).empty:
        return 0
    from sklearn.metrics import f1_score  # The commands import this module, and need no sklearn.

    chosen = np.stack(asked.logits).argmax(1)
    return float(f1_score(asked.label, chosen, labels=asked.label.unique(), average="macro"))


def nominee(
    evidence: dict[str, pd.DataFrame],
    answers: dict[str, pd.DataFrame],
    records: pd.DataFrame,
    margin: float,
) -> str:
    """By the quarter alone: the most useful under the margin, or else the one that leaks least."""
    controls = records[chooses(records) & ~records.member]

    def rank(setup: str) -> tuple[float, float]:
        leak = largest_effect(evidence[setup][chooses(evidence[setup])])
        return max(leak, margin), -macro_f1(answers[setup], controls)

    return min(evidence, key=rank)
