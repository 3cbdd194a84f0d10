"""The plumbing under entleak's notebooks.

Every module here is internal. The public interface is the `entleak` command, the study files,
the notebooks' parameters and the stored formats: see docs/architecture.md.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
