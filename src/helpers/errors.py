"""The error that users are meant to read."""

from typing import Any

OVERRULE = "If that is as it should be, add --as-is, or set the dataset's `as_is`."


class InputError(Exception):
    """Bad data or settings. The message names the cause and quotes no text from the data."""

    # If it sums up a run: each job that refused its input, with its message.
    failures: dict[Any, str] = {}

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: in a notebook, show the message and no stack.
        return [f"entleak: {self}"]


class JobError(Exception):
    """A job failed. The message names the cell, and quotes no text from the data."""


class AlreadyDone(Exception):
    """Another run finished this job while we waited for it."""
