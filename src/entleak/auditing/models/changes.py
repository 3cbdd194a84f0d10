"""Which rows of a table of embeddings training has moved."""

import numpy as np
import torch
from torch import Tensor

# As a share of a row's length. Arithmetic in 32 bits leaves less than this.
STILL = 1e-5
# Some rows stood still if the stillest lie this close to what weight decay alone would leave.
CLOSE = 1e-4
# As a share of a weight. Each step of decay is rounded, and 300,000 steps add up to less than this.
MOST_DRIFT = 0.02


def rounding_room(weights: Tensor) -> Tensor:
    """How far each weight can have been rounded, in the coarsest format that holds them all."""
    formats = (torch.bfloat16, torch.float16, torch.float32)
    saved_as = torch.finfo(next(f for f in formats if torch.equal(weights.to(f).double(), weights)))
    return 0.55 * saved_as.eps * weights.abs().clamp(min=saved_as.smallest_normal)


def _shrunk(tuned: Tensor, pretrained: Tensor, room: Tensor) -> tuple[Tensor, Tensor]:
    """AdamW's decay multiplies all weights by one factor. The rows that turned least show it.

    They also show how far the rounding of its steps has let a weight drift, which widens `room`.
    Drift is in proportion to the weight, while training moves small weights as far as large ones.
    """
    factors = (tuned * pretrained).sum(1) / pretrained.square().sum(1)
    turned = (tuned - factors[:, None] * pretrained).norm(dim=1) / pretrained.norm(dim=1)
    stillest = turned.nan_to_num(torch.inf).argsort()[: max(5, len(tuned) // 500)]
    shrunk = factors[stillest].median() * pretrained
    beyond = ((tuned - shrunk).abs() - room)[stillest].clamp(min=0)
    drift = (beyond / shrunk[stillest].abs()).nan_to_num(0).amax(1).quantile(0.9)
    return shrunk, room + 2 * drift * shrunk.abs() if drift < MOST_DRIFT else room


def _pulled(tuned: Tensor, pretrained: Tensor) -> Tensor:
    """Plain Adam's decay is no one factor, but it still moves weights of equal value alike."""

    def fitted(rows: Tensor, group: int) -> Tensor:
        before, order = pretrained[rows].flatten().sort()
        change = tuned[rows].flatten()[order] - before
        x, y = (one.unfold(0, group, group).median(1).values for one in (before, change))
        return pretrained + torch.from_numpy(np.interp(pretrained, x, y))

    rough = fitted(torch.arange(0, len(tuned), 10), 15)
    return fitted((tuned - rough).norm(dim=1).argsort()[: max(1, len(tuned) // 20)], 1)


def _unexplained(tuned: Tensor, expected: Tensor, room: Tensor) -> Tensor:
    beyond = ((tuned - expected).abs() - room).clamp(min=0)
    return beyond.norm(dim=1) / expected.norm(dim=1).clamp(min=1e-12)


def untrained(tuned: Tensor, pretrained: Tensor) -> tuple[Tensor, Tensor, bool]:
    """The table as weight decay alone would have left it, and each row's distance from that.

    The flag says whether some rows have stood still, as those of unseen pieces do.
    """
    tuned, pretrained = tuned.detach().cpu().double(), pretrained.detach().cpu().double()
    shrunk, room = _shrunk(tuned, pretrained, rounding_room(tuned))
    distances = _unexplained(tuned, shrunk, room)
    if distances.quantile(0.001) < CLOSE:
        return shrunk, distances, True
    pulled = _pulled(tuned, pretrained)
    travel = (pulled - pretrained).abs()
    # A weight that was pulled past zero swings about it, and tells nothing.
    room = (2 * room + 0.003 * travel).where(pretrained.abs() > travel.median(), torch.inf)
    left = _unexplained(tuned, pulled, room)
    # The twentieth of the rows that it was fitted to match it in any case.
    is_decay = (left < STILL).double().mean() > 0.1
    return (pulled, left, True) if is_decay else (shrunk, distances, False)


def moved_rows(tuned: Tensor, pretrained: Tensor) -> Tensor:
    _, distances, some_are_still = untrained(tuned, pretrained)
    return distances > STILL + 4 * distances.quantile(0.001 if some_are_still else 0.05)
