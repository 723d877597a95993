"""Looking past a photo's plain margins, such as the bars of a letterbox or the white around a product."""

import torch
from torch import Tensor

from torchsal.functional.linalg import matmul
from torchsal.functional.maps import pixel_centres
from torchsal.functional.resampling import enlarge


def framed(photos: Tensor, side: int, crop: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """A square copy of the photos' ``content_window``, or of all of them, and then that window."""
    if crop:
        centre, extent = content_window(photos)
    else:
        centre, extent = photos.new_zeros(photos.size(0), 2), photos.new_ones(photos.size(0), 2)
    return resample_window(photos, centre, extent, side).clamp(0, 1), centre, extent


def content_window(images: Tensor) -> tuple[Tensor, Tensor]:
    """The centre and the extent (B,2), down and across, of what is not plain margin, as shares of each side.

    A little margin stays, and the window is not made much longer than it is wide.
    """
    sample = enlarge(images.detach(), 128, 128)
    places = pixel_centres(sample, -1)
    bounds = []
    for corner, sign in [(sample[..., :1, :1], 1.0), (sample[..., -1:, -1:], -1.0)]:
        differs = (sample - corner).abs_()
        busy = torch.stack([differs.amax(3), differs.amax(2)], 2).amax(1) > 3.5 / 255
        bounds.append(torch.where(busy, sign * places, 0.5).amin(-1) * sign)
    extent = ((bounds[1] - bounds[0]) * 1.16 + 0.02).clamp(0.15, 1.0)
    sides = torch.stack([images.new_ones([]) * images.size(2), images.new_ones([]) * images.size(3)])
    extent = torch.maximum(extent, (extent * sides).flip(1) / (1.5 * sides)).clamp(max=1)
    return ((bounds[0] + bounds[1]) / 2).clamp((extent - 1) / 2, (1 - extent) / 2), extent


def resample_window(maps: Tensor, centre: Tensor, extent: Tensor, side: int) -> Tensor:
    """That window of (B,C,H,W) as a square, averaging where it shrinks. Beyond the maps it fades to 0."""
    down, across = [_weights(maps, 2 + axis, centre[:, axis], extent[:, axis], side) for axis in range(2)]
    rows = [matmul(down, plane) for plane in maps.unbind(1)]
    return matmul(torch.cat(rows, 1), across.mT).unflatten(1, [maps.size(1), side])


def back_in_frame(logits: Tensor, centre: Tensor, extent: Tensor) -> Tensor:
    """A window's logits as a square of the whole photo, in which the margins are surely background."""
    return resample_window(logits.to(centre.dtype) + 12, -centre / extent, 1 / extent, logits.size(-1)) - 12


def _weights(maps: Tensor, dim: int, centre: Tensor, extent: Tensor, side: int) -> Tensor:
    """A triangle filter (B,side,length) along one dimension."""
    extent = extent.view(-1, 1, 1)
    wanted = centre.view(-1, 1, 1) + extent * pixel_centres(maps.new_empty(side), 0).unsqueeze(-1)
    steepness = torch.minimum(side / extent, extent.new_full([], maps.size(dim)))
    weights = (pixel_centres(maps, dim) - wanted).abs_().mul_(-steepness).add_(1).relu_()
    return weights / weights.sum(-1, keepdim=True).clamp(min=0.25)
