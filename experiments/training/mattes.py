"""Composites with exact mattes of hair, blur and thin objects, for which DUTS's masks are too rough."""

import random

import numpy as np
import torch
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from torch import Tensor
from torch.nn import functional as F

from torchsal._ops.resampling import resize

SIDE = 256


def blur(maps: Tensor, sigma: float) -> Tensor:
    return torch.from_numpy(gaussian_filter(maps.numpy(), sigma, truncate=2.5, axes=(1, 2)))


def smooth_noise(count: int, cells: int, side: int = SIDE) -> Tensor:
    """(count,side,side), of about unit variance."""
    return F.interpolate(torch.randn(1, count, cells, cells), side, mode="bicubic")[0]


def crisp(mask: Tensor) -> Tensor:
    """A part (1,h,w) of a mask at SIDE, with an outline that is smooth and about one pixel wide."""
    soft = F.interpolate(blur(mask, 1.2)[None], SIDE, mode="bicubic")[0]
    return ((soft - 0.5) * 2.4 * SIDE / mask.size(-1) + 0.5).clamp(0, 1)


def with_hair(alpha: Tensor) -> Tensor:
    """Strands that leave the outline outwards, bent by a common wind."""
    down, across = torch.gradient(blur(alpha, 3)[0])
    roots = ((alpha[0] - 0.5).abs() < 0.45).nonzero()
    if not len(roots):
        return alpha
    y, x = roots[torch.randint(len(roots), (int(min(len(roots), 1000) * random.uniform(0.1, 1.2)) + 1,))].T
    wind, growth = smooth_noise(2, random.choice([4, 10, 24]))[:, y, x]
    angle = (
        torch.atan2(-down[y, x], -across[y, x]) + 0.6 * wind + random.uniform(0.1, 0.6) * torch.randn(len(x))
    )
    angle = angle[:, None] + random.uniform(0.05, 0.4) * torch.randn(len(x), 6).cumsum(1)
    stride = random.uniform(0.9, 2.2) ** 2 * (0.5 * growth + 0.4 * torch.randn(len(x))).exp()
    steps = torch.stack([angle.cos(), angle.sin()], -1) * stride.view(-1, 1, 1)
    strands = 2 * (torch.stack([x, y], -1)[:, None] + steps.cumsum(1) - 1.5 * steps[:, :1])
    widest = random.choice([1, 2, 2, 4])
    for layer in strands.chunk(3):
        canvas = Image.new("L", (2 * SIDE, 2 * SIDE))
        draw = ImageDraw.Draw(canvas)
        for strand in layer.flatten(1).tolist():
            draw.line(strand, random.randint(110, 255), random.randint(1, widest))
        alpha = 1 - (1 - alpha) * (1 - _as_alpha(canvas))
    return alpha


def partly_blurred(alpha: Tensor) -> Tensor:
    return alpha.lerp(blur(alpha, random.uniform(1, 4)), (smooth_noise(1, 3) + 0.5).clamp(0, 1))


def thin_things() -> Tensor:
    """Poles, wires, boxes and small discs."""
    side = 2 * SIDE
    canvas = Image.new("L", (side, side))
    draw = ImageDraw.Draw(canvas)
    for _ in range(random.randint(1, 3)):
        x, y, width = (
            random.randrange(20, side - 20, 2),
            random.randrange(20, side - 20, 2),
            random.randint(2, 14),
        )
        kind, length = random.choice(["pole", "wire", "wire", "disc", "box"]), random.randint(40, SIDE)
        if kind == "pole":
            draw.rectangle((x, y - 2 * length, x + 2 * width - 1, y + 2 * length - 1), 255)
        elif kind == "wire":
            slope, sag = random.gauss(0, 0.6), random.gauss(0, 0.001)
            points = [(x + t, y + slope * t + sag * t * t) for t in range(-2 * length, 2 * length, 16)]
            draw.line(points, 255, 2 * width, "curve")
        elif kind == "disc":
            draw.circle((x, y), random.randint(8, 60), 255)
        else:
            draw.rectangle((x, y, x + 2 * random.randint(8, 70) - 1, y + 2 * random.randint(8, 70) - 1), 255)
    return _as_alpha(canvas)


def surface(photo: Tensor, plain: float) -> Tensor:
    """A part of a photo or, by the chance ``plain``, a flat colour with a trace of it."""
    side = int(min(photo.shape[1:]) * random.uniform(0.15, 0.9))
    top, left = (random.randint(0, length - side) for length in photo.shape[1:])
    part = resize(photo[None, :, top : top + side, left : left + side], SIDE, SIDE)[0]
    if random.random() < plain:
        colour = torch.rand(3, 1, 1).lerp(torch.rand(()), random.random())
        return colour + (part - part.mean()) * random.choice([0, 0.1, 0.3])
    return part


def local_colour(image: Tensor, weights: Tensor) -> Tensor:
    """The mean colour of the weighted pixels around each place."""
    sums = resize((torch.cat([image, torch.ones_like(weights)]) * (weights + 0.001))[None], 6, 6)
    return resize(sums[:, :3] / sums[:, 3:], SIDE, SIDE)[0]


def with_rim(foreground: Tensor, background: Tensor, alpha: Tensor) -> Tensor:
    """Where a glossy surface turns away, it mirrors the background, so its outline is sharp but faint."""
    rim = ((1 - blur(alpha, random.uniform(2, 8))) * random.uniform(2, 8)).clamp(0, 1)
    strength = (smooth_noise(1, 4) + 0.7).clamp(0, random.uniform(0.6, 1))
    mirrored = local_colour(background, torch.ones_like(alpha)) * random.uniform(0.75, 1.2)
    return foreground.lerp(mirrored, rim * strength)


def with_shadow(background: Tensor, alpha: Tensor) -> Tensor:
    shadow = blur(alpha, random.uniform(2, 8)).roll([random.randint(-14, 14) for _ in range(2)], (1, 2))
    return background * (1 - random.uniform(0.4, 0.95) * shadow)


def composite(alpha: Tensor, foreground: Tensor, background: Tensor) -> Tensor:
    """Often at low contrast, or partly in a shadow that hides the outline."""
    if random.random() < 0.15:
        local = [resize(resize(each[None], 6, 6), SIDE, SIDE)[0] for each in (foreground, background)]
        foreground = foreground + (local[1] - local[0]) * random.uniform(0.6, 1)
    if random.random() < 0.08:
        foreground = foreground.lerp(background, random.uniform(0.6, 0.97))
    image = background.lerp(foreground, alpha)
    if random.random() < 0.25:
        image = image * (smooth_noise(1, 4) + 0.8).clamp(0.08, 1)
    if random.random() < 0.5:
        image = blur(image, random.uniform(0.4, 0.9))
    return (image + torch.randn(random.choice([1, 3]), SIDE, SIDE) * random.uniform(0, 0.18) ** 2).clamp(0, 1)


def _as_alpha(canvas: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(canvas.reduce(2)))[None] / 255
