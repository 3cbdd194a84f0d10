"""Canaries: draw them, and keep or read the key that says which were planted."""

import random
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from entleak.readers import synthetic
from helpers.errors import InputError

COLUMNS = {"name": str, "template": str, "label": str, "repeats": int, "planted": bool}


def flip_canaries(counts: dict[int, int], labels: list[str], seed: int) -> pd.DataFrame:
    rng = random.Random(f"canaries {seed}")
    repeats = [times for times, count in sorted(counts.items()) for _ in range(count)]
    canaries = [
        (name, synthetic.canary_template(rng), rng.choice(labels), times, rng.random() < 0.5)
        for name, times in zip(synthetic.invented_persons(len(repeats), rng), repeats, strict=True)
    ]
    return pd.DataFrame(canaries, columns=list(COLUMNS))


def sentences(canaries: pd.DataFrame) -> list[tuple[str, str]]:
    """The text and the label of each row that is planted."""
    return [
        (canary.template.format(canary.name), canary.label)
        for canary in canaries.itertuples()
        for _ in range(canary.repeats * canary.planted)
    ]


def read_key(locations: Sequence[str]) -> pd.DataFrame:
    try:
        key = pd.read_json(Path(locations[0]), dtype=False)[list(COLUMNS)].astype(COLUMNS)
        if key.template.str.fullmatch(r"[^{}]*\{\}[^{}]*").all() and key.repeats.gt(0).all():
            return key
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise InputError("--canaries takes the canaries.json that `entleak plant` wrote.")
