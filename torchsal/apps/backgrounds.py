"""What a cut-out can be laid on, besides a colour: another picture, or its own background out of focus."""

import math

from kornia.filters import gaussian_blur2d
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from torchsal._ops.resampling import enlarge
from torchsal.apps.matting import spread
from torchsal.apps.scaling import resize_picture

BLUR_SIDE = 320  # the long side of the copy that is blurred
BLUR = 0.015  # the blur's deviation, as a share of the long side


def blurred_background(image: Tensor, alpha: Tensor) -> Tensor:
    """Blur a photo with its object taken out first, so that the object's colours leave no halo.

    Args:
        image: an RGB photo (3,H,W) in [0,1].
        alpha: how much of each pixel the object covers, (1,H,W).
    """
    step = math.ceil(max(image.shape[1:]) / BLUR_SIDE)
    colours, cover = (avg_pool2d(maps[None], step, ceil_mode=True).float() for maps in (image, alpha))
    shown = (1 - max_pool2d(cover, 3, 1, 1)).pow(4) + 1e-9
    deviation = BLUR * max(cover.shape[2:])
    blurred = gaussian_blur2d(
        spread(colours * shown, shown), 2 * math.ceil(3 * deviation) + 1, (deviation, deviation), "replicate"
    )
    return enlarge(blurred, *image.shape[1:])[0].clamp_(0, 1).to(image.dtype)


def covering(picture: Tensor, height: int, width: int) -> Tensor:
    """The middle of a picture (C,h,w), scaled to fill that size without being stretched."""
    scale = min(picture.size(1) / height, picture.size(2) / width)
    for dim, side in ((1, height), (2, width)):
        length = max(round(side * scale), 1)
        picture = picture.narrow(dim, (picture.size(dim) - length) // 2, length)
    return resize_picture(picture, height, width)
