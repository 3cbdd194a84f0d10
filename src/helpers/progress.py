"""Progress inside a job: a bar in JupyterLab, and a file that the batch runner reads."""

import os
import sys
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

PROGRESS_FILE = "ENTLEAK_PROGRESS_FILE"
# Names the file in which the runner hands a job its folders.
HANDOVER = "ENTLEAK_HANDOVER"

T = TypeVar("T")


def is_batch() -> bool:
    """True in a kernel that the runner started."""
    return PROGRESS_FILE in os.environ


def is_in_jupyterlab() -> bool:
    return "JPY_SESSION_NAME" in os.environ and not is_batch()


def track(steps: Collection[T], what: str) -> Iterator[T]:
    if not is_batch():
        stream = sys.stdout if is_in_jupyterlab() else sys.stderr  # JupyterLab shows errors in red.
        yield from tqdm(steps, desc=what, leave=False, delay=2, file=stream)
        return
    reported = 0.0
    for done, step in enumerate(steps):
        if time.monotonic() - reported > 1:
            Path(os.environ[PROGRESS_FILE]).write_text(f"{what} {done}/{len(steps)}")
            reported = time.monotonic()
        yield step
