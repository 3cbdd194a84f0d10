"""Choose the device and precision, and split work to fit the memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import psutil
import torch

from helpers.errors import InputError
from helpers.settings.config import Hardware


@dataclass(frozen=True)
class Machine:
    device: torch.device
    dtype: torch.dtype
    settings: Hardware

    def autocast(self) -> torch.autocast:
        reduced = self.dtype != torch.float32
        return torch.autocast(self.device.type, torch.bfloat16, enabled=reduced)

    @property
    def inference_tokens(self) -> int:
        """Tokens in a pass without gradients. On a CPU, small passes stay in its cache."""
        return self.settings.tokens_per_pass or (2048 if self.device.type == "cpu" else 65_536)

    @property
    def memory(self) -> int:
        if self.device.type == "cuda":
            return int(torch.cuda.get_device_properties(self.device).total_memory)
        return int(psutil.virtual_memory().total)

    def training_tokens(self, config: Any) -> int:
        """Tokens whose activations fit in half of the memory. A CPU is fastest with few."""
        fitting = self.memory // 2 // (160 * config.hidden_size * config.num_hidden_layers)
        fastest = 2048 * 768 // config.hidden_size if self.device.type == "cpu" else fitting
        return self.settings.tokens_per_pass or max(512, min(fitting, fastest))

    @property
    def facts(self) -> dict[str, Any]:
        precision = str(self.dtype).removeprefix("torch.")
        return {
            "device": self.device.type,
            "precision": precision,
            "threads": torch.get_num_threads(),
        }


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Emulated bfloat16 is slower than float32.
    return device == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def choose_machine(settings: Hardware) -> Machine:
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    device: str = settings.device
    if device == "auto":
        device = next(name for name in present if present[name])
    if not present[device]:
        raise InputError(f"`hardware.device` is {device}, but torch finds none on this machine.")
    if settings.threads:
        torch.set_num_threads(settings.threads)
    reduced = settings.precision == "bfloat16"
    if settings.precision == "auto":
        reduced = _has_bfloat16(device)
    return Machine(torch.device(device), torch.bfloat16 if reduced else torch.float32, settings)


def passes(
    rows: Sequence[int], lengths: Sequence[int], most_tokens: int, most_padding: float = math.inf
) -> Iterator[list[int]]:
    """The rows, longest first, in groups of at most so many tokens and so much padding."""
    group: list[int] = []
    tokens = 0
    for row in sorted(rows, key=lambda row: -lengths[row]):
        tokens += lengths[row]
        padding = lengths[group[0]] * (len(group) + 1) - tokens if group else 0
        if group and (tokens > most_tokens or padding > most_padding):
            yield group
            group = []
            tokens = lengths[row]
        group.append(row)
    if group:
        yield group
