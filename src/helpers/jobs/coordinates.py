"""A job is one run of one notebook. Its stage and its coordinates say which."""

from dataclasses import dataclass
from typing import Any

COORDINATES = ("dataset", "setup", "seed", "prompt", "reference")
# Each stage's notebook. A notebook reads only the results of those whose names sort before its own.
NOTEBOOKS = {
    "preprocess": "01_preprocess",
    "texts": "01a_texts",
    "checkpoint": "01b_checkpoint",
    "outputs": "01c_outputs",
    "entities": "02_entities",
    "tagger": "02a_tagger",
    "controls": "02b_controls",
    "finetune": "03_finetune",
    "remedy": "03a_remedies",
    "references": "03a_remedies",
    "restore": "03b_restore",
    "head": "03c_private_head",
    "language": "03d_language",
    "noise": "03e_noise",
    "generate": "04_generate",
    "samples": "04a_samples",
    "weights": "04b_weights",
    "probe": "04c_outputs",
    "evaluate": "05_evaluate",
    "cost": "05a_cost",
    "verdict": "05b_verdict",
    "people": "05c_people",
    "forecast": "05d_forecast",
    "frequency": "05e_frequency",
    "figures": "06_figures",
    "report": "06a_report",
}
# Whoever asks for one of the paper's stages also gets the results of those that play its role.
ROLES = {
    "texts": "preprocess",
    "checkpoint": "finetune",
    "outputs": "finetune",
    "remedy": "finetune",
    "restore": "finetune",
    "head": "finetune",
    "language": "finetune",
    "noise": "finetune",
    "samples": "generate",
    "report": "figures",
}


@dataclass(frozen=True)
class Job:
    stage: str
    dataset: str | None = None
    setup: str | None = None
    seed: int | None = None
    prompt: str | None = None
    reference: int | None = None

    @property
    def coordinates(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in COORDINATES}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def notebook(self) -> str:
        return NOTEBOOKS[self.stage]

    @property
    def role(self) -> str:
        return ROLES.get(self.stage, self.stage)

    @property
    def place(self) -> str:
        """Jobs that have the same one make the same thing, and the later notebook's counts."""
        return " ".join([self.role, *map(str, self.coordinates.values())])

    @property
    def slug(self) -> str:
        return str(self).replace(" ", "-")

    def is_of(self, stage: str) -> bool:
        return stage in (self.stage, self.role)

    def agrees_with(self, coordinates: dict[str, Any]) -> bool:
        """Whether they are the same wherever both have a value."""
        own = self.coordinates
        return all(own[name] == coordinates[name] for name in own.keys() & coordinates.keys())

    def __str__(self) -> str:
        parts = [self.notebook]
        for name, value in self.coordinates.items():
            parts.append(f"{name} {value}" if isinstance(value, int) else value)
        return " ".join(parts)
