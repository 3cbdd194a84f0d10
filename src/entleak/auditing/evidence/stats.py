"""Compare members with controls, when the units come in clusters that are not independent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special, stats

from entleak.auditing.evidence.attacks import ALPHA

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Comparison:
    """Members' mean less controls' mean, its 95% interval, and a one-sided p-value."""

    effect: float
    low: float
    high: float
    p: float


def as_advantage(scores: ArrayLike) -> Floats:
    """Ranks, scaled so that two groups' means differ by 2 AUC - 1. Ties count half."""
    ranks = stats.rankdata(scores)
    return np.asarray(2 * ranks / len(ranks))


def _chunks(resamples: int) -> Iterator[int]:
    return (min(500, resamples - done) for done in range(0, resamples, 500))


def _studentized(is_member: Floats, sums: Floats, sizes: Floats) -> Floats:
    """For each row of cluster assignments, the difference over its cluster-robust error."""
    columns = np.stack([sums, sizes, sums**2, sums * sizes, sizes**2], axis=1)
    members = is_member @ columns
    means, variance = [], np.full(len(is_member), 1e-12)
    for total, count, squares, products, count_squares in (members.T, (columns.sum(0) - members).T):
        mean = total / count
        variance += (
            np.maximum(squares - 2 * mean * products + mean**2 * count_squares, 0) / count**2
        )
        means.append(mean)
    return np.round(means[0] - means[1], 12) / np.sqrt(variance)


def permutation_p(
    is_member: NDArray[np.bool_],
    sums: Floats,
    sizes: Floats,
    usual: float,
    resamples: int,
    rng: np.random.Generator,
) -> float:
    """The larger p-value of two statistics, since the two sides' clusters differ in size.

    The studentized difference allows for that when many units carry evidence. When only a few
    depart from the usual value, the sizes alone would decide it, and their plain total must agree.
    """

    def statistics(assignments: Floats) -> Floats:
        totals = assignments @ (sums - usual * sizes)
        return np.stack([_studentized(assignments, sums, sizes), totals], axis=1)

    actual = is_member.astype(float)
    observed = statistics(actual[None])
    threshold = observed - 1e-6 * np.maximum(1, abs(observed))  # Rounding must not break a tie.
    shuffles = (rng.permuted(np.tile(actual, (n, 1)), axis=1) for n in _chunks(resamples))
    as_large = np.sum([(statistics(rows) >= threshold).sum(0) for rows in shuffles], axis=0)
    return float((1 + as_large.max()) / (1 + resamples))


def _bootstrap_means(
    sums: Floats, sizes: Floats, resamples: int, rng: np.random.Generator
) -> Floats:
    draws = (rng.integers(len(sums), size=(count, len(sums))) for count in _chunks(resamples))
    return np.concatenate([sums[drawn].sum(1) / sizes[drawn].sum(1) for drawn in draws])


def _by_cluster(
    values: ArrayLike, member: ArrayLike, cluster: ArrayLike
) -> tuple[NDArray[np.bool_], Floats, Floats]:
    keys = 2 * np.unique(np.asarray(cluster), return_inverse=True)[1] + np.asarray(
        member, dtype=int
    )
    keys, index = np.unique(keys, return_inverse=True)
    sums = np.bincount(index, np.asarray(values, dtype=float)).astype(float)
    return keys % 2 == 1, sums, np.bincount(index).astype(float)


def excess_p(
    hits: ArrayLike, member: ArrayLike, cluster: ArrayLike, resamples: int, seed: int
) -> float:
    """The p-value alone, for hits that are rare."""
    rng = np.random.default_rng(seed)
    return permutation_p(*_by_cluster(hits, member, cluster), 0, resamples, rng)


def compare(
    values: ArrayLike, member: ArrayLike, cluster: ArrayLike, resamples: int = 4999, seed: int = 0
) -> Comparison:
    """Whole clusters are permuted for the p-value, and resampled for the interval."""
    rng = np.random.default_rng(seed)
    is_member, sums, sizes = _by_cluster(values, member, cluster)
    p = permutation_p(
        is_member, sums, sizes, float(np.median(np.asarray(values, float))), resamples, rng
    )
    sides = [(sums[side], sizes[side]) for side in (is_member, ~is_member)]
    means = [side_sums.sum() / side_sizes.sum() for side_sums, side_sizes in sides]
    members, controls = (_bootstrap_means(*side, resamples, rng) for side in sides)
    low, high = np.quantile(members - controls, [ALPHA / 2, 1 - ALPHA / 2])
    # With few or no hits, resampling sees no spread. n clean trials leave room for 3 / n.
    effect, room = means[0] - means[1], 3 / min(is_member.sum(), (~is_member).sum())
    return Comparison(
        float(effect),
        float(min(effect, max(-1, min(low, effect - room)))),
        float(max(effect, min(1, max(high, effect + room)))),
        p,
    )


def p_below_zero(effects: ArrayLike, highs: ArrayLike) -> Floats:
    """The one-sided p-value of a negative effect, from the top of its 95% interval."""
    errors = (np.asarray(highs, float) - np.asarray(effects, float)) / stats.norm.ppf(1 - ALPHA / 2)
    return np.asarray(stats.norm.cdf(np.asarray(effects, float) / np.maximum(errors, 1e-12)))


def holm(p_values: Sequence[float] | Floats) -> Floats:
    """Corrected p-values: below 0.05, the chance of any false alarm among them is 5% at most."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, dtype=float)[order] * np.arange(len(order), 0, -1)
    return np.asarray(np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)])


def caught_at(scores: ArrayLike, member: ArrayLike, false_positive_rate: float) -> int:
    """The members caught by the loosest threshold that accuses at most this share of controls."""
    values, is_member = np.asarray(scores), np.asarray(member, dtype=bool)
    controls = np.append(np.sort(values[~is_member])[::-1], -np.inf)
    allowed = int(false_positive_rate * (len(controls) - 1) + 1e-9)
    return int((values[is_member] > controls[allowed]).sum())


def just_past(scores: ArrayLike, member: ArrayLike, false_positive_rate: float) -> tuple[int, int]:
    """The members caught and the controls accused, once the next tied scores are let in too."""
    values, is_member = np.asarray(scores), np.asarray(member, dtype=bool)
    controls = np.sort(values[~is_member])[::-1]
    flagged = values >= controls[int(false_positive_rate * len(controls) + 1e-9)]
    return int((flagged & is_member).sum()), int((flagged & ~is_member).sum())


def caught_interval(
    scores: ArrayLike, member: ArrayLike, cluster: ArrayLike, seed: int = 0
) -> tuple[float, float]:
    """A 95% interval for the share of members caught when 1% of the controls are accused.

    Clusters get random weights. For each end, one more unit of the unfavourable side outscores
    all, as in an exact binomial interval. An attacker may break ties by lot.
    """
    rng, is_member = np.random.default_rng(seed), np.asarray(member, dtype=bool)
    levels = np.unique(-np.asarray(scores, dtype=float), return_inverse=True)[1] + 1
    owners = np.unique(np.asarray(cluster), return_inverse=True)[1]
    lows, highs = [], []
    for _ in range(1000):
        weights, extra = rng.exponential(size=owners.max() + 1)[owners], rng.exponential()
        caught, accused = (
            np.bincount(levels, weights * side).cumsum() for side in (is_member, ~is_member)
        )
        lows.append(np.interp(0.01, (accused + extra) / (accused[-1] + extra), caught / caught[-1]))
        highs.append(
            np.interp(0.01, accused / accused[-1], (caught + extra) / (caught[-1] + extra))
        )
    return float(np.quantile(lows, ALPHA / 2)), float(np.quantile(highs, 1 - ALPHA / 2))


def one_run_p(canaries: int, guesses: int, right: int, epsilon: float, delta: float) -> float:
    """The chance of so many right guesses under (ε, δ)-DP: Steinke et al. (arXiv 2305.08846)."""
    luck = stats.binom(guesses, special.expit(epsilon))
    shortfalls = np.arange(1, right + 1)
    near_misses = np.cumsum(luck.pmf(right - shortfalls)) / shortfalls
    return float(min(1, luck.sf(right - 1) + 2 * canaries * delta * near_misses.max(initial=0)))


def one_run_epsilon(canaries: int, guesses: int, right: int, delta: float) -> float:
    """The largest ε that the guesses reject at 95% confidence."""

    def excess(epsilon: float) -> float:
        return one_run_p(canaries, guesses, right, epsilon, delta) - ALPHA

    return 0.0 if excess(0) >= 0 else float(optimize.brentq(excess, 0, 30))
