"""Input checks that the applications share."""

from numbers import Integral

import torch
from torch import Tensor

from torchsal._ops.checks import check_float, check_images
from torchsal.data.files.decoding import MAX_PIXELS


def check_saliency(saliency: Tensor) -> None:
    """Expect a finite float map, (1,H,W) or (B,1,H,W)."""
    if saliency.ndim not in (3, 4) or saliency.shape[-3] != 1 or not saliency.numel():
        raise ValueError(f"expected saliency of shape (1,H,W) or (B,1,H,W), got {tuple(saliency.shape)}")
    if not saliency.is_floating_point():
        raise TypeError(f"expected float saliency, got {saliency.dtype}")
    check_finite(saliency)


def check_finite(saliency: Tensor) -> None:
    """Expect a map without NaN or infinity."""
    if not (saliency.amin().isfinite() and saliency.amax().isfinite()):
        raise ValueError("expected finite saliency, got NaN or infinity")


def check_pair(image: Tensor, saliency: Tensor, alpha: bool = False) -> None:
    """Expect a float RGB image in [0,1], or a batch, with a map of the same size. ``alpha`` allows RGBA."""
    check_saliency(saliency)
    check_float(image, "an image", "(3,H,W) or (B,3,H,W)", 0)
    channels = 4 if alpha and image.shape[-3:-2] == (4,) else 3
    expected = (*saliency.shape[:-3], channels, *saliency.shape[-2:])
    if image.shape != expected:
        raise ValueError(f"expected an image of shape {expected}, as its map, got {tuple(image.shape)}")
    check_images((image if image.ndim == 4 else image[None])[:, :3])


def check_protect(protect: Tensor | None, saliency: Tensor) -> None:
    """Expect no mask, or a bool one of the map's shape."""
    if protect is not None and protect.shape != saliency.shape:
        raise ValueError(
            f"expected a protect mask of shape {tuple(saliency.shape)}, as the image's map, "
            f"got shape {tuple(protect.shape)}"
        )
    if protect is not None and protect.dtype != torch.bool:
        raise TypeError(f"expected a protect mask of dtype torch.bool, got {protect.dtype}")


def check_output_size(width: int, height: int) -> None:
    """Expect a size in whole pixels, within the pixel limit."""
    if not all(isinstance(side, Integral) and side > 0 for side in (width, height)):
        raise ValueError(f"expected a width and height in whole pixels, above 0, got {width}x{height}")
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is larger than the limit of {MAX_PIXELS // 10**6} megapixels")
