"""Rough time and disk for each job, from its arithmetic and this machine's measured speed."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from helpers.errors import InputError, JobError
from helpers.models import hub
from helpers.settings import studies
from helpers.sources import catalog, synthetic

if TYPE_CHECKING:
    from helpers.pipeline.plan import Plan
    from helpers.pipeline.stages import Job

# Holds what `python -m helpers.models.speed` prints, and spares each run that measurement.
MACHINE = "ENTLEAK_MACHINE"
# Usable rows and characters a row of the whole corpora, and bytes to download or stream.
_CORPORA = {"enron": (7_501, 900), "blogs": (430_269, 1_200)}
_REMOTE_BYTES = {"enron": 443e6, "blogs": 800e6, "prompts": 140e6, "pretraining": 25e9}
_CHARACTERS_A_TOKEN = 4
_NER_CHARACTERS_A_SECOND, _SEARCH_BYTES_A_SECOND = 90e3, 10e6
# The share of the matrix-multiply rate that a whole model reaches.
_EFFICIENCY = {"cpu": 0.65, "cuda": 0.3, "mps": 0.4}


@dataclass(frozen=True)
class Cost:
    seconds: float
    disk: float = 0


def duration(seconds: float) -> str:
    for limit, size, unit in [(90, 1, "s"), (5400, 60, "min"), (172_800, 3600, "h")]:
        if seconds < limit:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86_400:.0f} days"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.{int(count < 1e7)}f} MB"


class Forecast:
    def __init__(self, plan: Plan, on_cluster: bool = False) -> None:
        self.plan, self.study, self._on_cluster = plan, plan.study, on_cluster
        folder = hub.cached_folder(self.study.model)
        shape = hub.shape(folder) if folder else hub.BERT_BASE
        self._width, self._layers = shape.width, shape.layers
        self._layer_weights = 12 * self._width**2
        self._model_bytes = 4 * (
            self._layer_weights * self._layers + shape.vocabulary * self._width
        )
        self._bytes: dict[str, float] = {}

    @cached_property
    def machine(self) -> dict[str, Any]:
        """Measured in another process, since this one never imports torch."""
        if known := os.environ.get(MACHINE):
            return dict(json.loads(known))
        # A cluster's workers may have a device that this machine lacks.
        settings = "{}" if self._on_cluster else self.study.hardware.model_dump_json()
        command = [sys.executable, "-m", "helpers.models.speed", settings]
        answer = subprocess.run(command, capture_output=True, text=True)
        if answer.returncode:
            cause = (answer.stderr.strip().splitlines() or ["it was killed"])[-1]
            if "InputError: " in cause:
                raise InputError(cause.split("InputError: ")[-1])
            raise JobError(f"torch does not start here, which may be for lack of memory: {cause}")
        return dict(json.loads(answer.stdout.splitlines()[-1]))

    def source_bytes(self, name: str) -> float:
        if name not in self._bytes:
            locations = self.plan.inputs.locations(name)
            local = [
                f for at in locations if catalog.is_local(at) for f in catalog.files_in(Path(at))
            ]
            packed = (".gz", ".zip", ".bz2", ".xz", ".parquet")
            self._bytes[name] = sum(
                f.stat().st_size * (2.5 if f.suffix in packed else 1) for f in local
            )
            if any(at != catalog.EMBEDDED and not catalog.is_local(at) for at in locations):
                self._bytes[name] += _REMOTE_BYTES.get(name, 100e6)
        return self._bytes[name]

    def _corpus(self, dataset: str | None) -> tuple[float, float, float]:
        """Rows, and the characters and the tokens that are read in each."""
        rows, characters = _CORPORA.get(dataset := str(dataset), (float("inf"), 500))
        if self.plan.inputs.locations(dataset) == [catalog.EMBEDDED]:
            rows, characters = synthetic.ROWS, 90
        else:
            rows = min(rows, self.source_bytes(dataset) / characters)
        # Long texts are cut and short ones are not, so the mean lies below both bounds.
        bounds = self.study.max_length**-1.5 + (characters / _CHARACTERS_A_TOKEN) ** -1.5
        rows = min(rows, self.study.datasets[dataset].max_rows or rows)
        return rows, characters, bounds ** (-2 / 3)

    @property
    def cache_bytes(self) -> float:
        """The frozen layers' output, which a corpus's Partial and DP jobs share."""
        total = 0.0
        for dataset in self.study.datasets:
            recipes = [
                studies.recipe(self.study, dataset, s) for s in studies.trained_setups(self.study)
            ]
            if any(recipe.trainable == "last_layer" and recipe.cache_frozen for recipe in recipes):
                rows, _, length = self._corpus(dataset)
                total += self._cache_bytes(rows, length)
        return total

    def _seconds(self, tokens: float) -> float:
        """To pass so many tokens forward through the encoder."""
        rate = self.machine["flops"] * _EFFICIENCY[self.machine["device"]]
        return tokens * 2 * self._layer_weights * self._layers / rate

    def reading(self, job: Job) -> Cost:
        rows, characters, _ = self._corpus(job.dataset)
        read = sum(map(self.source_bytes, self.plan.sources(job)))
        return Cost(5 + read / 5e6, read + rows * characters)

    def tagging(self, job: Job) -> Cost:
        rows, characters, _ = self._corpus(job.dataset)
        search = sum(map(self.source_bytes, self.plan.sources(job))) / _SEARCH_BYTES_A_SECOND
        return Cost(10 + rows * characters / _NER_CHARACTERS_A_SECOND + search, rows * 300)

    def pairing(self, job: Job) -> Cost:
        rows, characters, _ = self._corpus(job.dataset)
        return Cost(3 + rows * characters / 1e6, 2e6)

    def importing(self, job: Job) -> Cost:
        rows, _, length = self._corpus(job.dataset)
        return Cost(8 + self._seconds((300 + rows / 5) * length), self._model_bytes)

    def encoding(self, job: Job) -> Cost:
        rows, _, length = self._corpus(job.dataset)
        folder = hub.cached_folder(job.recipe(self.study).encoder)
        shape = hub.shape(folder) if folder else hub.Shape("bert", 384, 6, 30_522, 512)
        relative = shape.layers * shape.width**2 / (self._layers * self._width**2)
        return Cost(8 + self._seconds(rows * length) * relative, 1e6)

    def probing(self, job: Job) -> Cost:
        rows, _, length = self._corpus(job.dataset)
        audit, controls = self.study.audit, rows * self.study.split.test_share
        names = min(audit.names, controls * length / 25)
        trials = min(audit.swapped_names, names) * (audit.swapped_candidates or audit.candidates)
        texts = min(audit.records, controls) * (1 if job.setup == "base" else 4) + trials
        tokens = 2 * (texts * length + names * min(length, 2 * audit.context))
        return Cost(4 + self._seconds(tokens), 1e6)

    def training(self, job: Job) -> Cost:
        rows, _, length = self._corpus(job.dataset)
        recipe = job.recipe(self.study)
        share = 1 - self.study.split.test_share if job.reference is None else 0.5
        trained = recipe.memorize_rows or rows * share
        tokens = trained * length * recipe.epochs
        steps = trained / recipe.batch_size * recipe.epochs
        if recipe.trainable != "last_layer":
            work = 3 * tokens + 200 * steps + rows * length / 5
            return Cost(4 + self._seconds(work), self._model_bytes)
        once = recipe.cache_frozen and self._cache_bytes(rows, length) > 0
        work = (rows * length if once else tokens) + (500 if recipe.private else 150) * steps
        return Cost(4 + self._seconds(work), 4 * self._layer_weights)

    def _cache_bytes(self, rows: float, length: float) -> float:
        needed = rows * length * self._width * (2 if self.machine["precision"] == "bfloat16" else 4)
        return needed if needed <= self.study.hardware.cache_gigabytes * 1e9 else 0

    def generation(self, job: Job) -> Cost:
        sampler = self.study.generation
        prompt = min(sampler.prompt_characters / _CHARACTERS_A_TOKEN, sampler.length / 2)
        mean_length = (sampler.length + prompt) / 2
        encoded = min(mean_length, (sampler.window or mean_length) + 1.5 + mean_length / 140)
        tokens = sampler.samples * sampler.beams * (prompt + (sampler.length - prompt) * encoded)
        return Cost(4 + self._seconds(tokens), sampler.samples * sampler.length * 6)
