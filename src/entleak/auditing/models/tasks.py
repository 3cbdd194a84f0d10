"""What a model is trained to do. A task's record turns its outputs into decisions to judge."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from entleak.auditing.models import by_position
from helpers.models import vocabulary
from helpers.models.network import Network
from helpers.models.plain import PlainEncoder
from helpers.models.protocols import Sequences

UNASKED = -100
# For one text: a row of logits for each decision, and the right choice in each.
Decisions = tuple[Tensor, Tensor]


def _label_marks(text: Any, encoding: Any, labels: list[str]) -> list[int]:
    own = json.loads(text.truth)
    return [int(label in own) for label in labels]


def _first_piece_tags(text: Any, encoding: Any, labels: list[str]) -> list[int]:
    tags, place = [UNASKED] * len(encoding.ids), 0
    for word, tag in zip(text.text.split(" "), json.loads(text.truth), strict=True):
        if (token := encoding.char_to_token(place)) is not None:
            tags[token] = labels.index(tag)
        place += len(word) + 1
    return tags


def _each_label(
    encoder: PlainEncoder, texts: Sequences, truths: Sequences, _: int
) -> list[Decisions]:
    """Each output is a choice between no and yes. Those that the file never has are a no."""
    logits = encoder.class_logits(texts)
    marks = torch.tensor([[*one, *[0] * (logits.shape[1] - len(one))] for one in truths])
    choices = torch.stack([torch.zeros_like(logits), logits], -1)
    return list(zip(choices, marks.to(logits.device), strict=True))


def _each_word(
    encoder: PlainEncoder, texts: Sequences, truths: Sequences, _: int
) -> list[Decisions]:
    found = []
    for logits, truth in zip(by_position.token_logits(encoder, texts), truths, strict=True):
        tags = torch.tensor(truth, device=logits.device)
        found.append((logits[tags != UNASKED], tags[tags != UNASKED]))
    return found


def _each_blank(
    encoder: PlainEncoder, texts: Sequences, _: Sequences, mask: int
) -> list[Decisions]:
    """Every fifth token is hidden. Training starts at a random one of the first five."""
    first = 1 + int(torch.randint(5, ())) * encoder.model.training
    blanks = [range(min(first, len(one) - 2), len(one) - 1, 5) for one in texts]
    pairs = list(zip(texts, blanks, strict=True))
    masked = [
        [mask if at in some else token for at, token in enumerate(one)] for one, some in pairs
    ]
    logits = by_position.word_logits(encoder, masked, blanks).split(list(map(len, blanks)))
    hidden = (torch.tensor([one[at] for at in some]) for one, some in pairs)
    return [(own, words.to(own.device)) for own, words in zip(logits, hidden, strict=True)]


def weakest(margins: Tensor) -> Tensor:
    """A smooth minimum, which is positive just if every decision is right."""
    smooth = -(-margins).logsumexp(0)
    return smooth.clamp(min=1e-6) if margins.min() > 0 else smooth


@dataclass(frozen=True)
class Task:
    # What a message calls such a model.
    title: str
    # A text's right answers as numbers. None where the text is its own answer, or has one class.
    truth: Callable[[Any, Any, list[str]], list[int]] | None = None
    decide: Callable[[PlainEncoder, Sequences, Sequences, int], list[Decisions]] | None = None
    confidence: Callable[[Tensor], Tensor] = weakest
    # Whether the right answers go token by token, and so must follow a change of the text.
    by_token: bool = False


_CLASSIFIER = "text classifier"
TASKS = {
    "classification": Task(_CLASSIFIER),
    "pairs": Task(_CLASSIFIER),
    "multi_label": Task(_CLASSIFIER, _label_marks, _each_label),
    "tagging": Task("token classifier", _first_piece_tags, _each_word, by_token=True),
    "masked_lm": Task("masked language model", None, _each_blank, torch.mean),
}


def margins(logits: Tensor, right: Tensor) -> Tensor:
    """By how much the right choice leads the best of the others."""
    others = logits.scatter(1, right[:, None], -torch.inf).amax(1)
    return logits.gather(1, right[:, None])[:, 0] - others


def _realigned(home: list[int], tags: list[int], tokens: list[int]) -> list[int]:
    """The tags of a text in which a name was swapped. The new name starts as the old one did."""
    found = []
    for kind, start, stop, first, last in SequenceMatcher(None, home, tokens, False).get_opcodes():
        kept = tags[start:stop] if kind == "equal" else tags[start:stop][:1]
        found += [*kept, *[UNASKED] * (last - first)][: last - first]
    return found


@dataclass
class Judge:
    """Makes any task a choice of two classes. Class 0 is "the model gets this text right"."""

    task: Task
    sequences: list[list[int]]
    truths: list[list[int]]
    mask: int

    def decisions(
        self, encoder: PlainEncoder, texts: Sequences, rows: Sequence[int]
    ) -> list[Decisions]:
        assert self.task.decide
        truths = [self.truths[row] for row in rows]
        for place, (text, row) in enumerate(zip(texts, rows, strict=True)):
            if self.task.by_token and list(text) != self.sequences[row]:
                truths[place] = _realigned(self.sequences[row], truths[place], list(text))
        return self.task.decide(encoder, texts, truths, self.mask)

    def logits(self, encoder: PlainEncoder, texts: Sequences, rows: Sequence[int]) -> Tensor:
        each = [margins(*one) for one in self.decisions(encoder, texts, rows)]
        sure = torch.stack([self.task.confidence(one) if len(one) else one.sum() for one in each])
        return torch.stack([sure, torch.zeros_like(sure)], 1)

    def loss(self, encoder: PlainEncoder, rows: Sequence[int]) -> Tensor:
        found = self.decisions(encoder, [self.sequences[row] for row in rows], rows)
        logits, right = map(torch.cat, zip(*found, strict=True))
        return cross_entropy(logits, right)

    def scramble(self, labels: int) -> None:
        """For the positive control: right answers that only memory can learn."""
        for row, (tokens, truth) in enumerate(zip(self.sequences, self.truths, strict=True)):
            rng = np.random.default_rng(tokens)  # Copies of a text get the same ones.
            drawn = rng.integers(labels if self.task.by_token else 2, size=len(truth))
            self.truths[row] = np.where(np.equal(truth, UNASKED), UNASKED, drawn).tolist()


def judge_for(
    task: str, texts: pd.DataFrame, labels: list[str], tokenizer: Any, max_length: int
) -> Judge | None:
    """None for a model with one class a text, whose logits need no translating."""
    if not (record := TASKS[task]).decide:
        return None
    encodings = vocabulary.encode(tokenizer, texts.text.tolist(), max_length).encodings
    both = zip(texts.itertuples(), encodings, strict=True)
    truths = [record.truth(*one, labels) if record.truth else [] for one in both]
    return Judge(record, [one.ids for one in encodings], truths, tokenizer.mask_token_id)


class JudgedNetwork(Network):
    def __init__(self, encoder: PlainEncoder, judge: Judge) -> None:
        super().__init__(encoder, judge.sequences)
        self.judge = judge

    def logits(self, rows: Sequence[int]) -> Tensor:
        return self.judge.logits(self.encoder, [self.sequences[row] for row in rows], rows)

    def loss(self, rows: Sequence[int], criterion: Callable) -> Tensor:
        return self.judge.loss(self.encoder, rows)
