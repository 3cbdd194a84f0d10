"""One model's samples from one seed's prompts: exact, windowed, and step by step.

All of it is kept under `runs/`, since the exact ones take long.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from entleak.planning import code
from entleak.planning.methods import methods
from entleak.planning.plan import Plan
from helpers.jobs.coordinates import Job
from helpers.models import hub
from helpers.models.hardware import choose_machine
from helpers.models.loading import load_base, load_classifier, load_tokenizer
from helpers.settings.config import Generation
from helpers.storage import digests, writing

generate = methods("04_generate")


def stored(plan: Plan, job: Job, name: str) -> Path:
    found = plan.finished(job)
    assert found is not None
    return found.folder / name


class Recorder:
    """Stands in for a predictor, and notes each text so far with the tokens that may follow."""

    def __init__(self, predictor: Any, sampler: Generation) -> None:
        self._predictor, self._sampler = predictor, sampler
        self._steps: list[pd.DataFrame] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._predictor, name)

    def __call__(self, tokens: Tensor) -> Tensor:
        logits = self._predictor(tokens)
        choices, probabilities = generate.next_token_choices(logits, tokens, self._sampler)
        columns = {"so_far": tokens, "choices": choices, "probabilities": probabilities}
        self._steps.append(pd.DataFrame({name: one.tolist() for name, one in columns.items()}))
        return logits

    @property
    def steps(self) -> pd.DataFrame:
        return pd.concat(self._steps, ignore_index=True)


@dataclass
class Trial:
    plan: Plan
    setup: str
    seed: int

    @cached_property
    def _pool(self) -> Path:
        dataset = next(iter(self.plan.study.datasets))
        return stored(self.plan, Job("preprocess", dataset), "web.parquet")

    @cached_property
    def _weights(self) -> Path | None:
        job = Job(
            "finetune", next(iter(self.plan.study.datasets)), self.setup, self.plan.study.seeds[0]
        )
        return None if self.setup == "base" else stored(self.plan, job, "weights.safetensors")

    def _sampler(self, window: int | None) -> Generation:
        return self.plan.study.generation.model_copy(update={"window": window})

    def _predictor(self, window: int | None) -> Any:
        base = hub.pretrained(self.plan.study.model)
        model, machine = load_base(base), choose_machine(self.plan.study.hardware)
        if self._weights:
            generate.swap_head(model, load_classifier(base, self._weights))
        return generate.make_predictor(model, load_tokenizer(base), self._sampler(window), machine)

    def _draw(self, predictor: Any, repeats: int) -> pd.DataFrame:
        sampler, pool = self._sampler(None), pd.read_parquet(self._pool).text.tolist()
        tokenizer = load_tokenizer(hub.pretrained(self.plan.study.model))
        seeds = [digests.seed_for(self.seed, n) for n in range(sampler.samples * repeats)]
        size = sampler.prompt_characters
        prompts = [generate.draw_prompt(pool, size, seed) for seed in seeds[: sampler.samples]]
        drawn = generate.sample(predictor, tokenizer, prompts * repeats, sampler, seeds)
        return drawn.assign(repeat=np.arange(len(drawn)) // len(prompts))

    def _path(self, *what: Any) -> Path:
        study = self.plan.study
        inputs = [path.parent.name for path in (self._pool, self._weights) if path]
        cells = self.plan.cells(Job("generate"))
        digest = cells, code.dependencies(cells)
        key = [
            inputs,
            self.plan.inputs.model,
            digest,
            study.hardware.precision,
            self._sampler(None).model_dump(),
            self.seed,
            what,
        ]
        return self.plan.store.root / "cache" / "fidelity" / digests.of_value(key)

    def _kept(self, make: Callable[[], pd.DataFrame], *what: Any) -> pd.DataFrame:
        path = self._path(*what)
        with writing.lock(path):
            if not writing.is_intact(path):
                made = make()
                with writing.checked(path) as temporary:
                    made.to_parquet(temporary)
        return pd.read_parquet(path)

    @cached_property
    def _exact(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        recorder = Recorder(self._predictor(None), self._sampler(None))
        return self._draw(recorder, 1), recorder.steps

    def exact_samples(self) -> pd.DataFrame:
        self.exact_steps()  # One draw makes both, so keep both.
        return self._kept(lambda: self._exact[0], "samples")

    def exact_steps(self) -> pd.DataFrame:
        return self._kept(lambda: self._exact[1], "steps")

    def windowed_samples(self, window: int, repeats: int) -> pd.DataFrame:
        """Several draws from each prompt, since they are cheap."""
        return self._kept(
            lambda: self._draw(self._predictor(window), repeats), "samples", window, repeats
        )

    def windowed_steps(self, window: int) -> pd.DataFrame:
        """What the windowed sampler would have chosen among, at each step of the exact samples."""

        def replay() -> pd.DataFrame:
            sampler, texts = self._sampler(window), self.exact_steps().so_far
            recorder = Recorder(self._predictor(window), sampler)
            recorder.start(torch.zeros(sampler.samples, sampler.length))
            for _, so_far in texts.groupby(texts.map(len)):
                recorder(torch.tensor(np.stack(so_far), device=recorder.machine.device))
            return recorder.steps

        return self._kept(replay, "steps", window)
