"""Show a helper's code in a notebook."""

import inspect
from typing import Any


def source_of(*functions: Any) -> Any:
    """For a notebook that teaches a function which other notebooks need too."""
    from IPython.display import Markdown

    return Markdown("```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```")
