"""Colour features of RGB images (B,3,H,W) in [0,1]."""

import torch
from kornia.color import rgb_to_lab
from torch import Tensor

from torchsal._ops.runtime import widest


def lab(images: Tensor) -> Tensor:
    """CIE Lab divided by 100, so that lightness runs from 0 to 1."""
    return (rgb_to_lab(widest(images)) / 100).to(images.dtype)  # autocast would round float32 to 2 Lab units


def smooth_hue(images: Tensor, margin: float) -> Tensor:
    """HSV's hue (B,1,H,W) from 0 to 1, faded to 0 within ``margin`` of the colours at which it jumps.

    Those are the greys, where hue is undefined, and the pure reds, where it wraps round; HSV gives both 0.
    The result is continuous, and its gradient is at most about ``2 / margin``.
    """
    red, green, blue = images.split(1, 1)
    # kornia's hue shares the gradient between two channels that tie for the highest, as in a pure yellow.
    reddest, greener = (red >= green) & (red >= blue), green >= blue
    highest = torch.where(reddest, red, torch.where(greener, green, blue))
    chroma = (highest - images.amin(1, keepdim=True)).clamp(min=1e-9)
    sixths = torch.where(greener, 2 + (blue - red) / chroma, 4 + (red - green) / chroma)
    hue = (torch.where(reddest, (green - blue) / chroma, sixths) / 6) % 1
    squared_gap = (green - blue).square() + (0.5 * (green + blue) - red).relu().square()
    nearness = (1 - squared_gap / max(margin, 1e-6) ** 2).relu()
    return hue * (1 - nearness.square())


def colour_descriptor(images: Tensor, lab_images: Tensor, hue_margin: float = 0.02) -> Tensor:
    """Li's 8-d colour vector (B,8,H,W): l, a, b and hue scaled to [0,1], then their square roots."""
    hue = smooth_hue(images, hue_margin)
    plain = torch.cat([lab_images[:, :1], (lab_images[:, 1:] * 100 + 128) / 255, hue], 1)
    return torch.cat([plain, plain.clamp(min=1e-3).sqrt()], 1)


def opponent_colours(images: Tensor) -> Tensor:
    """Brightness, red-green and yellow-blue (B,3,H,W), on about the scale of ``lab`` and far cheaper."""
    red, green, blue = images.unbind(1)
    return torch.stack(
        [0.3 * red + 0.6 * green + 0.1 * blue, 0.8 * (red - green), 0.4 * (red + green) - 0.8 * blue], 1
    )
