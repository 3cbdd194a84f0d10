"""How large a leak is, against the margin. Notebook 5b explains the grades."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import norm

from entleak.auditing.evidence import privacy
from helpers.errors import JobError
from helpers.storage import results

# From the weakest to the strongest. The last two may be shared.
GRADES = ["exceeds", "unknown", "within_tolerance", "certified"]
ACCEPTED = GRADES[2:]
# The share of members that an attacker may catch while accusing 1% of the controls.
MOST_CAUGHT = 0.05


@dataclass(frozen=True)
class Proof:
    """What a guarantee allows any attack on one unit: its effect, and the share that it catches."""

    effect: float
    caught: float
    unit: str
    # A name can be in any number of rows, so only a guarantee for persons says much about it.
    covers_names: bool = False
    # Nor does it say much about a text that has many near-copies.
    covers_texts: bool = True

    @classmethod
    def of(cls, measured: pd.DataFrame, setup: str) -> Self | None:
        """None unless the setup was trained with noise that nobody can work out."""
        own = measured[measured.setup.eq(setup).fillna(False)]
        switches = set(results.select(own, "setting", value=1).group)
        # One more row of the file would displace another from a sample, or change the canaries.
        is_sampled = results.select(measured, "dropped_rows").group.str.startswith("beyond").any()
        has_canaries = results.select(measured, "rows", group="canary").value.any()
        if "secure_noise" not in switches or is_sampled or has_canaries:
            return None
        epsilon, delta = (results.select(own, name).value.max() for name in ("epsilon", "delta"))
        bounds = privacy.attack_bounds(epsilon, delta, is_gaussian="gaussian_sums" in switches)
        unit = "person" if "by_person" in switches else "row"
        covers_texts = not results.select(own, "near_copied_rows").hits.any()
        return cls(*bounds, unit, "every_row_has_a_person" in switches, covers_texts)

    def is_contradicted(self, tests: pd.DataFrame) -> bool:
        on_texts = tests[tests.leak & (tests.units == "records")]
        return bool(((on_texts.low > self.effect) | (on_texts.caught_low > self.caught)).any())


def weakest(grades: Any) -> str:
    return str(min(grades, key=GRADES.index))


def grade_of(
    tests: pd.DataFrame, sighted: pd.DataFrame | None, margin: float, proof: Proof | None
) -> str:
    """Of names, or of texts. `sighted` is None if the attacks that a pass needs could not see.

    `proof` is None unless a guarantee covers them, and no attack contradicts it.
    """
    leaking = tests[tests.leak]
    if ((leaking.low > margin) | (leaking.caught_low > MOST_CAUGHT)).any():
        return "exceeds"
    if proof and proof.effect < margin:
        return "certified"
    if sighted is None:
        return "unknown"
    counted = pd.concat([sighted, leaking[leaking.units != "canaries"]])
    is_small = (counted.bound < margin) & (counted.caught_high < MOST_CAUGHT)
    return "within_tolerance" if is_small.all() else "unknown"


def hold_to_proof(tests: pd.DataFrame, measured: pd.DataFrame, setup: str) -> None:
    """No attack on a protected row can beat the proof. If one does, our training is wrong."""
    proof = Proof.of(measured, setup)
    repeated = results.select(measured, "repeated_rows", setup=setup).value.sum()
    if not proof or proof.unit != "row" or repeated > 0.05:  # Then a text is not one unit.
        return
    own = tests[(tests.units == "records") & ~tests.sides_differ]
    errors = (own.effect - own.low) / norm.ppf(0.975)
    lowest = np.max([0, *(own.effect - norm.isf(0.001 / max(1, len(own))) * errors)])
    if lowest > proof.effect:
        raise JobError(
            f"An attack on `{setup}` has an effect of at least {lowest:.2f}, where its guarantee "
            f"allows {proof.effect:.2f}. That is a fault in entleak. Do not share the model, and "
            "please report this."
        )
