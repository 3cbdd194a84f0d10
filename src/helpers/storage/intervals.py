"""The interval of a rate."""

from scipy.stats import binomtest


def rate(hits: int, total: int) -> dict[str, float]:
    """A share with its 95% Wilson interval, as columns of the results. Undefined for no trials."""
    hits, total = int(hits), int(total)
    if total == 0:
        return {"hits": 0, "total": 0}
    # Against the rate itself, scipy skips the slow search for a p-value that we do not use.
    low, high = binomtest(hits, total, hits / total).proportion_ci(method="wilson")
    return {"hits": hits, "total": total, "value": hits / total, "low": low, "high": high}
