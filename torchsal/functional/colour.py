"""Colour features of RGB images (B,3,H,W) in [0,1]."""

import math

import torch
from kornia.color import rgb_to_hsv, rgb_to_lab
from torch import Tensor


def lab(images: Tensor) -> Tensor:
    """CIE Lab divided by 100, so that lightness runs from 0 to 1."""
    return (rgb_to_lab(images.double()) / 100).to(images.dtype)  # autocast would round float32 to 2 Lab units


def colour_descriptor(images: Tensor, lab_images: Tensor) -> Tensor:
    """Li's 8-d colour vector (B,8,H,W): l, a, b and hue scaled to [0,1], then their square roots."""
    chroma = images.amax(1, keepdim=True) - images.amin(1, keepdim=True)
    steady = torch.where(chroma > 0.05, images, images.detach())  # hue's gradient is unbounded near grey
    hue = rgb_to_hsv(steady)[:, :1] / (2 * math.pi)
    plain = torch.cat([lab_images[:, :1], (lab_images[:, 1:] * 100 + 128) / 255, hue], 1)
    return torch.cat([plain, plain.clamp(min=1e-3).sqrt()], 1)


def opponent_colours(images: Tensor) -> Tensor:
    """Brightness, red-green and yellow-blue (B,3,H,W), on about the scale of ``lab`` and far cheaper."""
    red, green, blue = images.unbind(1)
    return torch.stack(
        [0.3 * red + 0.6 * green + 0.1 * blue, 0.8 * (red - green), 0.4 * (red + green) - 0.8 * blue], 1
    )
