"""Whom a DP guarantee is about, and how much Gaussian noise it takes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import norm

from helpers.errors import InputError
from helpers.settings.config import Recipe


def protected_units(texts: pd.DataFrame, rows: Sequence[int]) -> list[list[int]]:
    """The rows that DP hides together: a person's, or else the windows of one text."""
    own, units = texts.loc[rows], dict[Any, list[int]]()
    persons, documents = own.get("person", [""] * len(own)), own.get("document", own.index)
    for row, person, document in zip(rows, persons, documents, strict=True):
        units.setdefault(person or document, []).append(row)
    return list(units.values())


def delta_for(mu: float, epsilon: float) -> float:
    """The exact δ of Gaussian noise that is 1 / mu times the sensitivity (Balle and Wang, 2018)."""
    above, below = (norm.logcdf(sign * mu / 2 - epsilon / mu) for sign in (1, -1))
    return float(np.exp(above) - np.exp(epsilon + below))


def gaussian_budget(epsilon: float, delta: float) -> float:
    """The largest mu that stays within (ε, δ)."""
    return float(brentq(lambda mu: delta_for(mu, epsilon) - delta, 1e-9, 1e4)) * (1 - 1e-9)


def attack_bounds(epsilon: float, delta: float, is_gaussian: bool) -> tuple[float, float]:
    """The largest effect of any attack on one unit, and the most that it catches at 1%.

    Gaussian sums have a tighter bound than (ε, δ) alone gives.
    """
    if is_gaussian:
        mu = gaussian_budget(epsilon, delta)
        effect, caught = 2 * norm.cdf(mu / 2**0.5) - 1, norm.cdf(norm.ppf(0.01) + mu)
        return float(effect + 2 * delta), float(caught + delta)
    return min(1, math.tanh(epsilon / 2) + 2 * delta), min(
        1, 0.01 * math.exp(min(epsilon, 5)) + delta
    )


def certified_epsilon(margin: float, delta: float) -> float:
    """The largest, in hundredths, at which Gaussian sums keep every attack below the margin."""

    def excess(epsilon: float) -> float:
        return attack_bounds(epsilon, delta, is_gaussian=True)[0] - min(margin, 0.99)

    return (
        max(0.01, math.floor(100 * brentq(excess, 1e-6, 100)) / 100) if excess(1e-6) < 0 else 0.01
    )


def fewest_units(recipe: Recipe, units: int) -> int:
    """With fewer, even their count drowns in its noise."""
    delta = recipe.delta or 1 / max(2, units)
    return math.ceil(30 / gaussian_budget(float(recipe.target_epsilon or 0), delta))


def check_budget(recipe: Recipe, units: int, kind: str) -> None:
    if units < (fewest := fewest_units(recipe, units)):
        epsilon = recipe.target_epsilon
        raise InputError(
            f"A budget of ε = {epsilon:g} cannot be met with a model that learns anything: it "
            f"takes at least {fewest:,} {kind}, and there are {units:,}. Raise --epsilon."
        )
