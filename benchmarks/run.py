"""Time each step of the study beside a plain baseline, with the notebooks' own functions.

    python benchmarks/run.py [--json] [--repeats N] [--only STEP ...] [--model NAME] [--precision P]

Each pair is run in turn, and the whole list is repeated. On a shared machine a ratio moves by 15%.

Plain sampling  Float32, one sample at a time, logits at every position, and transformers' decoding
                rules. Extrapolated from one step at each of eight lengths from 25 to 256 tokens.
Our sampling    Exact: a batch of 32 at the same eight lengths, extrapolated too. Windowed: a whole
                shard of 128 samples, with a window of 2.
Plain training  Float32, padded to 512, with Opacus's hooks for DP. Extrapolated from four texts
                and one step of the optimizer.
Our training    128 texts with Enron's spread of lengths. Partial and DP run all ten epochs, and
                filling their cache counts. Full runs one.
Trainer         An epoch on the same texts, sorted by length, with dynamic padding, fused AdamW and
                our precision.
Matching        27,017 entities. The plain side searches for each in 100 samples, is extrapolated,
                and must find the same hits.
Peak            The best rate seen for one matrix product of BERT's widest shape, with its
                weights packed for the processor or not.

On a GPU the batches and the number of texts are larger.
"""

import argparse
import json
import os
import platform
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import baselines
import torch
import workloads
from baselines import seconds
from workloads import CLASSES, PROMPT_TOKENS, SAMPLE_TOKENS

from entleak.planning.methods import methods
from entleak.planning.speed import flops_per_second
from entleak.running.workers import restart_keeping_memory
from helpers.models import hub
from helpers.models.hardware import choose_machine
from helpers.models.loading import load_base, load_tokenizer, new_classifier
from helpers.models.paths import network_for, predictor_for
from helpers.settings import recipes, studies
from helpers.settings.config import Hardware, Recipe, Sampler

finetune, generate, evaluate = map(methods, ["03_finetune", "04_generate", "05_evaluate"])
LAPTOP, PAPER = studies.load_study("laptop"), studies.load_study("paper")
STEPS = SAMPLE_TOKENS - PROMPT_TOKENS
# The middles of eight equal stretches of a sample.
LENGTHS = [PROMPT_TOKENS + round(STEPS * (part + 0.5) / 8) for part in range(8)]
UNITS = {"sampler": "a sample", "train": "a text and epoch", "matching": "20,000 samples"}
STEP_NAMES = [
    "sampler_exact",
    "sampler_rivals",
    "sampler_windowed",
    "train_partial",
    "train_dp",
    "train_full",
    "matching",
]
REPEATS, MOST_SECONDS = 3, 24 * 60
Timings = dict[str, float]


class Bench:
    """Each step gives seconds for one unit of work: `ours`, `plain`, and perhaps more."""

    def __init__(self, model: str, hardware: Hardware) -> None:
        self.base, self.machine = hub.pretrained(model), choose_machine(hardware)
        self.shape, self.tokenizer = hub.shape(self.base.weights), load_tokenizer(self.base)
        self.on_cpu = self.machine.device.type == "cpu"
        self.steps: dict[str, Callable[[], Timings]] = {
            "sampler_exact": self.sampler_exact,
            "sampler_rivals": self.sampler_rivals,
            "sampler_windowed": self.sampler_windowed,
            **{f"train_{s}": partial(self.train, s) for s in ("partial", "dp", "full")},
            "matching": self.matching,
        }

    def _flops(self, length: int) -> float:
        """What a forward pass must multiply. The last layer needs only keys and values of all."""
        width, layers = self.shape.width, self.shape.layers
        return length * ((layers - 1) * (24 * width**2 + 4 * length * width) + 4 * width**2)

    def _windowed_flops(self, length: int, window: int) -> float:
        """One step. The blank needs no key or value, and it alone goes through the last layer."""
        width, layers = self.shape.width, self.shape.layers
        queries = (layers - 1) * (window + 1) + 1
        layer_work = queries * (20 * width**2 + 4 * length * width) + layers * window * 4 * width**2
        return layer_work + 2 * width * (width + self.shape.vocabulary)

    def _rates(self, flops: float, took: float) -> Timings:
        return {"flops": flops / took, "peak": flops_per_second(self.machine, seconds=2)}

    def _plain_sample(self) -> float:
        model = load_base(self.base).to(self.machine.device)
        texts = workloads.token_sequences(LENGTHS)
        baselines.next_token(model, texts[0], Sampler())
        return STEPS * statistics.mean(
            seconds(partial(baselines.next_token, model, text, Sampler())) for text in texts
        )

    def _generation(self, sampler: Sampler) -> Callable[[list[int], int], float]:
        model = load_base(self.base)
        predictor = generate.make_predictor(model, self.tokenizer, sampler, self.machine)

        def timed(prompt_lengths: list[int], length: int) -> float:
            prompts = workloads.token_sequences(prompt_lengths)
            until = sampler.model_copy(update={"length": length})
            draw = partial(generate.generate, predictor, prompts, until, range(len(prompts)))
            return seconds(draw) / len(prompts)

        timed([PROMPT_TOKENS] * 8, PROMPT_TOKENS + 2)
        return timed

    def sampler_exact(self) -> Timings:
        timed, batch = (
            self._generation(Sampler()),
            32 if self.on_cpu else PAPER.generation.shard_size,
        )
        steps = 1 if self.on_cpu else 4  # On a GPU, one step would mostly time the prompts' upload.
        step = statistics.mean(timed([n] * batch, n + steps) / steps for n in LENGTHS)
        rates = self._rates(statistics.mean(map(self._flops, LENGTHS)), step)
        return {"ours": STEPS * step, "plain": self._plain_sample(), **rates}

    def sampler_rivals(self) -> Timings:
        """The same steps in turn by each way, so that a change in the machine's speed hits all."""
        ours = predictor_for(load_base(self.base), self.machine, [0], False, None)
        ways = {
            "ours": lambda texts: ours(torch.tensor(texts, device=self.machine.device)),
            "transformers": baselines.batched_transformers(load_base(self.base), self.machine),
            "openvino": baselines.openvino(load_base(self.base), self.machine),
        }
        present = {name: way for name, way in ways.items() if way}
        warming = workloads.token_sequences([PROMPT_TOKENS] * 2)
        best = [torch.as_tensor(way(warming)).float().cpu().softmax(-1) for way in present.values()]
        if any((one - best[0]).abs().sum(1).max() > 0.2 for one in best):
            raise AssertionError("the ways of sampling expect different tokens")
        timings = dict.fromkeys(present, 0.0)
        for length in LENGTHS:
            # As many texts as one of our passes takes, which suits the cache for all three.
            texts = workloads.token_sequences(
                [length] * (self.machine.inference_tokens // (length + 1))
            )
            for name, way in present.items():
                took = min(seconds(partial(way, texts)) for _ in range(2))
                timings[name] += STEPS * took / len(texts) / len(LENGTHS)
        return timings | {"plain": min(timings[name] for name in list(present)[1:])}

    def sampler_windowed(self) -> Timings:
        batch = (LAPTOP if self.on_cpu else PAPER).generation.shard_size
        lengths = [PROMPT_TOKENS - 4 + row % 9 for row in range(batch)]
        window = LAPTOP.generation.window or 2
        ours = self._generation(Sampler(window=window))(lengths, SAMPLE_TOKENS)
        flops = self._flops(PROMPT_TOKENS) + sum(
            self._windowed_flops(length, window) for length in range(PROMPT_TOKENS, SAMPLE_TOKENS)
        )
        return {"ours": ours, "plain": self._plain_sample(), **self._rates(flops, ours)}

    def _classifier(self, recipe: Recipe) -> Any:
        classifier = new_classifier(self.base, CLASSES, recipe)
        finetune.freeze(classifier, recipe)
        return classifier.to(self.machine.device)

    def train(self, setup: str) -> Timings:
        """Partial and DP run all ten epochs, so filling their cache counts. Full runs one."""
        recipe = recipes.recipe(PAPER, "enron", setup)
        recipe = recipe.model_copy(
            update={"epochs": 1 if setup == "full" else 10, "cache_frozen": True}
        )
        texts = workloads.mail_tokens(128 if self.on_cpu else 1024)
        labels = torch.arange(len(texts), device=self.machine.device) % CLASSES
        classifier = self._classifier(recipe)

        def ours(cache: str, rows: int = len(texts)) -> None:
            network = network_for(classifier, texts, recipe, self.machine, Path(cache))
            finetune.train(
                network, list(range(rows)), finetune.label_loss(network, labels), recipe, 0
            )

        with tempfile.TemporaryDirectory() as cache:
            if setup == "full":  # Touch the memory, as the first of a real run's 1,880 steps does.
                ours(cache, recipe.batch_size)
            took = seconds(partial(ours, cache))
        some = texts[: 4 if self.on_cpu else recipe.batch_size]
        timings = {
            "ours": took / len(texts) / recipe.epochs,
            "plain": baselines.training_step(self._classifier(recipe), some, recipe)
            / recipe.batch_size,
        }
        if setup != "dp":
            epoch = baselines.trainer_epoch(
                self._classifier(recipe), texts, self.tokenizer, self.machine
            )
            timings["trainer"] = epoch / len(texts)
        if setup == "full":
            flops = 3 * sum(self._flops(len(text)) for text in texts)
            timings |= self._rates(flops, took)
        return timings

    @cached_property
    def _pile(self) -> tuple[Any, ...]:
        return workloads.pile(workloads.SAMPLES, workloads.ENTITIES)

    def matching(self) -> Timings:
        entities, samples, _ = self._pile
        names, some, found = entities.written.tolist(), samples.text.head(100).tolist(), []
        ours = seconds(lambda: found.append(evaluate.substring_hits(entities, samples)))
        plain = seconds(lambda: found.append(baselines.matches(names, some)))
        hits = found[0][found[0]["sample"] < len(some)]
        if set(zip(hits["sample"], hits.entity, strict=True)) != found[1]:
            raise AssertionError("the two ways of matching found different hits")
        return {"ours": ours, "plain": plain * len(samples) / len(some)}

    def processor(self) -> str:
        if self.machine.device.type == "cuda":
            return torch.cuda.get_device_name()
        described = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
        name = re.search(r"model name\s*: (.*)", described)
        return name[1] if name else platform.processor()


def summary(bench: Bench, runs: dict[str, list[Timings]]) -> dict[str, Any]:
    def median(key: str, over: str | None = None) -> dict[str, float]:
        return {
            step: statistics.median(one[key] / (one[over] if over else 1) for one in timings)
            for step, timings in runs.items()
            if key in timings[0]
        }

    # The best of all measurements, since one that is disturbed would flatter us.
    peaks = [one.get("peak", 0) for timings in runs.values() for one in timings]
    peak = max(*peaks, flops_per_second(bench.machine, seconds=2))
    ratios = {step: [one["plain"] / one["ours"] for one in ones] for step, ones in runs.items()}
    return {
        "speedup": median("plain", "ours"),
        "speedup_range": {step: [min(each), max(each)] for step, each in ratios.items()},
        "speedup_over_trainer": median("trainer", "ours"),
        "share_of_peak": {step: rate / peak for step, rate in median("flops").items()},
        "seconds": {way: median(way) for way in ("ours", "plain", "transformers", "openvino")},
        "extrapolated": "every baseline, and our exact sampler, from a few steps",
        "repeats": len(next(iter(runs.values()))),
        "window": LAPTOP.generation.window,
        "machine": {
            "processor": bench.processor(),
            **bench.machine.facts,
            "peak_gflops": peak / 1e9,
            "torch": torch.__version__,
        },
    }


def as_table(found: dict[str, Any]) -> str:
    lines = [
        "| Step | Seconds for | Plain | Ours | Ratio | Range | Over Trainer | Of peak |",
        "|---" * 8 + "|",
    ]
    for step, ratio in found["speedup"].items():
        trainer, share = (found[key].get(step) for key in ("speedup_over_trainer", "share_of_peak"))
        cells = [
            f"`{step}`",
            UNITS[step.split("_")[0]],
            *(f"{found['seconds'][way][step]:.3g}" for way in ("plain", "ours")),
            f"{ratio:.1f}×",
            "{:.1f} to {:.1f}".format(*found["speedup_range"][step]),
            f"{trainer:.1f}×" if trainer else "",
            f"{share:.0%}" if share else "",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([*lines, "", f"Extrapolated: {found['extrapolated']}.", str(found["machine"])])


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--repeats", type=int, help="default: 3, or as many as fit in 24 minutes")
    parser.add_argument("--only", nargs="+", metavar="STEP", choices=STEP_NAMES)
    parser.add_argument("--model", default=PAPER.model)
    parser.add_argument("--precision", choices=["auto", "float32", "bfloat16"], default="auto")
    options = parser.parse_args(arguments)
    if options.repeats is not None and options.repeats < 1:
        parser.error("give 1 or more repeats")
    return options


def main() -> None:
    options = parse()
    os.environ["TQDM_DISABLE"] = "1"
    restart_keeping_memory()  # The baselines gain too.
    bench = Bench(options.model, Hardware(precision=options.precision))
    repeats = REPEATS if options.repeats is None else options.repeats
    runs: dict[str, list[Timings]] = {step: [] for step in options.only or bench.steps}
    start = time.monotonic()
    for repeat in range(1, repeats + 1):
        for step, timings in runs.items():
            timings.append(bench.steps[step]())
            print(f"Repeat {repeat}, {step}: {timings[-1]}", file=sys.stderr)
        after_the_next = (time.monotonic() - start) / repeat * (repeat + 1)
        if options.repeats is None and after_the_next > MOST_SECONDS:
            break
    found = summary(bench, runs)
    print(json.dumps(found, indent=1) if options.json else as_table(found))


if __name__ == "__main__":
    main()
