"""A map as 256 grey levels. Most scores need only their histogram."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

LEVELS = 256
EPS = torch.finfo(torch.float64).eps
OVERSHOOT = 0.01  # resampling and half precision leave a map slightly outside [0,1]


def check_batch(maps: Tensor, masks: Tensor, ignore: Tensor | None) -> None:
    """Require maps (B,1,h,w) that are float in [0,1] or uint8, and bool masks and ``ignore`` (B,1,H,W)."""
    flags = {"masks": masks} if ignore is None else {"masks": masks, "ignore": ignore}
    for name, batch in ({"maps": maps} | flags).items():
        if not isinstance(batch, Tensor):
            raise TypeError(f"expected {name} as a tensor (B,1,H,W), got {type(batch).__name__}")
        if batch.dim() != 4 or batch.shape[1] != 1 or batch.numel() == 0:
            raise ValueError(f"expected non-empty {name} of shape (B,1,H,W), got {tuple(batch.shape)}")
        if name in flags and batch.dtype != torch.bool:
            raise TypeError(
                f"expected bool {name}, got {batch.dtype}; threshold it, or use torchsal.read_mask"
            )
    if len(maps) != len(masks):
        raise ValueError(f"expected one mask for each map, got {len(maps)} maps and {len(masks)} masks")
    if ignore is not None and ignore.shape != masks.shape:
        raise ValueError(
            f"expected ignore of the masks' shape {tuple(masks.shape)}, got {tuple(ignore.shape)}"
        )
    if ignore is not None and ignore.flatten(1).all(1).any():
        raise ValueError("expected a pixel to score in every image, but all of one image's are ignored")
    if maps.is_floating_point():
        low, high = (bound.item() for bound in maps.detach().aminmax())
        if not (low >= -OVERSHOOT and high <= 1 + OVERSHOOT):
            raise ValueError(f"expected maps with values in [0,1], got values from {low:g} to {high:g}")
    elif maps.dtype != torch.uint8:
        raise TypeError(f"expected float or uint8 maps, got {maps.dtype}")


def quantise(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Maps (B,1,h,w) as uint8 at the given height and width."""
    if maps.is_floating_point():
        maps = maps.detach().float() * (LEVELS - 1)
    if maps.shape[-2:] != size:
        maps = F.interpolate(maps.float(), size, mode="bilinear")
    return maps.round_().clamp_(0, LEVELS - 1).byte() if maps.is_floating_point() else maps


def level_counts(levels: Tensor, mask: Tensor, ignored: Tensor | None) -> Tensor:
    """The (2,256) histogram of one uint8 map: over the background, then over the foreground."""
    joint = levels.short().add_(mask.short(), alpha=LEVELS)
    if ignored is not None:
        joint.masked_fill_(ignored, 2 * LEVELS)
    return joint.flatten().bincount(minlength=2 * LEVELS)[: 2 * LEVELS].view(2, LEVELS).double()


def level_values(counts: Tensor, min_max: bool) -> Tensor:
    """The value (...,256) of each level. With ``min_max``, a map that is not constant fills [0,1]."""
    values = torch.arange(LEVELS, dtype=torch.float64, device=counts.device) / (LEVELS - 1)
    absent = counts.sum(-2) == 0
    low = values.masked_fill(absent, 1).amin(-1, keepdim=True)
    high = values.masked_fill(absent, 0).amax(-1, keepdim=True)
    return torch.where((high > low) & min_max, (values - low) / (high - low), values).clamp(0, 1)


def ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Division in which 0 / 0 is 0."""
    return numerator / denominator.masked_fill(denominator == 0, 1)
