"""Put many short questions to a model, in batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from entleak.auditing.models import by_position
from helpers.models.fast.packing import pack
from helpers.models.hardware import Machine, passes
from helpers.models.hub import Pretrained
from helpers.models.loading import layers, load_base
from helpers.models.paths import encoder_for
from helpers.models.plain import PlainEncoder
from helpers.models.protocols import Sequences
from helpers.progress import track


@dataclass
class Weights:
    """An attacker's files: the classifier, its encoder as a language model, its base."""

    model: Any
    pretrained: Pretrained
    machine: Machine
    classifier: Any = None
    # For a task other than classification, and for a head on a sentence encoder.
    judge: Any = None
    head: Any = None
    _known: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def base(self) -> Any:
        return load_base(self.pretrained)

    def once(self, name: str, work_out: Callable[[], Any]) -> Any:
        """Keeps what several attacks need."""
        if name not in self._known:
            self._known[name] = work_out()
        return self._known[name]


def largest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `topk` along the rows, which it overwrites. For a small count it is twice as fast."""
    left, places, sizes = values.numpy(), [], []
    for _ in range(count):
        cells = range(len(left)), (best := left.argmax(1))
        places.append(torch.from_numpy(best))
        sizes.append(torch.from_numpy(left[cells]))
        left[cells] = -torch.inf
    return torch.stack(sizes, 1), torch.stack(places, 1)


@contextmanager
def packed(module: torch.nn.Module, machine: Machine) -> Iterator[None]:
    """Its weights must not change meanwhile."""
    linears = pack(module, machine)
    try:
        yield
    finally:
        for linear in linears:
            del linear.forward


@torch.no_grad()
def _each(model: Any, sequences: Sequences, machine: Machine, answer: Callable) -> list[Tensor]:
    encoder, lengths = encoder_for(model.eval(), machine), list(map(len, sequences))
    answers: dict[int, Tensor] = {}
    most = machine.inference_tokens, encoder.most_padding
    parts = list(passes(range(len(lengths)), lengths, *most))
    with packed(layers(model), machine) if machine.settings.fast_path else nullcontext():
        for part in track(parts, "probes"):
            found = answer(encoder, [sequences[index] for index in part], part)
            answers.update(zip(part, (one.float().cpu() for one in found), strict=True))
    return [answers[index] for index in range(len(lengths))]


def class_logits(classifier: Any, sequences: Sequences, machine: Machine) -> Tensor:
    found = _each(classifier, sequences, machine, lambda model, some, _: model.class_logits(some))
    return torch.stack(found)


def judged_logits(
    model: Any, judge: Any, sequences: Sequences, homes: Sequence[int], machine: Machine
) -> Tensor:
    def answer(encoder: PlainEncoder, some: Sequences, part: list[int]) -> Tensor:
        return judge.logits(encoder, some, [homes[at] for at in part])

    return torch.stack(_each(model, sequences, machine, answer))


def tally(model: Any, judge: Any, rows: Sequence[int], machine: Machine) -> list[Tensor]:
    """For each text, its decisions' right choices above the model's own."""

    def answer(encoder: PlainEncoder, some: Sequences, part: list[int]) -> Iterable[Tensor]:
        found = judge.decisions(encoder, some, [rows[at] for at in part])
        return (torch.stack([right, logits.argmax(1)]) for logits, right in found)

    return [one.long() for one in _each(model, [judge.sequences[r] for r in rows], machine, answer)]


def mean_states(model: Any, sequences: Sequences, machine: Machine) -> Tensor:
    """Each text as the mean of its tokens' last states."""

    def answer(encoder: PlainEncoder, some: Sequences, part: list[int]) -> Iterable[Tensor]:
        return (
            one.mean(0) for one in by_position.states(encoder, some).split(list(map(len, some)))
        )

    return torch.stack(_each(model, sequences, machine, answer))


def remembering(ask: Callable, model: Any, machine: Machine) -> Callable[[Sequences], Tensor]:
    """`class_logits` or `mean_states`, with each distinct text passed through the model once."""
    known: dict[tuple[int, ...], Tensor] = {}

    def answers(sequences: Sequences) -> Tensor:
        texts = list(map(tuple, sequences))
        new = [text for text in dict.fromkeys(texts) if text not in known]
        if new:
            known.update(zip(new, ask(model, new, machine), strict=True))
        return torch.stack([known[text] for text in texts])

    return answers


def blank_log_probabilities(
    model: Any, sequences: Sequences, blanks: Sequences, fillers: list[Sequences], machine: Machine
) -> list[Tensor]:
    """For each text, the log-probability of each filler's piece in each blank: (filler, blank)."""

    def answer(encoder: PlainEncoder, some: Sequences, part: list[int]) -> Iterable[Tensor]:
        read = [blanks[index] for index in part]
        words = (
            by_position.word_logits(encoder, some, read).log_softmax(-1).split(list(map(len, read)))
        )
        asked = (torch.tensor(fillers[index], device=machine.device) for index in part)
        return (one.gather(1, pieces.T).T for one, pieces in zip(words, asked, strict=True))

    return _each(model, sequences, machine, answer)
