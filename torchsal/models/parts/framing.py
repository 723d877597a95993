"""Looking past a photo's plain margins, such as the bars of a letterbox or the white around a product."""

import torch
from torch import Tensor

from torchsal._ops.linalg import matmul
from torchsal._ops.maps import pixel_centres
from torchsal._ops.resampling import enlarge


def framed(photos: Tensor, side: int, crop: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """A square copy of the photos' ``content_window``, or of all of them, and then that window."""
    if crop:
        centre, extent = content_window(photos)
    else:
        centre, extent = photos.new_zeros(photos.size(0), 2), photos.new_ones(photos.size(0), 2)
    return resample_window(photos, centre, extent, side, bands=14).clamp(0, 1), centre, extent


def content_window(images: Tensor) -> tuple[Tensor, Tensor]:
    """The centre and the extent (B,2), down and across, of what is not plain margin, as shares of each side.

    A little margin stays, and the window is not made much longer than it is wide.
    """
    # Plane by plane, as PyTorch would first copy a whole photo of three channels into another layout.
    sample = torch.cat([enlarge(plane, 128, 128) for plane in images.detach().split(1, 1)], 1)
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


def resample_window(maps: Tensor, centre: Tensor, extent: Tensor, side: int, bands: int = 1) -> Tensor:
    """That window of (B,C,H,W) as a square, averaging where it shrinks. Beyond the maps it fades to 0.

    With ``bands``, each part of the square reads only the pixels near it. The extent must then be at most 1.
    """
    for axis in range(2):
        maps = _resample_rows(maps, centre[:, axis], extent[:, axis], side, bands).mT
    return maps.contiguous()


def back_in_frame(logits: Tensor, centre: Tensor, extent: Tensor) -> Tensor:
    """A window's logits as a square of the whole photo, in which the margins are surely background."""
    return resample_window(logits.to(centre.dtype) + 12, -centre / extent, 1 / extent, logits.size(-1)) - 12


def _resample_rows(maps: Tensor, centre: Tensor, extent: Tensor, side: int, bands: int) -> Tensor:
    """A triangle filter from (B,C,H,W) to (B,C,side,W)."""
    batch, height, per_band = maps.size(0), maps.size(2), (side + bands - 1) // bands
    length = maps.new_full([], height)
    step = (extent * length / side).view(-1, 1, 1, 1)  # in old rows, as are the places below
    steps = torch.arange(bands * per_band, device=maps.device).view(bands, per_band, 1) - (side - 1) / 2
    wanted = (centre.view(-1, 1, 1, 1) + 0.5) * length - 0.5 + step * steps
    reach = step.clamp(min=1)
    first = (wanted[:, :, :1] - reach).clamp(min=0).long()
    rows = first + torch.arange(height * (per_band + 1) // side + 4, device=maps.device)
    weights = (1 - (rows - wanted).abs() / reach).relu() * (rows < length)
    weights = (weights / weights.sum(-1, keepdim=True).clamp(min=0.25)).flatten(0, 1)
    samples = torch.arange(batch, device=maps.device).view(-1, 1, 1, 1)
    read = (torch.minimum(rows, length.long() - 1) + height * samples).flatten()
    planes = [
        matmul(weights, plane.flatten(0, 1).index_select(0, read).unflatten(0, [batch * bands, -1]))
        for plane in maps.unbind(1)
    ]
    return torch.stack([plane.view(batch, bands * per_band, -1)[:, :side] for plane in planes], 1)
