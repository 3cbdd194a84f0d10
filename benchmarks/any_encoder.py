"""Time the path that any encoder takes, beside batched transformers in the same precision.

Each step must give the same answers by both ways. The steps are to classify 32 texts with Enron's
spread of lengths, to sample at 40, 140 and 240 tokens, and to train Full for an epoch on 128 texts.
transformers gets its texts sorted by length, and runs its head at one position, as we do.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import baselines
import torch
import workloads
from baselines import seconds
from torch import Tensor

from entleak.auditing.models import probing
from entleak.planning.methods import methods
from helpers.models import hub
from helpers.models.hardware import Machine, choose_machine
from helpers.models.loading import load_base, load_tokenizer, new_classifier
from helpers.models.paths import network_for, predictor_for
from helpers.settings.config import Hardware, Recipe
from helpers.storage import results

MODEL = "answerdotai/ModernBERT-base"
# Ours, and that of transformers. Each gives probabilities, one row an answer.
Ways = tuple[Callable[[], Tensor], Callable[[], Tensor]]


def classifying(base: hub.Pretrained, machine: Machine) -> Ways:
    texts, models = workloads.mail_tokens(32), []
    for _ in range(2):
        torch.manual_seed(0)
        models.append(new_classifier(base, workloads.CLASSES))
    theirs = baselines.batched_classes(models[1], machine)
    return (
        lambda: probing.class_logits(models[0], texts, machine).softmax(1),
        lambda: theirs(texts).softmax(1),
    )


def sampling(base: hub.Pretrained, machine: Machine) -> Ways:
    """One step at a short, a middle and a long length, for as many texts as a pass takes."""
    batches = [
        workloads.token_sequences([length] * (machine.inference_tokens // (length + 1)))
        for length in (40, 140, 240)
    ]
    ours = predictor_for(load_base(base), machine, [0], False, None)
    theirs = baselines.batched_transformers(load_base(base), machine)

    def steps(way: Callable[[Any], Tensor]) -> Tensor:
        return torch.cat([way(texts).float() for texts in batches]).softmax(1)

    return (
        partial(steps, lambda texts: ours(torch.tensor(texts, device=machine.device))),
        partial(steps, theirs),
    )


def in_turn(ways: Ways, repeats: int) -> tuple[float, ...]:
    """Each way's median seconds, after a run that compares their answers."""
    ours, theirs = (way().cpu() for way in ways)
    if (ours - theirs).abs().sum(1).median() > 0.2:
        raise AssertionError("the two ways give different answers")
    timings = [[seconds(way) for way in ways] for _ in range(repeats)]
    return tuple(map(statistics.median, zip(*timings, strict=True)))


def training(base: hub.Pretrained, machine: Machine) -> tuple[float, ...]:
    """One epoch of Full. Ours draws its batches at random, and `Trainer` sorts the whole epoch."""
    finetune, recipe = methods("03_finetune"), Recipe(trainable="all", epochs=1)
    texts = workloads.mail_tokens(128)
    labels = torch.arange(len(texts), device=machine.device) % workloads.CLASSES

    def ours(cache: Path) -> None:
        network = network_for(classifiers.pop(), texts, recipe, machine, cache)
        loss = finetune.label_loss(network, labels)
        finetune.train(network, list(range(len(texts))), loss, recipe, 0)

    classifiers = [new_classifier(base, workloads.CLASSES, recipe) for _ in range(2)]
    with tempfile.TemporaryDirectory() as cache:
        took = seconds(partial(ours, Path(cache)))
    return took, baselines.trainer_epoch(classifiers.pop(), texts, load_tokenizer(base), machine)


def measure(model: str, steps: list[str], repeats: int) -> Iterator[results.Row]:
    base, machine = hub.pretrained(model), choose_machine(Hardware())
    timers = {
        "classifying": lambda: in_turn(classifying(base, machine), repeats),
        "sampling": lambda: in_turn(sampling(base, machine), repeats),
        "training": lambda: training(base, machine),
    }
    for step in steps:
        ours, theirs = timers[step]()
        print(f"{step}: {ours:.1f} s, and {theirs:.1f} s by transformers: {theirs / ours:.2f}x")
        yield from results.numbers("seconds", {"ours": ours, "transformers": theirs}, setup=step)
    yield from results.numbers("setting", {"threads": torch.get_num_threads()})


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    steps = ["classifying", "sampling", "training"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=MODEL, help="a ModernBERT")
    parser.add_argument("--only", nargs="+", choices=steps, default=steps)
    parser.add_argument("--repeats", type=int, choices=range(1, 10), default=3)
    parser.add_argument("--out", type=Path, default=Path("figures/any_encoder"))
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    found = results.table(measure(options.model, options.only, options.repeats))
    options.out.mkdir(parents=True, exist_ok=True)
    results.write_csv(found, options.out / "results.csv")


if __name__ == "__main__":
    main()
