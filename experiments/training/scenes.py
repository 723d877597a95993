"""Scenes that DUTS lacks, composed at random: empty ones, products and logos on plain grounds, small objects.

A scene is a photo stacked with its mask, (4,H,W) in [0,1].
"""

import random
import string
from pathlib import Path

import matplotlib
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.nn import functional as F

from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import resize

FONTS = sorted((Path(matplotlib.get_data_path()) / "fonts" / "ttf").glob("DejaVuS*[!y].ttf"))


def plain_ground(side: int) -> Tensor:
    """A blank scan, a gradient or a vignetted wall, with some grain."""
    colour = torch.rand(3, 1, 1).lerp(torch.rand(()), random.random())
    colour = random.choice([colour, colour, torch.full((3, 1, 1), random.uniform(0.9, 1))])
    places = pixel_positions(torch.empty(1, 1, side, side))[0]
    slope = (places * torch.randn(2, 1, 1)).sum(0) * (0.2 * torch.randn(()) + 0.1 * torch.randn(3, 1, 1))
    vignette = (places - 0.1 * torch.randn(2, 1, 1)).square().sum(0) * random.uniform(0, 1.5)
    cells = random.choice([3, 6, 12])
    mottle = resize(torch.randn(1, 1, cells, cells), side, side)[0] * random.uniform(0, 0.02)
    grain = torch.randn(random.choice([1, 3]), side, side) * random.uniform(0, 0.17) ** 2
    ground = colour * (1 - _sometimes(vignette)) + _sometimes(slope) + _sometimes(mottle) + _sometimes(grain)
    return _without_object(ground.clamp(0, 1))


def texture(photo: Tensor, side: int, least: float = 0.3) -> Tensor:
    """A random part of a photo (3,H,W) in which nothing stands out, with at least that share of each side."""
    part = _window(photo, random.uniform(least, 1), random.uniform(least, 1)).rot90(
        random.randrange(4), (1, 2)
    )
    part = (_resized(part, side, side)[torch.randperm(3)] - float(random.random() < 0.3)).abs()
    light = 1 + _sometimes(_resized(0.25 * torch.randn(1, 3, 3), side, side))
    return _without_object((part * light).clamp(0, 1))


def blotches(side: int) -> Tensor:
    """Stains of a few colours all over a plain ground, so that none of them stands out."""
    ground = plain_ground(side)[:3]
    for _ in range(random.randint(1, 4)):
        cells = random.randint(6, 20)
        noise = sum(_resized(torch.randn(1, cells * k, cells * k), side, side) / k for k in (1, 2, 4))
        stain = ((noise - random.uniform(0, 1)) * random.choice([1, 3, 10])).clamp(0, 1)
        ground = ground.lerp(torch.rand(3, 1, 1), stain)
    return _without_object(ground)


def background(scene: Tensor) -> Tensor | None:
    """A large part of a scene that holds none of its object, if one is found."""
    for _ in range(30):
        part = _window(scene, random.uniform(0.4, 0.8), random.uniform(0.4, 0.8))
        if not part[3].any():
            return _resized(part, *scene.shape[1:])
    return None


def pasted(scene: Tensor, ground: Tensor, smallest: float, largest: float) -> Tensor:
    """The object of ``scene`` on ``ground``, with a long side between two shares of the ground's."""
    cut = around_object(scene, 0)
    scale = random.uniform(smallest, largest) * ground.size(1) / max(cut.shape[1:])
    cut = _resized(cut, *(max(round(side * scale), 1) for side in cut.shape[1:]))
    return _laid_on(ground, torch.cat([cut[:3], torch.ones_like(cut[3:])]), cut[3:])


def distant(scene: Tensor, ground: Tensor) -> Tensor:
    """``scene`` made small or thin. It fades into ``ground``, so no cut gives its object's outline away."""
    shares = [random.uniform(0.4, 1), 0.1 * 5 ** random.random()][:: random.choice([1, 1, -1])]
    small = _resized(around_object(scene, 0.3), *(round(ground.size(1) * share) for share in shares))
    inward = 0.5 - pixel_positions(small[None])[0].abs()
    near_object = F.avg_pool2d(F.max_pool2d(small[3:], 5, 1, 2), 5, 1, 2)
    return _laid_on(ground, small, torch.maximum((4 * inward).clamp(max=1).prod(0), near_object))


def slender(scene: Tensor, ground: Tensor) -> Tensor:
    """The object of ``scene``, squeezed into a post. Without these, a tower against the sky seems empty."""
    side = ground.size(1)
    post = _resized(around_object(scene, 0), side, round(side * 0.04 * 5 ** random.random()))
    post[:3].lerp_(post[:3].mean((1, 2), keepdim=True), random.uniform(0, 0.7))
    result = pasted(post, ground, 0.35, 0.9)
    if random.random() < 0.5:  # it stands on the picture's edge
        foot = result[3].amax(1).nonzero().max().item()
        result = _resized(result[:, : round(0.95 * foot)], side, side)
    return result


def logo(ground: Tensor) -> Tensor:
    """A word, some shapes or both, in flat colours that stand out from ``ground``."""
    canvas = Image.new("L", (900, 900))
    draw, kind = ImageDraw.Draw(canvas), random.choice(["word", "word", "shapes", "both"])
    if kind != "word":
        for _ in range(random.randint(1, 2)):
            x, y, radius = random.randint(350, 550), random.randint(250, 350), random.randint(60, 170)
            if random.random() < 0.5:
                draw.regular_polygon((x, y, radius), random.randint(3, 6), random.choice([0, 20]), 255)
            else:
                draw.circle((x, y), radius, random.choice([255, None]), 255, random.randint(15, 50))
    if kind != "shapes":
        letters = random.choice([string.ascii_uppercase, string.ascii_letters])
        lines = [
            "".join(random.choices(letters, k=random.randint(2, 7))) for _ in range(random.randint(1, 2))
        ]
        font = ImageFont.truetype(random.choice(FONTS), 130)
        draw.multiline_text((450, 540), "\n".join(lines), 255, font, "ma", stroke_width=random.choice([0, 3]))
    alpha = torch.from_numpy(np.array(canvas))[None] / 255
    alpha = _resized(alpha, random.randint(450, 900), 600)  # photos of any shape are squeezed into a square
    inks = torch.rand(8, 3, 1, 1) ** 2
    ink = inks[(inks - ground[:3].mean((1, 2), keepdim=True)).flatten(1).norm(dim=1).topk(3)[1][-1]]
    return pasted(torch.cat([ink.expand(3, *alpha.shape[1:]), alpha]), ground, 0.35, 0.95)


def around_object(scene: Tensor, margin: float) -> Tensor:
    """The object's box, with up to that share of its size added on each side."""
    for dim in (1, 2):
        first, last = scene[3].amax(2 - dim).nonzero().flatten()[[0, -1]].tolist()
        extra = round(margin * (last - first))
        start, stop = max(first - extra, 0), min(last + extra + 1, scene.size(dim))
        scene = scene.narrow(dim, start, stop - start)
    return scene


def _laid_on(ground: Tensor, part: Tensor, opacity: Tensor) -> Tensor:
    """A copy of ``ground`` with ``part`` at a random place, most often near the middle."""
    top, left = (round(random.betavariate(2, 2) * (ground.size(dim) - part.size(dim))) for dim in (1, 2))
    result = ground.clone()
    result[:, top : top + part.size(1), left : left + part.size(2)].lerp_(part, opacity)
    return result


def _window(maps: Tensor, *shares: float) -> Tensor:
    for dim, share in enumerate(shares, 1):
        length = round(maps.size(dim) * share)
        maps = maps.narrow(dim, random.randint(0, maps.size(dim) - length), length)
    return maps


def _resized(maps: Tensor, height: int, width: int) -> Tensor:
    return resize(maps[None], height, width)[0]


def _sometimes(change: Tensor) -> Tensor:
    return change * (random.random() < 0.5)


def _without_object(photo: Tensor) -> Tensor:
    return torch.cat([photo, torch.zeros_like(photo[:1])])
