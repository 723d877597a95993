"""Saliency-guided retargeting by seam carving and scaling (Li et al., section 4.4)."""

from itertools import islice

import numpy as np
import torch
from kornia.color import rgb_to_grayscale
from torch import Tensor
from torch.nn.functional import adaptive_max_pool2d, max_pool2d

from torchsal.apps.checks import check_output_size, check_pair, check_protect
from torchsal.apps.scaling import resize_picture, stretch_saliency
from torchsal.apps.seams import carve_seams
from torchsal.apps.transparency import flatten, resample

SALIENCY_WEIGHT = 2.0  # the cost of a fully salient pixel, where an edge from black to white costs 1
SCALE_ABOVE = 0.6  # carving stops at a seam this salient, relative to the mean of the pixels left
PROTECTED_COST = 1e5
SEARCH_PIXELS = 250_000  # seams are found on a copy no larger than this, which keeps the time linear
SEARCH_SIDE = 1000


def retarget(
    image: Tensor, saliency: Tensor, *, width: int, height: int, protect: Tensor | None = None
) -> Tensor:
    """Bring a photo to another size and shape, so that the background gives way before the object does.

    The photo is scaled uniformly until it just covers the size. Seams, which are paths of single pixels
    across the photo, then come out of the side that is too long while they can avoid the object. Plain
    scaling does the rest.

    Args:
        image: an RGB photo (3,H,W) in [0,1], or a batch (B,3,H,W). A fourth channel is taken as transparency.
        saliency: the saliency map (1,H,W) of the photo, or (B,1,H,W) of a batch.
        width: the result's exact width in pixels.
        height: its exact height.
        protect: booleans of the map's shape, true for the pixels that no seam may cross. With it, scaling
            begins only when every seam would cross them.
    """
    check_pair(image, saliency, alpha=True)
    check_output_size(width, height)
    check_protect(protect, saliency)
    if image.ndim == 3:
        shown = flatten(image)
        return resample(
            image, lambda layers: retarget_layers(layers, shown, saliency, width, height, protect)
        )
    triples = zip(image, saliency, [None] * len(image) if protect is None else protect, strict=True)
    return torch.stack([retarget(*pair, width=width, height=height, protect=mask) for *pair, mask in triples])


def retarget_layers(
    layers: Tensor, image: Tensor, saliency: Tensor, width: int, height: int, protect: Tensor | None = None
) -> Tensor:
    """Do to any (C,H,W) ``layers``, such as labels, what ``retarget`` does to ``image``."""
    rows, columns = image.shape[-2:]
    if width * rows > height * columns:
        protect = None if protect is None else protect.mT
        return retarget_layers(layers.mT, image.mT, saliency.mT, height, width, protect).mT
    excess = columns - max(1, round(width * rows / height))
    if excess:
        layers = _carve(layers, image, saliency, protect, excess)
    return resize_picture(layers, height, width)


def _carve(layers: Tensor, image: Tensor, saliency: Tensor, protect: Tensor | None, excess: int) -> Tensor:
    rows, columns = image.shape[-2:]
    shrink = min(1, (SEARCH_PIXELS / (rows * columns)) ** 0.5, SEARCH_SIDE / max(rows, columns))
    size = max(1, round(rows * shrink)), max(1, round(columns * shrink))
    grey = _plane(resize_picture(rgb_to_grayscale(image.detach()), *size))
    importance = _plane(stretch_saliency(resize_picture(saliency, *size)))
    barrier = None
    if protect is not None and protect.any():
        covered = adaptive_max_pool2d(protect.cpu().float(), size)
        # Enlarged seams spread into the neighbouring pixels, so keep them one pixel further off.
        barrier = _plane(covered if shrink == 1 else max_pool2d(covered, 3, stride=1, padding=1))

    step = columns / size[1]
    wanted = min(round(excess / step), size[1] - 1)
    kept = _kept_columns(grey, importance, barrier, wanted)
    carved = size[1] - kept.shape[1]
    if not carved:
        return layers
    width = columns - (excess if carved == wanted else round(carved * step))
    skipped = torch.from_numpy(kept - np.arange(kept.shape[1])).to(layers.device)
    shifts = resize_picture(skipped[None] * ((columns - width) / carved), rows, width).round_().long()
    sources = shifts.add_(torch.arange(width, device=layers.device))
    return layers.gather(2, sources.expand(len(layers), -1, -1))


def _kept_columns(
    grey: np.ndarray, importance: np.ndarray, barrier: np.ndarray | None, count: int
) -> np.ndarray:
    """The columns (h,w-n) that are left after up to ``count`` seams."""
    rows = np.arange(len(grey))
    kept = np.tile(np.arange(grey.shape[1]), (len(grey), 1))
    penalty = SALIENCY_WEIGHT * importance + (0 if barrier is None else PROTECTED_COST * barrier)
    importance_left = importance.sum(dtype=np.float64)
    for seam, remaining in islice(carve_seams(grey, penalty), count):
        lost = importance[rows, seam].sum()
        if barrier is None:
            if lost > SCALE_ABOVE * importance_left / kept.shape[1]:
                break
        elif barrier[rows, seam].any():
            break
        kept, importance_left = remaining, importance_left - lost
    return kept


def _plane(channel: Tensor) -> np.ndarray:
    return channel[0].float().cpu().contiguous().numpy()
