"""Scaling of maps, and the places of their pixels."""

import torch
from torch import Tensor

from torchsal._ops.checks import check_maps, check_size
from torchsal._ops.resampling import resize


def shrink(maps: Tensor, name: str, like: Tensor, side: int) -> Tensor:
    """A caller's (B,1,H,W) map, boolean or floating-point, as a square in the dtype of the batch ``like``."""
    values = maps.to(like.dtype) if maps.dtype == torch.bool else maps
    check_maps(values, name, 1)
    check_size(values, name, "(B,1,H,W)", -4, like.size(0))
    return resize(values.to(like.dtype), side, side)


def stretch(scores: Tensor, valid: Tensor | None = None) -> Tensor:
    """Scale (...,N) linearly to [0,1]. Scores that are not valid, or mere rounding noise, become 0."""
    if valid is None:
        valid = torch.ones_like(scores, dtype=torch.bool)
    low = scores.masked_fill(~valid, 1e30).amin(-1, keepdim=True)
    high = scores.masked_fill(~valid, -1e30).amax(-1, keepdim=True)
    noise = 1e-4 * torch.maximum(low.abs(), high.abs()).detach() + 1e-6
    spread = high - low
    return (scores - low) * (valid & (spread > noise)) / torch.maximum(spread, noise)


def stretch_maps(maps: Tensor) -> Tensor:
    """``stretch`` for each plane of (...,H,W)."""
    return stretch(maps.flatten(-2)).view_as(maps)


def contrast_gate(images: Tensor, closed: float = 1.01, opened: float = 3.0) -> Tensor:
    """(B,1,1,1): 0 for an image that is flat to within ``closed`` 8-bit levels, rising to 1 at ``opened``."""
    spread = (images.amax([-2, -1], keepdim=True) - images.amin([-2, -1], keepdim=True)).amax(1, keepdim=True)
    return ((spread * 255 - closed) / (opened - closed)).clamp(0, 1)


def pixel_centres(maps: Tensor, dim: int) -> Tensor:
    """The place of each pixel's centre along one side, from -0.5 to 0.5."""
    side = maps.size(dim)
    return torch.arange(1 - side, side, 2, dtype=maps.dtype, device=maps.device) / (2 * side)


def pixel_positions(maps: Tensor) -> Tensor:
    """The y and x (B,2,H,W) of each pixel's centre."""
    lattice = torch.meshgrid(pixel_centres(maps, -2), pixel_centres(maps, -1), indexing="ij")
    return torch.stack(lattice).expand(maps.size(0), -1, -1, -1)
