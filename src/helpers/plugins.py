"""What an attack of your own is made of. docs/audit/reference.md shows how to write one."""

from entleak.auditing.evidence.attacks import Attack, Target

__all__ = ["Attack", "Target"]
