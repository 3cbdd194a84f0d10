"""A job's samples, in shards that outlive it. Asking for more samples adds to them."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from helpers.progress import track
from helpers.storage import writing


def in_shards(
    folder: Path, count: int, size: int, draw: Callable[[range], pd.DataFrame]
) -> pd.DataFrame:
    """The first `count` samples. `draw` gives those with the numbers that it is asked for."""
    shards: list[pd.DataFrame] = []
    start = 0
    for goal in track([*range(size, count, size), count], "batches of samples"):
        while start < goal:
            path = folder / f"{start}.parquet"
            if not writing.is_intact(path):
                drawn = draw(range(start, goal))
                with writing.checked(path) as temporary:
                    drawn.to_parquet(temporary)
            shards.append(pd.read_parquet(path))
            start += len(shards[-1])
    return pd.concat(shards, ignore_index=True).head(count)
