"""A map as 256 grey levels. Every score but the weighted F-measure needs only their histogram."""

import torch
from torch import Tensor
from torch.nn import functional as F

LEVELS = 256
EPS = torch.finfo(torch.float64).eps
OVERSHOOT = 0.01  # resampling and half precision leave a map slightly outside [0,1]


def quantise(maps: Tensor, masks: Tensor) -> Tensor:
    """Check a batch, and give its maps (B,1,h,w) as uint8 at the size of its masks (B,1,H,W)."""
    for name, batch in (("maps", maps), ("masks", masks)):
        if batch.dim() != 4 or batch.shape[1] != 1 or batch.numel() == 0:
            raise ValueError(f"expected non-empty {name} of shape (B,1,H,W), got {tuple(batch.shape)}")
    if len(maps) != len(masks):
        raise ValueError(f"expected one mask for each map, got {len(maps)} maps and {len(masks)} masks")
    if masks.dtype != torch.bool:
        raise ValueError(f"expected bool masks, got {masks.dtype}; threshold them, or use torchsal.read_mask")
    if maps.is_floating_point():
        low, high = (bound.item() for bound in maps.detach().aminmax())
        if not (low >= -OVERSHOOT and high <= 1 + OVERSHOOT):
            raise ValueError(f"expected maps with values in [0,1], got values from {low:g} to {high:g}")
        maps = maps.detach().float() * (LEVELS - 1)
    elif maps.dtype != torch.uint8:
        raise ValueError(f"expected float or uint8 maps, got {maps.dtype}")
    if maps.shape != masks.shape:
        maps = F.interpolate(maps.float(), masks.shape[-2:], mode="bilinear")
    return maps.round_().clamp_(0, LEVELS - 1).byte() if maps.is_floating_point() else maps


def level_counts(levels: Tensor, mask: Tensor) -> Tensor:
    """The (2,256) histogram of one uint8 map: over the background, then over the foreground."""
    joint = levels.short().add_(mask.short(), alpha=LEVELS)
    return joint.flatten().bincount(minlength=2 * LEVELS).view(2, LEVELS).double()


def level_values(counts: Tensor) -> Tensor:
    """The value (...,256) of each level once its map is min-max scaled; a constant map is left as it is."""
    values = torch.arange(LEVELS, dtype=torch.float64, device=counts.device) / (LEVELS - 1)
    absent = counts.sum(-2) == 0
    low = values.masked_fill(absent, 1).amin(-1, keepdim=True)
    high = values.masked_fill(absent, 0).amax(-1, keepdim=True)
    return torch.where(high > low, (values - low) / (high - low), values).clamp(0, 1)


def ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Division in which 0 / 0 is 0."""
    return numerator / denominator.masked_fill(denominator == 0, 1)
