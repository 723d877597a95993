"""The training loss."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F


@dataclass
class SaliencyLoss:
    """Binary cross-entropy plus one minus the soft intersection over union, each averaged per image.

    Args:
        bce: the weight of the cross-entropy.
        iou: the weight of the overlap term.
        auxiliary: the weight of each map after the first.
        margin: maps are squeezed into [margin, 1 - margin] for the cross-entropy, because a stretched map
            reaches 0 and 1 exactly. The gradient there is at most 1 / margin.
    """

    bce: float = 1.0
    iou: float = 1.0
    auxiliary: float = 0.5
    margin: float = 0.001

    def __post_init__(self) -> None:
        if not (min(self.bce, self.iou, self.auxiliary) >= 0 and self.bce + self.iou > 0):
            raise ValueError(f"expected loss weights of at least 0, with bce or iou above 0, got {self}")
        if not 1e-7 <= self.margin < 0.5:
            raise ValueError(f"expected a loss margin from 1e-7 to below 0.5, got {self.margin}")

    def __call__(self, maps: Tensor, masks: Tensor) -> Tensor:
        """The loss of maps (B,M,h,w) in [0,1] against masks (B,1,H,W), bool or in [0,1]."""
        if maps.dim() != 4 or masks.shape[:-2] != (len(maps), 1):
            raise ValueError(
                f"expected maps (B,M,h,w), masks (B,1,H,W), got {tuple(maps.shape)}, {tuple(masks.shape)}"
            )
        maps = maps.to(torch.promote_types(maps.dtype, torch.float32))
        masks = masks.to(maps.dtype)
        if maps.shape[-2:] != masks.shape[-2:]:
            maps = F.interpolate(maps, masks.shape[-2:], mode="bilinear")
        squeezed = maps * (1 - 2 * self.margin) + self.margin
        # Written out, as F.binary_cross_entropy refuses both CUDA's autocast and overflowed values.
        entropy = -torch.lerp((1 - squeezed).log(), squeezed.log(), masks)
        shared = (maps * masks).sum((2, 3))
        overlap = (shared + 1) / (maps.sum((2, 3)) + masks.sum((2, 3)) - shared + 1)
        each = (self.bce * entropy.mean((2, 3)) + self.iou * (1 - overlap)).mean(0)
        return each[0] + self.auxiliary * each[1:].sum()
