"""Digests of values and files, and seeds derived from names."""

import hashlib
import json
from pathlib import Path
from typing import Any


def of_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def of_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def seed_for(*purpose: str | int) -> int:
    """A seed that depends on its purpose alone, and not on what was drawn before."""
    return int(of_value(purpose)[:8], 16)
