"""Jiang's high-level priors (section 3.3.2), before they are normalised."""

import torch
from torch import Tensor

from torchsal.functional.linalg import decay
from torchsal.functional.maps import pixel_positions
from torchsal.functional.resampling import sample


def centre_prior(images: Tensor, spread: Tensor) -> Tensor:
    """``exp(-d^2 / (spread mean(d^2)))`` (B,1,H,W), with d the distance to the centre, in sides."""
    squared = pixel_positions(images[:1]).square().sum(1, keepdim=True)
    return decay(squared / (spread * squared.mean()).clamp(min=1e-12)).expand(images.size(0), -1, -1, -1)


def colour_prior(images: Tensor, histograms: Tensor, sigma: Tensor) -> Tensor:
    """``exp((H_s - H_b) / sigma)`` (B,1,H,W) at each pixel's chromaticity, up to a factor for each image.

    ``histograms`` is (2,bins,bins): objects then background, r down and g across. They are read bilinearly.
    """
    table = (histograms[:1] - histograms[1:]).to(images.dtype).expand(images.size(0), 1, -1, -1)
    at = chromaticity(images).flip(1).permute(0, 2, 3, 1) * 2 - 1
    evidence = sample(table, at)
    return decay((evidence.amax([-2, -1], keepdim=True) - evidence) / sigma)


def chromaticity(images: Tensor) -> Tensor:
    """``r = R / (R + G + B)`` and g (B,2,H,W). One 8-bit level is added to each channel, so black is grey."""
    lifted = images + 1 / 255
    return lifted[:, :2] / torch.sum(lifted, 1, keepdim=True)
