"""The training loss."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from torchsal.metrics.levels import OVERSHOOT


@dataclass
class SaliencyLoss:
    r"""Binary cross-entropy plus one minus the soft intersection over union, each averaged per image.

    For one map $p$ and its mask $g$, with sums over the pixels, it is

    $$\text{bce} \cdot \operatorname{BCE}(p, g)
    + \text{iou} \cdot \left(1 - \frac{\sum p g + 1}{\sum (p + g - p g) + 1}\right)$$

    Args:
        bce: the weight of the cross-entropy.
        iou: the weight of the overlap term.
        auxiliary: the weight of each map after the first.
        margin: maps are squeezed into [margin, 1 - margin] for the cross-entropy, because a stretched map
            reaches 0 and 1 exactly. The gradient there is at most 1 / margin. Logits need no margin.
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

    def __call__(
        self, maps: Tensor, masks: Tensor, ignore: Tensor | None = None, *, logits: bool = False
    ) -> Tensor:
        """The loss of a batch.

        Args:
            maps: the predictions (B,M,h,w) in [0,1], with the main map first.
            masks: the true masks (B,1,H,W), bool or in [0,1].
            ignore: (B,1,H,W) bool, true for the pixels that have no label. ``masks`` may hold anything there.
            logits: true if ``maps`` holds logits.
        """
        if maps.dim() != 4 or masks.shape[:-2] != (len(maps), 1):
            raise ValueError(
                f"expected maps (B,M,h,w), masks (B,1,H,W), got {tuple(maps.shape)}, {tuple(masks.shape)}"
            )
        if not maps.is_floating_point():
            raise TypeError(f"expected maps of a floating-point dtype, got {maps.dtype}")
        maps = maps.to(torch.promote_types(maps.dtype, torch.float32))
        masks = labelled(masks, ignore).to(maps.dtype)
        if not logits:
            maps = probabilities(maps)
        if maps.shape[-2:] != masks.shape[-2:]:
            maps = F.interpolate(maps, masks.shape[-2:], mode="bilinear")
        if logits:
            entropy = F.binary_cross_entropy_with_logits(maps, masks.expand_as(maps), reduction="none")
            maps = maps.sigmoid()
        else:  # written out, as F.binary_cross_entropy refuses both CUDA's autocast and overflowed values
            squeezed = maps * (1 - 2 * self.margin) + self.margin
            entropy = -torch.lerp((1 - squeezed).log(), squeezed.log(), masks)
        if ignore is None:
            entropy = entropy.mean((2, 3))
        else:
            entropy = entropy.masked_fill(ignore, 0).sum((2, 3)) / (~ignore).sum((2, 3)).clamp(min=1)
            maps = maps.masked_fill(ignore, 0)
        shared = (maps * masks).sum((2, 3))
        overlap = (shared + 1) / (maps.sum((2, 3)) + masks.sum((2, 3)) - shared + 1)
        each = (self.bce * entropy + self.iou * (1 - overlap)).mean(0)
        return each[0] + self.auxiliary * each[1:].sum()


def probabilities(maps: Tensor) -> Tensor:
    """Maps, required to be in [0,1]. NaN passes, as mixed precision may overflow now and then."""
    low, high = (bound.item() for bound in maps.detach().aminmax())
    if low < -OVERSHOOT or high > 1 + OVERSHOOT:
        raise ValueError(
            f"expected maps in [0,1], got values from {low:.3g} to {high:.3g}; for logits, pass logits=True"
        )
    return maps.clamp(0, 1) if low < 0 or high > 1 else maps


def labelled(masks: Tensor, ignore: Tensor | None) -> Tensor:
    """Masks with 0 at their ignored pixels, and required to be in [0,1] at the others."""
    if ignore is not None:
        if getattr(ignore, "dtype", None) != torch.bool:
            raise TypeError(f"expected ignore as a bool tensor, got {getattr(ignore, 'dtype', type(ignore))}")
        if ignore.shape != masks.shape:
            raise ValueError(f"expected ignore of shape {tuple(masks.shape)}, got {tuple(ignore.shape)}")
        masks = masks.masked_fill(ignore, 0)
    low, high = (bound.item() for bound in masks.detach().aminmax())
    if not (low >= -OVERSHOOT and high <= 1 + OVERSHOOT):
        raise ValueError(
            f"expected masks in [0,1], got values from {low:g} to {high:g}; divide a 0-255 mask by 255,"
            " or mark void pixels with `ignore`, as in (images, masks, masks == 255)"
        )
    return masks
