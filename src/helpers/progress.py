"""Progress inside a job: a bar in JupyterLab, and a file that the batch runner reads."""

import os
import sys
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

PROGRESS_FILE = "ENTLEAK_PROGRESS_FILE"
# Set for a batch run, which has no use for a job that another run has finished meanwhile.
SKIP_FINISHED = "ENTLEAK_SKIP_FINISHED"
# Set for a kernel that only draws shards of a job which another kernel holds.
HELPING = "ENTLEAK_HELPING"
# Set for a batch run, which shows no result of an unsaved edit.
SAVED_CODE_ONLY = "ENTLEAK_SAVED_CODE_ONLY"

T = TypeVar("T")


def is_stepping() -> bool:
    """True in a reader's own kernel in JupyterLab."""
    return "JPY_SESSION_NAME" in os.environ and PROGRESS_FILE not in os.environ


def track(steps: Collection[T], what: str) -> Iterator[T]:
    if PROGRESS_FILE not in os.environ:
        stream = sys.stdout if is_stepping() else sys.stderr  # JupyterLab shows errors in red.
        yield from tqdm(steps, desc=what, leave=False, delay=2, file=stream)
        return
    reported = 0.0
    for done, step in enumerate(steps):
        if time.monotonic() - reported > 1:
            Path(os.environ[PROGRESS_FILE]).write_text(f"{what} {done}/{len(steps)}")
            reported = time.monotonic()
        yield step
