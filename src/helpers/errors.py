"""The error that users are meant to read."""


class InputError(Exception):
    """Bad data or settings. The message names the cause and quotes no text from the data."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: in a notebook, show the message and no stack.
        return [f"entleak: {self}"]
