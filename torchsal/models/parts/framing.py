"""The part of a photo that a network looks at: all but its plain margins, or what is around an object."""

import torch
from torch import Tensor

from torchsal._ops.maps import pixel_centres
from torchsal._ops.resampling import enlarge, resample_window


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


def object_window(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The same for the surroundings of the objects in (B,1,h,h), or for all of it if there are none.

    It comes from moments and not from a box, so that it never jumps.
    """
    belief = logits.detach().sigmoid().square()
    profiles = torch.cat([belief.amax(3), belief.amax(2)], 1) + 1e-3
    shares, places = profiles / profiles.sum(-1, keepdim=True), pixel_centres(logits, -1)
    centre = (shares * places).sum(-1)
    length = (12 * (shares * (places - centre.unsqueeze(-1)).square()).sum(-1)).sqrt()
    extent = (1.5 * length + 0.1).clamp(0.3, 1.0)
    return centre.clamp((extent - 1) / 2, (1 - extent) / 2), extent


def back_in_frame(logits: Tensor, centre: Tensor, extent: Tensor) -> Tensor:
    """A window's logits as a square of the whole photo, in which the margins are surely background."""
    lifted, side = logits.to(centre.dtype) + 12, logits.size(-1)
    return resample_window(lifted, -centre / extent, 1 / extent, side, side, bands=1) - 12
