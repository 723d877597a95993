"""Input checks that the applications share."""

from numbers import Integral

from torch import Tensor

from torchsal.data.decoding import MAX_PIXELS
from torchsal.functional.checks import check_images


def check_saliency(saliency: Tensor) -> None:
    """Expect a finite float map, (1,H,W) or (B,1,H,W)."""
    if saliency.ndim not in (3, 4) or saliency.shape[-3] != 1 or not saliency.numel():
        raise ValueError(f"expected saliency of shape (1,H,W) or (B,1,H,W), got {tuple(saliency.shape)}")
    if not saliency.is_floating_point():
        raise TypeError(f"expected float saliency, got {saliency.dtype}")
    if not (saliency.amin().isfinite() and saliency.amax().isfinite()):
        raise ValueError("expected finite saliency, got NaN or infinity")


def check_pair(image: Tensor, saliency: Tensor) -> None:
    """Expect a float RGB image in [0,1], or a batch of them, with a map of the same size."""
    check_saliency(saliency)
    expected = (*saliency.shape[:-3], 3, *saliency.shape[-2:])
    if image.shape != expected:
        raise ValueError(f"expected an image of shape {expected}, as its map, got {tuple(image.shape)}")
    check_images(image if image.ndim == 4 else image[None])


def check_output_size(width: int, height: int) -> None:
    """Expect a size in whole pixels, within the pixel limit."""
    if not all(isinstance(side, Integral) and side > 0 for side in (width, height)):
        raise ValueError(f"expected a width and height in whole pixels, above 0, got {width}x{height}")
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is larger than the limit of {MAX_PIXELS // 10**6} megapixels")
