"""Which rows of a table of embeddings training has moved."""

import torch
from torch import Tensor


def rounding_room(weights: Tensor) -> Tensor:
    """How far each weight can have been rounded, in the coarsest format that holds them all."""
    formats = (torch.bfloat16, torch.float16, torch.float32)
    saved_as = torch.finfo(next(f for f in formats if torch.equal(weights.to(f).double(), weights)))
    return 0.55 * saved_as.eps * weights.abs().clamp(min=saved_as.smallest_normal)


def moved_rows(tuned: Tensor, pretrained: Tensor) -> Tensor:
    tuned, pretrained = tuned.detach().cpu().double(), pretrained.detach().cpu().double()
    sizes = pretrained.norm(dim=1).clamp(min=1e-12)
    factors = (tuned * pretrained).sum(1) / sizes**2
    turned = (tuned - factors[:, None] * pretrained).norm(dim=1) / sizes
    shrinkage = factors[turned <= turned.quantile(0.05)].median()
    unexplained = ((tuned - shrinkage * pretrained).abs() - rounding_room(tuned)).clamp(min=0)
    residual = unexplained.norm(dim=1) / sizes
    return residual > 4 * residual.quantile(0.05) + 1e-5
