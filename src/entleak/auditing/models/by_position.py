"""Ask an encoder about the single positions of its texts, on the plain path or the fast one.

Texts are tokens, and `blanks` are positions in them.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from helpers.models.fast.encoder import FastEncoder, classify
from helpers.models.plain import PlainEncoder, head_only_at
from helpers.models.protocols import Sequences


def _unpadded(padded: Tensor, sequences: Sequences) -> list[Tensor]:
    return [row[: len(text)] for row, text in zip(padded, sequences, strict=True)]


def token_logits(encoder: PlainEncoder, sequences: Sequences) -> list[Tensor]:
    """A token classifier's or a decoder's, for each text."""
    return _unpadded(encoder.run(encoder.model, sequences), sequences)


def states(encoder: PlainEncoder, sequences: Sequences) -> Tensor:
    """The last layer's output, one row a token."""
    if isinstance(encoder, FastEncoder):
        return encoder.states(sequences)
    return torch.cat(_unpadded(encoder.run(encoder.model.base_model, sequences), sequences))


def word_logits(encoder: PlainEncoder, sequences: Sequences, blanks: Sequences) -> Tensor:
    """A masked language model's, one row a blank."""
    if isinstance(encoder, FastEncoder):
        with encoder.machine.autocast():
            return encoder.model.cls(encoder.states(sequences, blanks)).float()
    rows = [row for row, some in enumerate(blanks) for _ in some]
    with head_only_at(encoder.model, rows, [at for some in blanks for at in some]):
        return encoder.run(encoder.model, sequences)[0]


def with_head(encoder: PlainEncoder, language_model: Any) -> Callable[..., tuple[Tensor, Tensor]]:
    """Gives class and word logits. The head stays frozen, and reads the encoder's embeddings."""
    writer = type(encoder)(language_model.requires_grad_(False), encoder.machine)
    rows = encoder.model.get_input_embeddings().weight.data
    language_model.get_output_embeddings().weight = nn.Parameter(rows, requires_grad=False)
    setattr(language_model, language_model.base_model_prefix, encoder.model.base_model)

    def both(sequences: Sequences, blanks: Sequences) -> tuple[Tensor, Tensor]:
        if not isinstance(encoder, FastEncoder):
            return encoder.class_logits(sequences), word_logits(writer, sequences, blanks)
        read = [[0, *some] for some in blanks]  # One pass serves both.
        hidden = encoder.states(sequences, read)
        is_blank = torch.tensor([at > 0 for some in read for at in some], device=hidden.device)
        with encoder.machine.autocast():
            words = writer.model.cls(hidden[is_blank]).float()
        return classify(encoder.model, hidden[~is_blank]), words

    return both
