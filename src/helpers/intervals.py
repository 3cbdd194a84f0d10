"""The interval of a rate."""

from statistics import NormalDist


def rate(hits: int, total: int) -> dict[str, float]:
    """A share with its 95% Wilson interval, as columns of the results. Undefined for no trials."""
    hits, total = int(hits), int(total)
    if total == 0:
        return {"hits": 0, "total": 0}
    z = NormalDist().inv_cdf(0.975)
    centre = (hits + z**2 / 2) / (total + z**2)
    spread = z * (hits * (total - hits) / total + z**2 / 4) ** 0.5 / (total + z**2)
    return {
        "hits": hits,
        "total": total,
        "value": hits / total,
        "low": centre - spread if hits else 0.0,
        "high": centre + spread if hits < total else 1.0,
    }
