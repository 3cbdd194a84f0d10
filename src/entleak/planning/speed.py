"""Measure this machine's matrix-multiply rate. As a program, it prints that of the CPU."""

import sys
import time

import torch

from helpers.models.fast.packing import pack
from helpers.models.hardware import Machine, choose_machine
from helpers.settings.config import Hardware


@torch.no_grad()
def flops_per_second(machine: Machine, seconds: float = 0.3) -> float:
    """The best rate at the shape of BERT's widest layer."""
    rows = 1024 if machine.device.type == "cpu" else 16_384
    inputs = torch.randn(rows, 768).to(machine.device, machine.dtype)
    plain, packed = (torch.nn.Linear(768, 3072).to(machine.device, machine.dtype) for _ in range(2))
    ways = [plain, *pack(packed, machine)]
    best, calls, end = float("inf"), 0, time.perf_counter() + seconds
    while calls < 6 or time.perf_counter() < end:
        start = time.perf_counter()
        ways[calls % len(ways)](inputs)[0, 0].item()  # `item` waits for a GPU.
        best, calls = min(best, time.perf_counter() - start), calls + 1
    return 2 * rows * plain.weight.numel() / best


if __name__ == "__main__":
    print(flops_per_second(choose_machine(Hardware.model_validate_json(sys.argv[1]))))
