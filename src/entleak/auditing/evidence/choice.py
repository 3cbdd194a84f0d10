"""Which setup to recommend. Notebook 5b explains the rules."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from entleak.auditing.evidence.grades import ACCEPTED
from helpers.storage import results


def floor(measured: pd.DataFrame) -> float:
    """The accuracy of always answering the largest class, of the held-out texts if we know it."""
    constant = results.select(measured, "majority_accuracy").value
    sizes = results.select(measured, "class_size").value
    return float(constant.max() if len(constant) else sizes.max() / sizes.sum())


def candidates(measured: pd.DataFrame, setups: Iterable[str]) -> pd.DataFrame:
    """Each one's accuracy and `usefulness`, and whether it is `eligible`."""
    found = results.select(measured, "accuracy").groupby("setup")[["value", "low", "high"]].mean()
    controls = results.select(measured, "setting", group="positive_control", value=1).setup
    # In the study's order, so that of two equals the cheaper is chosen.
    found = found.loc[[one for one in setups if one in found.index and one not in set(controls)]]
    secure = results.select(measured, "setting", group="secure_noise", value=1).setup
    seeded = set(results.select(measured, "epsilon").setup) - set(secure)
    seeded |= set(results.select(measured, "setting", group="added_noise").setup)
    f1 = results.select(measured, "macro_f1").set_index("setup").value.reindex(found.index)
    return found.assign(
        macro_f1=f1,
        usefulness=f1.fillna(found.value),
        eligible=(found.low > floor(measured)) & ~found.index.isin(seeded),
    )


def is_tie(measured: pd.DataFrame, own: pd.Series, top: pd.Series) -> bool:
    for gap in results.select(
        measured, "accuracy_gap", setup=own.name, group=top.name
    ).itertuples():
        return bool(gap.high >= 0)
    return bool(top.value - own.value <= np.hypot(top.value - top.low, own.high - own.value))


def passes(judged: dict) -> bool:
    return judged["grade"] in ACCEPTED and "unconfirmed" not in judged


def recommend(
    measured: pd.DataFrame,
    tests: pd.DataFrame,
    judged: dict[str, dict],
    with_survivors: Iterable[str] = (),
) -> dict | None:
    """From one dataset's results and tests. None if there is no choice to make."""
    options = candidates(measured, list(judged))
    if len(options) < 2 or (useful := options[options.eligible]).empty:
        return None
    unclear = np.array([not passes(judged[setup]) for setup in useful.index])
    leak = tests[tests.leak].groupby("setup").effect.max().reindex(useful.index).fillna(0)
    leak[leak.index.isin(with_survivors)] = 2  # No effect is above 1.
    best = useful.index[np.lexsort([-useful.usefulness, leak * unclear, unclear])[0]]
    own, top = options.loc[best], options.loc[options.value.idxmax()]
    return {
        "setup": best,
        "verdict": judged[best]["verdict"],
        "grade": judged[best]["grade"],
        "accuracy": own.value,
        "accuracy_cost": top.value - own.value,
        "most_accurate": top.name,
        "tie": is_tie(measured, own, top),
        "macro_f1": None if np.isnan(own.macro_f1) else own.macro_f1,
    }
