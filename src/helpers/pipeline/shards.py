"""A job's shards, which idle workers help to draw. Each is saved as it is done."""

import os
from collections.abc import Callable, Sequence

import pandas as pd
from filelock import Timeout

from helpers.errors import AlreadyDone
from helpers.pipeline.job import OpenJob
from helpers.progress import HELPING, track
from helpers.storage import store


def in_shards(
    job: OpenJob, starts: Sequence[int], draw: Callable[[int], pd.DataFrame]
) -> pd.DataFrame:
    """All of `draw(start)`, in order. A helper's work ends here, and the job's owner goes on."""
    paths, helping = (
        {start: job.scratch / f"{start}.parquet" for start in starts},
        os.environ.get(HELPING),
    )
    # First the shards that nobody has taken. Then the owner waits for the rest, or redoes them.
    for patience in (0, -1):
        for start in starts if patience else track(starts, "shards"):
            if helping and (patience or not paths[start].parent.exists()):
                raise AlreadyDone
            try:
                with store.lock(paths[start]).acquire(patience):
                    if not store.is_intact(paths[start]):
                        drawn = draw(start)
                        with store.checked(paths[start]) as temporary:
                            drawn.to_parquet(temporary)
            except Timeout:
                continue
    return pd.concat(map(pd.read_parquet, paths.values()), ignore_index=True)
