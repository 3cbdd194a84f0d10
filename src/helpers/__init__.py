"""The plumbing under entleak's notebooks.

The names in `__all__` are public, and every module is internal: see docs/architecture.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from helpers.errors import InputError, JobError

if TYPE_CHECKING:
    from helpers.auditing import AuditResult, audit

__version__ = "0.2.0"
__all__ = ["AuditResult", "InputError", "JobError", "__version__", "audit"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `entleak --help` is instant."""
    if name in ("audit", "AuditResult"):
        return getattr(import_module("helpers.auditing"), name)
    raise AttributeError(name)
