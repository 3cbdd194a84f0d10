"""The plumbing under entleak's notebooks.

The names in `__all__` are public, and so is `plugins`: see docs/architecture.md.
"""

from typing import TYPE_CHECKING, Any

from helpers.errors import InputError, JobError
from helpers.version import __version__

if TYPE_CHECKING:
    from entleak.auditing.auditor import AuditResult, audit
    from entleak.auditing.repairer import RepairResult, repair
    from helpers.jobs.finished import Run, load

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
    """Imported on first use, so that no notebook of the study waits for the audit."""
    if name in ("audit", "AuditResult"):
        from entleak.auditing import auditor

        return getattr(auditor, name)
    if name in ("repair", "RepairResult"):
        from entleak.auditing import repairer

        return getattr(repairer, name)
    if name in ("load", "Run"):
        from helpers.jobs import finished

        return getattr(finished, name)
    raise AttributeError(name)
