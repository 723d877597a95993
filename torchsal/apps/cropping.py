"""Cropping to the most salient window."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from torchsal.apps.checks import check_output_size, check_pair, check_protect, check_saliency
from torchsal.apps.scaling import resize_picture, stretch_saliency
from torchsal.apps.transparency import resample

NEARLY_BEST = 0.99  # windows that hold this share of the best one's saliency count as tied
SUBJECT_SIDE = 256  # the long side at which subjects are told apart
SUBJECT_LEVEL = 0.3  # of the stretched map
LEAST_ROWS = 16  # of a subject with a head to speak of
HEADROOM = 0.06  # of the window's height


def crop(
    image: Tensor,
    saliency: Tensor,
    *,
    width: int | None = None,
    height: int | None = None,
    aspect: float | None = None,
    scale: bool = False,
    protect: Tensor | None = None,
    keep_head: bool = True,
) -> Tensor:
    """Crop a photo to the window that holds the most saliency.

    Args:
        image: an RGB photo (3,H,W) in [0,1], or a batch (B,3,H,W). A fourth channel is taken as transparency.
        saliency: the saliency map (1,H,W) of the photo, or (B,1,H,W) of a batch.
        width: the result's exact width in pixels.
        height: its exact height.
        aspect: width over height, in place of a size. The window is then the largest of that shape.
        scale: true takes the largest window of the same shape as the size, and scales it to that size, as for
            a thumbnail.
        protect: booleans of the map's shape. Only the windows that hold the most of these pixels are
            considered.
        keep_head: true moves a window up if it would cut off the top of its subject.
    """
    check_pair(image, saliency, alpha=True)
    check_protect(protect, saliency)
    if image.ndim == 4:
        crop_one = partial(crop, width=width, height=height, aspect=aspect, scale=scale, keep_head=keep_head)
        triples = zip(image, saliency, [None] * len(image) if protect is None else protect, strict=True)
        return torch.stack([crop_one(*pair, protect=mask) for *pair, mask in triples])
    if aspect is not None and width is None and height is None:
        rows, columns = height, width = _largest_window(image, aspect)
    elif aspect is None and width is not None and height is not None:
        check_output_size(width, height)
        rows, columns = _largest_window(image, width / height) if scale else (height, width)
    else:
        raise ValueError(f"expected width and height, or aspect alone, got {width=}, {height=}, {aspect=}")
    top, left = best_window(saliency, width=columns, height=rows, protect=protect, keep_head=keep_head)
    window = image[:, top : top + rows, left : left + columns]
    if (rows, columns) == (height, width):
        return window
    return resample(window, partial(resize_picture, height=height, width=width))


def best_window(
    saliency: Tensor, *, width: int, height: int, protect: Tensor | None = None, keep_head: bool = True
) -> tuple[int, int]:
    """Find the (top, left) of the window that holds the most saliency.

    Among near ties it is the one best centred on the saliency, which keeps an object off the edges.

    Args:
        saliency: one map (1,H,W).
        width: the window's width in pixels.
        height: its height.
        protect: booleans of the map's shape. Only the windows that hold the most of these pixels are
            considered.
        keep_head: true moves a window up if it would cut off the top of its subject.
    """
    check_saliency(saliency)
    check_protect(protect, saliency)
    check_output_size(width, height)
    rows, columns = saliency.shape[-2:]
    if height > rows or width > columns:
        raise ValueError(
            f"a {width}x{height} window does not fit in a {columns}x{rows} image; "
            "ask for a smaller one, or for scaling"
        )
    mass = stretch_saliency(saliency).view(rows, columns)
    if protect is not None and not mass.any():
        mass = protect.reshape(rows, columns).float()
    if not mass.any():
        return (rows - height) // 2, (columns - width) // 2
    sums = _window_sums(mass, height, width)
    if protect is not None:
        covered = _window_sums(protect.reshape(rows, columns).int(), height, width)
        sums.clamp_(min=0).masked_fill_(covered < covered.max(), -1)
    top, left = _best_centred(sums, mass, height, width)
    if keep_head and (wanted := _top_for_head(mass, top, left, height, width)) < top:
        top = wanted + int((sums[wanted:].amax(1) > -1).int().argmax())  # as far as ``protect`` allows
        left = _best_centred(sums[top : top + 1], mass[top : top + height], height, width)[1]
    return top, left


def _top_for_head(mass: Tensor, top: int, left: int, height: int, width: int) -> int:
    """The lowest top that spares the heads of the subjects that fill this window."""
    from scipy import ndimage  # here, to spare every command's start its import

    step = math.ceil(max(mass.shape) / SUBJECT_SIDE)
    small = avg_pool2d(mass[None], step, ceil_mode=True)[0].cpu().numpy()
    subjects = ndimage.label(small > SUBJECT_LEVEL)[0]
    inside = np.s_[top // step : (top + height) // step + 1, left // step : (left + width) // step + 1]
    shares = np.bincount(subjects[inside].ravel(), small[inside].ravel())[1:]
    for subject in np.flatnonzero(shares > 0.2 * shares.sum()) + 1:
        widths = (subjects == subject).sum(1)
        body = np.flatnonzero(widths > 0.08 * widths.max()) * step  # a pole or a string is no head
        head, feet = int(body[0]), int(body[-1]) + step
        if feet - head >= LEAST_ROWS:
            spare = height - (feet - head)
            headroom = HEADROOM * height if spare < 0 else min(HEADROOM * height, spare / 2)
            top = min(top, max(head - int(headroom), 0))
    return top


def _best_centred(sums: Tensor, mass: Tensor, height: int, width: int) -> tuple[int, int]:
    sums = sums if sums.max() > 0 else sums + 1  # so that the allowed windows tie
    best_top, best_left = divmod(int(sums.argmax()), sums.shape[1])
    inside = mass[best_top : best_top + height, best_left : best_left + width]
    down = _offsets(sums.shape[0], best_top, inside.sum(1))
    across = _offsets(sums.shape[1], best_left, inside.sum(0))
    distance = (down[:, None] ** 2 + across**2).masked_fill_(sums < NEARLY_BEST * sums.max(), torch.inf)
    return divmod(int(distance.argmin()), sums.shape[1])


def _largest_window(image: Tensor, aspect: float) -> tuple[int, int]:
    if not 0 < aspect < math.inf:
        raise ValueError(f"expected an aspect ratio above 0, got {aspect}")
    rows, columns = image.shape[-2:]
    return max(1, round(min(rows, columns / aspect))), max(1, round(min(columns, rows * aspect)))


def _window_sums(values: Tensor, height: int, width: int) -> Tensor:
    return _running_sums(_running_sums(values, height, dim=0), width, dim=1)


def _running_sums(values: Tensor, length: int, dim: int) -> Tensor:
    totals = values.cumsum(dim, dtype=values.dtype)
    count = values.shape[dim] - length + 1
    sums = totals.narrow(dim, length - 1, count).clone()
    sums.narrow(dim, 1, count - 1).sub_(totals.narrow(dim, 0, count - 1))
    return sums


def _offsets(count: int, start: int, profile: Tensor) -> Tensor:
    """How far each of ``count`` window starts is from centring ``profile``, which begins at ``start``."""
    from_centre = torch.arange(len(profile), device=profile.device) - (len(profile) - 1) / 2
    centred = start + (from_centre * profile).sum() / profile.sum().clamp(min=1e-12)
    return torch.arange(count, device=profile.device) - centred
