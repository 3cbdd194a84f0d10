"""Put many short questions to a model, in batches."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from helpers.bert.encoder import Sequences, classify, encode
from helpers.bert.hardware import Machine, passes
from helpers.bert.packing import packed
from helpers.progress import track


@torch.no_grad()
def _each(
    model: Any, sequences: Sequences, machine: Machine, answer: Callable[[list[int]], Any]
) -> list[Tensor]:
    lengths = [len(sequence) for sequence in sequences]
    answers: dict[int, Tensor] = {}
    parts = list(passes(range(len(lengths)), lengths, machine.inference_tokens))
    with packed(model.to(machine.device).bert.encoder, machine):
        for part in track(parts, "probes"):
            answers.update(zip(part, (one.float().cpu() for one in answer(part)), strict=True))
    return [answers[index] for index in range(len(lengths))]


def _states(bert: Any, sequences: Sequences, machine: Machine, read: Sequences | None) -> Tensor:
    with machine.autocast():
        return encode(bert, sequences, read=read)


def class_logits(classifier: Any, sequences: Sequences, machine: Machine) -> Tensor:
    def answer(part: list[int]) -> Tensor:
        some = [sequences[index] for index in part]
        return classify(classifier, _states(classifier.bert, some, machine, [[0]] * len(part)))

    return torch.stack(_each(classifier, sequences, machine, answer))


def mean_states(model: Any, sequences: Sequences, machine: Machine) -> Tensor:
    """Each text as the mean of its tokens' last states."""

    def answer(part: list[int]) -> list[Tensor]:
        some = [sequences[index] for index in part]
        states = _states(model.bert, some, machine, None).split(list(map(len, some)))
        return [one.mean(0) for one in states]

    return torch.stack(_each(model, sequences, machine, answer))


def blank_log_probabilities(
    model: Any, sequences: Sequences, blanks: Sequences, fillers: list[Sequences], machine: Machine
) -> list[Tensor]:
    """For each text, the log-probability of each filler's piece in each blank: (filler, blank)."""

    def answer(part: list[int]) -> list[Tensor]:
        read = [blanks[index] for index in part]
        states = _states(model.bert, [sequences[index] for index in part], machine, read)
        with machine.autocast():
            words = model.cls(states).float().log_softmax(-1).split(list(map(len, read)))
        asked = (torch.tensor(fillers[index], device=machine.device) for index in part)
        return [one.gather(1, pieces.T).T for one, pieces in zip(words, asked, strict=True)]

    return _each(model, sequences, machine, answer)
