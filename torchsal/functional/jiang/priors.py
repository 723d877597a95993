"""Jiang's high-level priors (section 3.3.2), before they are normalised."""

import torch
from torch import Tensor

from torchsal._ops.linalg import decay
from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import sample


def centre_prior(images: Tensor, spread: Tensor) -> Tensor:
    r"""Favour the image's centre (Jiang section 3.3.2), giving (B,1,H,W).

    With $d$ a pixel's distance from the centre, as a share of each side, it is

    $$\exp\left(-\frac{d^2}{\text{spread} \cdot \operatorname{mean}(d^2)}\right)$$

    Args:
        images: a batch (B,C,H,W), whose values are not read.
        spread: a scalar above 0; a larger one gives a wider peak.
    """
    squared = (
        pixel_positions(images.new_empty(1, 0, images.size(2), images.size(3))).square().sum(1, keepdim=True)
    )
    return decay(squared / (spread * squared.mean()).clamp(min=1e-12)).expand(images.size(0), -1, -1, -1)


def colour_prior(images: Tensor, histograms: Tensor, sigma: Tensor) -> Tensor:
    r"""Favour the colours that objects have more often than backgrounds, giving (B,1,H,W).

    It is $\exp((H_s - H_b) / \sigma)$ at each pixel's chromaticity, scaled to a maximum of 1 in each image.

    Args:
        images: RGB in [0,1], (B,3,H,W).
        histograms: the histograms (2,bins,bins) of objects and then of backgrounds, with r down and g across.
            They are read bilinearly.
        sigma: a scalar above 0; a smaller one gives a sharper prior.
    """
    table = (histograms[:1] - histograms[1:]).to(images.dtype).expand(images.size(0), 1, -1, -1)
    at = chromaticity(images).flip(1).permute(0, 2, 3, 1) * 2 - 1
    evidence = sample(table, at)
    return decay((evidence.amax([-2, -1], keepdim=True) - evidence) / sigma)


def chromaticity(images: Tensor) -> Tensor:
    """``r = R / (R + G + B)`` and g (B,2,H,W). One 8-bit level is added to each channel, so black is grey."""
    lifted = images + 1 / 255
    return lifted[:, :2] / torch.sum(lifted, 1, keepdim=True)
