"""Random views of a batch of scenes: cropped, letterboxed and lit anew."""

import random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from torchsal._ops.resampling import enlarge


class Views(NamedTuple):
    images: Tensor
    masks: Tensor
    features: Tensor | None  # seen through the same crop, at a sixteenth of the side
    known: Tensor | None  # where they hold


def random_views(scenes: Tensor, side: int, features: Tensor | None = None) -> Views:
    """One view of each uint8 scene (B,4,H,W), and of its ``features`` if there are any."""
    count = len(scenes)
    boxed = _chance(count, 0.07).view(-1, 1)
    span = (0.62 + 0.5 * torch.rand(count, 1)).clamp(max=1) * (0.12 * torch.randn(count, 2)).exp()
    bars = 1.03 + 0.7 * torch.rand(count, 1) ** 2 * F.one_hot(torch.randint(2, (count,)), 2)
    span = torch.where(boxed, bars - 0.06 * torch.rand(count, 2), span.clamp(max=1))
    shift = (1 - span) * (2 * torch.rand(count, 2) - 1) * torch.where(boxed, 0.4, 1)
    turn = 0.15 * torch.randn(count) * _chance(count, 0.25).flatten() * ~boxed.flatten()
    span[:, 0] *= torch.randn(count).sign()
    rotation = torch.stack([turn.cos(), -turn.sin(), turn.sin(), turn.cos()], 1).view(-1, 2, 2)
    transform = torch.cat([rotation * span[:, None], shift[..., None]], 2)

    def view(maps: Tensor, side: int) -> tuple[Tensor, Tensor]:
        grid = F.affine_grid(transform, [count, 1, side, side], align_corners=False)
        outside = (torch.maximum(*grid.abs().unbind(-1)) > 1).unsqueeze(1) & boxed.view(-1, 1, 1, 1)
        return F.grid_sample(maps.float(), grid, padding_mode="reflection", align_corners=False), outside

    pixels, outside = view(scenes, side)
    bar = (3 * torch.rand(count, 1, 1, 1) - 1).clamp(0, 1)
    images = torch.where(outside, bar, _relit(pixels[:, :3] / 255))
    masks = pixels[:, 3:] / 255 * ~outside
    if features is None:
        return Views(images, masks, None, None)
    features, beyond = view(features, side // 16)
    return Views(images, masks, features, ~beyond)


def reflecting(images: Tensor, masks: Tensor, chance: float) -> Tensor:
    """Some of the objects get patches that look like their background, as gloss or glass would give them."""
    count, size, cells = len(images), images.shape[2:], random.randint(4, 8)
    mean = (images * (1 - masks)).sum((2, 3), keepdim=True) / ((1 - masks).sum((2, 3), keepdim=True) + 1)
    ground = images.lerp(mean, masks).roll([random.randrange(side) for side in size], (2, 3))
    ground = torch.where(_chance(count, 0.5), ground, mean.lerp(ground, 0.3))
    noise = enlarge(torch.randn(count, 1, cells, cells), *size)
    patches = (noise * random.choice([1.5, 3, 10]) - 0.3).clamp(0, 1) * masks
    return images.lerp(ground, patches * (0.4 + 0.5 * torch.rand(count, 1, 1, 1)) * _chance(count, chance))


def _relit(images: Tensor) -> Tensor:
    count = len(images)
    saturation = (0.25 * torch.randn(count, 1, 1)).exp() * ~_chance(count, 0.12)[..., 0]
    grey = torch.tensor([0.299, 0.587, 0.114]).expand(3, 3)
    mixing = grey + saturation * (torch.eye(3) - grey + 0.06 * torch.randn(count, 3, 3))
    images = (mixing @ images.flatten(2)).view_as(images).clamp_(1e-3, 1)
    images = images.log_().mul_((0.2 * torch.randn(count, 1, 1, 1)).exp()).exp_()
    contrast = 1 - 0.88 * torch.rand(count, 1, 1, 1).sqrt() * _chance(count, 0.15)
    return images.mul_(contrast).add_((1 - contrast) * torch.rand(count, 1, 1, 1))


def _chance(count: int, probability: float) -> Tensor:
    return torch.rand(count, 1, 1, 1) < probability
