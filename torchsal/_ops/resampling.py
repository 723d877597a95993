"""Resampling that exports, and trains on every device."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from torchsal._ops.linalg import at_least_float32, matmul
from torchsal._ops.runtime import is_fixed, is_onnx, is_transformed, lacks_resampling_gradient


def resize(maps: Tensor, height: int, width: int) -> Tensor:
    """Resample (B,C,H,W) bilinearly, averaging where it shrinks."""
    if lacks_resampling_gradient(maps) or _too_steep(maps, height, width):
        values = at_least_float32(maps)
        whole = values.new_ones(values.size(0), 2)
        return resample_window(values, 0 * whole, whole, height, width).to(maps.dtype)
    return torch.ops.aten._upsample_bilinear2d_aa(maps, [height, width], False)


def at_most(maps: Tensor, side: int) -> Tensor:
    """(B,C,H,W), shrunk along each side that is longer than ``side``."""
    height, width = min(maps.size(2), side), min(maps.size(3), side)
    return maps if has_size(maps, height, width) else resize(maps, height, width)


def enlarge(maps: Tensor, height: int, width: int, align_corners: bool = False) -> Tensor:
    """Resample (B,C,H,W) bilinearly without the cost of averaging."""
    if torch.jit.is_scripting():  # ``torch.jit.load``, last in 2.15, lacks an operator of ``interpolate``
        return torch.ops.aten.upsample_bilinear2d(maps, [height, width], align_corners)
    else:
        return interpolate(maps, [height, width], mode="bilinear", align_corners=align_corners)


def resample_window(
    maps: Tensor, centre: Tensor, extent: Tensor, height: int, width: int, bands: int = 14
) -> Tensor:
    """``resize`` for a window of each map, whose centre and extent (B,2) are shares of its height and width.

    Beyond the maps it fades to 0. Each of the ``bands`` reads only the pixels near it, so an extent above 1
    needs a single band.
    """
    if is_fixed([maps.size(2), maps.size(3)]) and maps.size(3) > 8 * maps.size(2):  # the long side goes first
        narrow = _resample_rows(maps.mT, centre[:, 1], extent[:, 1], width, bands).mT
        return _resample_rows(narrow, centre[:, 0], extent[:, 0], height, bands)
    low = _resample_rows(maps, centre[:, 0], extent[:, 0], height, bands)
    return _resample_rows(low.mT, centre[:, 1], extent[:, 1], width, bands).mT.contiguous()


def resize_nearest(maps: Tensor, height: int, width: int) -> Tensor:
    """Give each new pixel of (B,C,H,W) the value of the old one under its centre."""
    if has_size(maps, height, width):
        return maps
    if is_onnx() or is_transformed(maps):  # ONNX would break ties in another way, and vmap would loop
        columns = _nearest(maps, 3, width).expand(maps.size(0), maps.size(1), maps.size(2), width)
        return maps.gather(3, columns).index_select(2, _nearest(maps, 2, height))
    return torch.ops.aten._upsample_nearest_exact2d(maps, [height, width])


def has_size(maps: Tensor, height: int, width: int) -> bool:
    """Whether resampling can be skipped; never so in an export of free size."""
    return is_fixed([maps.size(2), maps.size(3), height, width]) and list(maps.shape[2:]) == [height, width]


def pixel_shuffle(maps: Tensor, factor: int) -> Tensor:
    """PyTorch's own, which gives an empty batch the wrong shape."""
    if is_fixed([maps.size(0)]) and maps.size(0) == 0:
        return maps.reshape(
            0, maps.size(1) // (factor * factor), maps.size(2) * factor, maps.size(3) * factor
        )
    return torch.pixel_shuffle(maps, factor)


def sample(maps: Tensor, at: Tensor) -> Tensor:
    """Read (B,C,H,W) bilinearly at the places (B,h,w,2), as x and y from -1 to 1; the border repeats."""
    if not (lacks_resampling_gradient(maps) or lacks_resampling_gradient(at)):
        return grid_sample(maps, at, padding_mode="border", align_corners=False)
    left, right, across = _neighbours(at[..., 0], maps.size(3))
    top, bottom, down = _neighbours(at[..., 1], maps.size(2))
    top, bottom = top * maps.size(3), bottom * maps.size(3)
    corners = torch.stack([top + left, top + right, bottom + left, bottom + right], 1)
    values = maps.flatten(2).gather(2, corners.flatten(1).unsqueeze(1).expand(-1, maps.size(1), -1))
    values = values.unflatten(2, [2, 2, at.size(1), at.size(2)])
    rows = values[:, :, :, 0] + (values[:, :, :, 1] - values[:, :, :, 0]) * across[:, None, None]
    return rows[:, :, 0] + (rows[:, :, 1] - rows[:, :, 0]) * down.unsqueeze(1)


def _nearest(maps: Tensor, dim: int, new: int) -> Tensor:
    centres = torch.arange(new, dtype=torch.float32, device=maps.device) + 0.5
    return (centres * (centres.new_full([], maps.size(dim)) / new)).long()


def _too_steep(maps: Tensor, height: int, width: int) -> bool:
    """Whether CUDA's kernel would overrun its 48 KB of shared memory, which holds 32 filters each way."""
    if not is_fixed([maps.size(2), maps.size(3), height, width]):
        return False
    taps = 32 * (2 * maps.size(3) // width + 3) + 33 * (2 * maps.size(2) // height + 3)
    return taps * maps.element_size() > 48 * 1024


def _resample_rows(maps: Tensor, centre: Tensor, extent: Tensor, side: int, bands: int) -> Tensor:
    """A triangle filter from (B,C,H,W) to (B,C,side,W)."""
    batch, height = maps.size(0), maps.size(2)
    if bands > 1 and is_fixed([height]) and height > 32768:  # the weights would outgrow a long, thin photo
        bands = side
    per_band = (side + bands - 1) // bands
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
        matmul(
            weights, plane.flatten(0, 1).index_select(0, read).unflatten(0, [batch * bands, weights.size(-1)])
        )
        for plane in maps.unbind(1)
    ]
    return torch.stack([plane.view(batch, bands * per_band, maps.size(3))[:, :side] for plane in planes], 1)


def _neighbours(places: Tensor, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """The pixels before and after each place along one side, and the share of the second."""
    pixels = (((places + 1) * side - 1) / 2).clamp(0, side - 1)
    before = pixels.detach().nan_to_num().long()
    return before, (before + 1).clamp(max=side - 1), pixels - before
