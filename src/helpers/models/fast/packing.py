"""Lay frozen weights out once as the CPU's matrix kernels want them, and not at every product.

It is a quarter faster in bfloat16, and twice as fast in float32 on AMD processors with AVX-512. It
changes only `nn.Linear`, so it serves any family.
"""

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from helpers.models.hardware import Machine
from helpers.models.plain import PlainPredictor

# The kernels choose a layout for about this many rows, and take any number.
_ROWS = 512


def _product(weight: Tensor, bias: Tensor | None, dtype: torch.dtype, inputs: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs.to(dtype), weight, bias, "none", [], "")


def _packed_forward(linear: nn.Linear, dtype: torch.dtype) -> Any:
    weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach().to(dtype), _ROWS)
    bias = None if linear.bias is None else linear.bias.detach().to(dtype)
    return partial(_product, weight, bias, dtype)


@cache
def _works(dtype: torch.dtype) -> bool:
    """These operators are torch's own compiler's, and not every build or processor has them."""
    try:
        with torch.random.fork_rng(devices=[]):
            _packed_forward(nn.Linear(8, 8), dtype)(torch.ones(2, 8))
    except (AttributeError, RuntimeError):
        return False
    return True


def _pays(dtype: torch.dtype) -> bool:
    """With AVX2 alone, torch's usual float32 product is about an eighth faster."""
    return dtype != torch.float32 or torch.backends.cpu.get_cpu_capability() != "AVX2"


def pack(module: nn.Module, machine: Machine) -> list[nn.Linear]:
    """From now on its linear layers give no gradients, and ignore changes to their weights."""
    if machine.device.type != "cpu" or not _pays(machine.dtype) or not _works(machine.dtype):
        return []
    linears = [part for part in module.modules() if type(part) is nn.Linear]
    for linear in linears:
        linear.forward = _packed_forward(linear, machine.dtype)  # type: ignore[method-assign]
    return linears


class PackedPredictor(PlainPredictor):
    def __init__(self, model: Any, machine: Machine, blank: list[int], visible: bool) -> None:
        super().__init__(model, machine, blank, visible)
        pack(self.model, machine)
