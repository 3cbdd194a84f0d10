"""The plumbing under entleak's notebooks.

The names in `__all__` are public, and so is `plugins`: see docs/architecture.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from helpers.errors import InputError, JobError

if TYPE_CHECKING:
    from helpers.auditing.auditor import AuditResult, audit
    from helpers.auditing.repairer import RepairResult, repair
    from helpers.pipeline.finished import Run, load

__version__ = "0.5.0"
__all__ = [
    "AuditResult",
    "InputError",
    "JobError",
    "RepairResult",
    "Run",
    "__version__",
    "audit",
    "load",
    "repair",
]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `entleak --help` is instant."""
    if name in ("audit", "AuditResult"):
        return getattr(import_module("helpers.auditing.auditor"), name)
    if name in ("repair", "RepairResult"):
        return getattr(import_module("helpers.auditing.repairer"), name)
    if name in ("load", "Run"):
        return getattr(import_module("helpers.pipeline.finished"), name)
    raise AttributeError(name)
