"""Boundary IoU (Cheng et al., CVPR 2021)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from torchsal.metrics.comparison import Comparison
from torchsal.metrics.levels import ratio

BAND = 0.005  # of the image's diagonal


def boundary_iou(batch: Comparison) -> Tensor:
    """(B,), the intersection over union of the inner bands of each mask and of its map at 0.5."""
    last_below_half = ((batch.values < 0.5).sum(1) - 1).tolist()
    shared, either = [], []
    for (levels, mask, ignored), last in zip(batch.images, last_below_half, strict=True):
        selected, sides = levels > last, list(mask.shape)
        if ignored is not None:  # padding must not widen the band
            selected &= ~ignored
            sides = [_extent(~ignored.all(across)) for across in (1, 0)]
        ours, theirs = _inner_band(torch.stack([selected, mask]), max(round(BAND * math.hypot(*sides)), 1))
        shared.append((ours & theirs).count_nonzero())
        either.append((ours | theirs).count_nonzero())
    return ratio(torch.stack(shared).double(), torch.stack(either).double())


def _inner_band(regions: Tensor, radius: int) -> Tensor:
    """Regions (...,H,W) less their erosion by a square. Outside the image is background."""
    core = F.pad(regions, [radius] * 4)
    for dim in (-2, -1):
        width = 1
        while width <= 2 * radius:  # each pass doubles the width that a pixel has seen
            step = min(width, 2 * radius + 1 - width)
            length = core.size(dim) - step
            core, width = core.narrow(dim, 0, length) & core.narrow(dim, step, length), width + step
    return regions & ~core


def _extent(flags: Tensor) -> int:
    where = flags.nonzero()
    return int(where[-1] - where[0]) + 1
