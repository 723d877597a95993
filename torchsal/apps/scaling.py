"""The core's resizing and stretching, for single pictures of any float dtype."""

from torch import Tensor

from torchsal._ops.linalg import at_least_float32
from torchsal._ops.maps import stretch_maps
from torchsal._ops.resampling import resize


def stretch_saliency(saliency: Tensor) -> Tensor:
    """Each (...,1,H,W) map scaled to span [0,1], without its gradient. A constant map becomes 0."""
    return stretch_maps(at_least_float32(saliency.detach()))


def resize_picture(image: Tensor, height: int, width: int) -> Tensor:
    """(C,H,W) at another size, antialiased."""
    if image.shape[-2:] == (height, width):
        return image
    return resize(at_least_float32(image[None]), height, width)[0].to(image.dtype)
