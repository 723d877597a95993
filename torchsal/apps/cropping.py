"""Cropping to the most salient window."""

import math

import torch
from torch import Tensor

from torchsal.apps.checks import check_output_size, check_pair, check_saliency
from torchsal.apps.scaling import resize_picture, stretch_saliency

NEARLY_BEST = 0.99  # windows that hold this share of the best one's saliency count as tied


def crop(
    image: Tensor,
    saliency: Tensor,
    *,
    width: int | None = None,
    height: int | None = None,
    aspect: float | None = None,
    scale: bool = False,
) -> Tensor:
    """The best window of a (3,H,W) or (B,3,H,W) image.

    Args:
        saliency: (1,H,W) or (B,1,H,W).
        width, height: the result's exact size.
        aspect: in place of a size, width over height; the window is the largest of that shape.
        scale: with a size, take the largest window of its shape and scale that to the size: a thumbnail.
    """
    check_pair(image, saliency)
    if image.ndim == 4:
        pairs = zip(image, saliency, strict=True)
        return torch.stack(
            [crop(*pair, width=width, height=height, aspect=aspect, scale=scale) for pair in pairs]
        )
    if aspect is not None and width is None and height is None:
        rows, columns = height, width = _largest_window(image, aspect)
    elif aspect is None and width is not None and height is not None:
        check_output_size(width, height)
        rows, columns = _largest_window(image, width / height) if scale else (height, width)
    else:
        raise ValueError(f"expected width and height, or aspect alone, got {width=}, {height=}, {aspect=}")
    top, left = best_window(saliency, width=columns, height=rows)
    return resize_picture(image[:, top : top + rows, left : left + columns], height, width)


def best_window(saliency: Tensor, *, width: int, height: int) -> tuple[int, int]:
    """(top, left) of the window that holds the most of a (1,H,W) map.

    Among near ties it is the one best centred on the saliency, which keeps an object off the edges.
    """
    check_saliency(saliency)
    check_output_size(width, height)
    rows, columns = saliency.shape[-2:]
    if height > rows or width > columns:
        raise ValueError(
            f"a {width}x{height} window does not fit in a {columns}x{rows} image; "
            "ask for a smaller one, or for scaling"
        )
    mass = stretch_saliency(saliency).view(rows, columns)
    if not mass.any():
        return (rows - height) // 2, (columns - width) // 2
    held = _running_sums(_running_sums(mass, height, dim=0), width, dim=1)
    best_top, best_left = divmod(int(held.argmax()), held.shape[1])
    inside = mass[best_top : best_top + height, best_left : best_left + width]
    down = _offsets(held.shape[0], best_top, inside.sum(1))
    across = _offsets(held.shape[1], best_left, inside.sum(0))
    distance = (down[:, None] ** 2 + across**2).masked_fill_(held < NEARLY_BEST * held.max(), torch.inf)
    return divmod(int(distance.argmin()), held.shape[1])


def _largest_window(image: Tensor, aspect: float) -> tuple[int, int]:
    if not 0 < aspect < math.inf:
        raise ValueError(f"expected an aspect ratio above 0, got {aspect}")
    rows, columns = image.shape[-2:]
    return max(1, round(min(rows, columns / aspect))), max(1, round(min(columns, rows * aspect)))


def _running_sums(values: Tensor, length: int, dim: int) -> Tensor:
    totals = values.cumsum(dim)
    count = values.shape[dim] - length + 1
    sums = totals.narrow(dim, length - 1, count).clone()
    sums.narrow(dim, 1, count - 1).sub_(totals.narrow(dim, 0, count - 1))
    return sums


def _offsets(count: int, start: int, profile: Tensor) -> Tensor:
    """How far each of ``count`` window starts is from centring ``profile``, which begins at ``start``."""
    from_centre = torch.arange(len(profile), device=profile.device) - (len(profile) - 1) / 2
    centred = start + (from_centre * profile).sum() / profile.sum()
    return torch.arange(count, device=profile.device) - centred
