"""The default way to run a model: as transformers builds it, on padded batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from helpers.models.hardware import Machine
from helpers.models.protocols import Sequences

# Set in a pair model's configuration: the token after which its second text has another type.
SECOND_SEGMENT_AFTER = "entleak_second_segment_after"


@contextmanager
def head_only_at(model: Any, rows: Any, places: Any) -> Iterator[None]:
    """A masked-language head treats each token alone. Its logits are then one text, of these."""

    def narrow(_module: nn.Module, _inputs: tuple, output: Any) -> None:
        output.last_hidden_state = output.last_hidden_state[rows, places][None]

    with model.base_model.register_forward_hook(narrow):
        yield


class PlainEncoder:
    """Reads texts that are given as tokens. Dropout follows `model.training`."""

    def __init__(self, model: Any, machine: Machine) -> None:
        self.model = model.to(machine.device)
        self.machine = machine
        if machine.device.type == "mps":  # Its fused attention refuses dropout in a frozen layer.
            model.set_attn_implementation("eager")

    @property
    def most_padding(self) -> float:
        """How many tokens of padding a pass may hold before two passes are cheaper."""
        if self.machine.device.type != "cpu":
            return 8192
        # Gradients make one more pass dearer, and bfloat16 makes a token cheaper.
        return 192 if torch.is_grad_enabled() or self.machine.dtype != torch.float32 else 64

    def run(self, model: Any, sequences: Sequences) -> Tensor:
        rows = [torch.tensor(list(text), device=self.machine.device) for text in sequences]
        tokens = pad_sequence(rows, batch_first=True, padding_value=model.config.pad_token_id or 0)
        real = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        inputs = {"input_ids": tokens, "attention_mask": real}
        separator = getattr(model.config, SECOND_SEGMENT_AFTER, None)
        if separator is not None:
            ends = tokens == separator
            inputs["token_type_ids"] = (ends.cumsum(1) - ends.long()).clamp(max=1) * real
        with self.machine.autocast():
            return model(**inputs)[0].float()

    def class_logits(self, sequences: Sequences) -> Tensor:
        # DP's empty batch needs a gradient too, and transformers takes no empty input.
        return self.run(self.model, sequences or [[0]])[: len(sequences)]


class PlainPredictor:
    """Appends the `blank` tokens to each text, and reads the logits at the first of them.

    With `visible` false, no position attends to the blank, not even the blank itself.
    """

    def __init__(self, model: Any, machine: Machine, blank: list[int], visible: bool) -> None:
        self.model = model.to(machine.device, machine.dtype).eval()
        self.machine = machine
        self._visible = visible
        self._blank = torch.tensor(blank, device=machine.device)

    def start(self, prompts: Tensor) -> None: ...

    def follow(self, parents: Tensor) -> None: ...

    @torch.inference_mode()
    def __call__(self, tokens: Tensor) -> Tensor:
        length = tokens.shape[1]
        logits = []
        asked = torch.cat([tokens, self._blank.expand(len(tokens), -1)], 1)
        for part in asked.split(max(1, self.machine.inference_tokens // asked.shape[1])):
            seen = torch.ones_like(part)
            seen[:, length:] = self._visible
            with head_only_at(self.model, slice(None), length):
                logits.append(self.model(input_ids=part, attention_mask=seen).logits[0])
        return torch.cat(logits).float()
