"""The `entleak` command: planning and running jobs, readers of users' files, audit and repair."""

from pathlib import Path

DATA_FILES = Path(__file__).resolve().parent / "data"
