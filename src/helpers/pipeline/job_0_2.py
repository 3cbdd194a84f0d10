"""`helpers.stage` for copies of 0.2's notebooks, which expect None for three optional inputs."""

from pathlib import Path
from typing import Any

import pandas as pd

from helpers import plugins
from helpers.evidence import attacks
from helpers.pipeline import job

_OPTIONAL = {("finetune", "mentions"), ("verdict", "samples"), ("figures", "results")}


class OpenJob(job.OpenJob):
    def input(self, stage: job.Stages, name: str, **where: Any) -> Path | None:
        return self.file(stage, name, **where) if self.has(stage, name, **where) else None

    def read(self, stage: job.Stages, table: str, **where: Any) -> Any:
        if (self.job.stage, table) in _OPTIONAL and not self.has(stage, table, **where):
            return None
        return super().read(stage, table, **where)

    def finish(self, **tables: pd.DataFrame) -> None:
        if self.job.stage == "probe":
            extra = map(plugins.load, self.study.audit.extra_attacks)
            tables["attacks"] = attacks.as_table([*attacks.of_0_2().values(), *extra])
            tables["guesses"] = pd.DataFrame(columns=["tokens", "kind"])
            tables["skipped"] = pd.DataFrame(columns=["attack", "reason"])
        if self.job.stage in ("finetune", "checkpoint"):
            tables["answers"] = pd.DataFrame(columns=["row", "logits"])
            tables["outputs"] = self.read("preprocess", "labels")
        if self.job.stage == "entities":
            tables["missed"] = tables["mentions"][:0]
        super().finish(**tables)


def open_job(stage: str, study: str, out: str | None = None, **coordinates: Any) -> OpenJob:
    return OpenJob(*job.find_job(stage, study, out, coordinates))
