"""Clicks and a box as maps that a convolution can read."""

import torch
from torch import Tensor

from torchsal._ops.linalg import decay, squared_distances
from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import enlarge, resize, sample


def at_points(maps: Tensor, points: Tensor) -> Tensor:
    """The values (B,K,C) of (B,C,h,w) at ``points`` (B,K,2), which are x and y from 0 to 1."""
    return sample(maps, points.unsqueeze(1) * 2 - 1).squeeze(2).mT


def click_cues(embedding: Tensor, points: Tensor, labels: Tensor, spot: float, reach: float) -> Tensor:
    """(B,6,h,w): for kept and for dropped points, how near the nearest is, how alike, and how near and alike.

    Args:
        embedding: (B,C,h,w), in which a distance of 1 is unlike.
        labels: (B,K); +1 keeps, -1 drops and 0 only fills the batch.
        spot, reach: the radii of "near" alone and together with "alike", as shares of the side.
    """
    apart = squared_distances(points, _places(embedding).flatten(2).mT)
    unlike = squared_distances(at_points(embedding, points), embedding.flatten(2).mT)
    costs = torch.stack([apart / spot**2, unlike, unlike + apart / reach**2], 1)
    least = [(costs + 40.0 * (labels != label)[:, None, :, None]).amin(2) for label in [1, -1]]
    return decay(torch.cat(least, 1)).unflatten(2, embedding.shape[2:])


def box_cues(box: Tensor, like: Tensor) -> Tensor:
    """(B,3,h,w): the share of each pixel outside the box, its depth inside, and nearness to the box's sides.

    ``box`` (B,4) is left, top, right and bottom from 0 to 1. An empty one gives zeros.
    """
    low, high = box[:, :2, None, None], box[:, 2:, None, None]
    places = _places(like)
    inside = torch.minimum(places - low, high - places)
    covered = (inside * like.size(-1) + 0.5).clamp(0, 1).prod(1, keepdim=True)
    depth = (2 * inside / (high - low).clamp(min=1e-3)).clamp(0, 1)
    cues = [1 - covered, depth.prod(1, keepdim=True), covered * (1 - 5 * depth.amin(1, keepdim=True)).relu()]
    return torch.cat(cues, 1) * (high > low).all(1, keepdim=True)


def nearer_class(embedding: Tensor, belief: Tensor, cells: int) -> Tensor:
    """(B,1,h,w) from -1 to 1: whether each pixel is more like the object or the background around it."""
    weights = torch.cat([belief, 1 - belief], 1).square() + 1e-4
    sums = resize(
        torch.cat([embedding * weights[:, :1], embedding * weights[:, 1:], weights], 1), cells, cells
    )
    foreground, background = sums[:, :-2].chunk(2, 1)
    foreground, background = foreground / sums[:, -2:-1], background / sums[:, -1:]
    slopes = (foreground - background) / ((foreground - background).square().sum(1, keepdim=True) + 0.1)
    planes = torch.cat([2 * slopes, -(slopes * (foreground + background)).sum(1, keepdim=True)], 1)
    planes = enlarge(planes, embedding.size(2), embedding.size(3))
    return ((planes[:, :-1] * embedding).sum(1, keepdim=True) + planes[:, -1:]).tanh()


def _places(maps: Tensor) -> Tensor:
    return pixel_positions(maps).flip(1) + 0.5
