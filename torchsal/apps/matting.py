"""From a saliency map to an alpha matte, and from the matte to the object's own colours."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from torchsal._ops.resampling import enlarge, resize, sample
from torchsal.nn import HarmonicRefiner

COARSE_SIDE = 128  # the long side at which a coarse map is handed to the refiner
CELLS = 256  # along the long side, in which the outline is looked for
REACH = 2  # cells from the outline within which a pixel may be translucent
HAZE = 0.03  # of a probability, at either end
COLOUR_SIDE = 1024  # the long side at which the colours on both sides of the outline are estimated
FILL = 0.02  # the weight of the wider surroundings, beside that of a pure pixel
CHUNK = 1 << 20  # pixels unmixed at a time


def coarse_copy(maps: Tensor) -> Tensor:
    """(B,1,H,W) at the size at which the refiner takes it to be no more than roughly right."""
    shrink = min(1, COARSE_SIDE / max(maps.shape[-2:]))
    return resize(maps, *(max(1, round(side * shrink)) for side in maps.shape[-2:]))


def refine_probability(coarse: Tensor, images: Tensor) -> Tensor:
    """A (B,1,h,w) probability at the size of its images, with its outline moved onto theirs."""
    has_object = coarse.amax((-2, -1), keepdim=True) > 0.5
    return shipped_refiner(images.device)(coarse.logit(0.005), images).sigmoid_().mul_(has_object)


def firm_up(probability: Tensor) -> Tensor:
    """The (B,1,H,W) probability cut at one half, and left soft only beside that cut.

    Elsewhere a value between 0 and 1 is the model's doubt, which would show as ghosts and haze.
    """
    step = max(math.ceil(max(probability.shape[-2:]) / CELLS), 2)
    centred = probability - 0.5
    below, above = (  # negated in place, and so back again, as the map is as large as the photo
        max_pool2d(max_pool2d(centred.neg_(), step, ceil_mode=True), 2 * REACH + 1, 1, REACH)
        for _ in range(2)
    )
    margin = torch.minimum(above, below)  # how far both sides get from the cut nearby
    nearness = avg_pool2d((margin >= 0).to(margin.dtype), 3, 1, 1, count_include_pad=False)
    softness = enlarge(nearness * (2 * margin - 2 * HAZE).clamp(min=0.25) + 1e-9, *probability.shape[-2:])
    return centred.div_(softness).add_(0.5).clamp_(0, 1)


def edge_colours(image: Tensor, alpha: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The foreground F (3,N) of ``image = alpha F + (1 - alpha) B`` at some pixels of (3,H,W) and (1,H,W).

    F and B start as the nearest pure colours, and change by the least that explains each pixel.
    """
    step = math.ceil(max(image.shape[-2:]) / COLOUR_SIDE)
    colours, cover = (avg_pool2d(maps[None], step, ceil_mode=True) for maps in (image, alpha))
    sides = torch.cat([spread(colours * weight, weight) for weight in map(_purity, (cover, 1 - cover))], 1)
    extent = image.new_tensor([sides.size(-1), sides.size(-2)]) * step
    parts = []
    for down, across in zip(rows.split(CHUNK), columns.split(CHUNK), strict=True):
        places = (torch.stack([across, down], -1) + 0.5) / extent * 2 - 1
        nearby = sample(sides, places[None, None].to(sides))
        front, back = nearby[0, :, 0].split(3)
        share = alpha[:, down, across]
        unexplained = image[:, down, across] - back.lerp(front, share)
        parts.append(front + unexplained * share / (share.square() + (1 - share).square()))
    return torch.cat(parts, 1).clamp_(0, 1)


def _purity(share: Tensor) -> Tensor:
    """Mixed pixels count only where an object is so thin that it has no others."""
    return (10 * share - 9).relu() + 1e-3 * share**4


def spread(weighted: Tensor, weight: Tensor) -> Tensor:
    """Each pixel's colour where its weight is high, and elsewhere that of the nearest such pixels."""
    if max(weight.shape[-2:]) == 1:
        return weighted / weight.clamp(min=1e-20)
    wider = spread(avg_pool2d(weighted, 2, ceil_mode=True), avg_pool2d(weight, 2, ceil_mode=True))
    return (weighted + FILL * enlarge(wider, *weight.shape[-2:])) / (weight + FILL)


@cache
def shipped_refiner(device: torch.device, grid: int = 24) -> HarmonicRefiner:
    """A frozen refiner for all the applications to share, with so many superpixels along each side."""
    with torch.inference_mode(False):  # or its weights could serve only that mode
        return HarmonicRefiner(size=10 * grid, grid=grid).requires_grad_(False).to(device)
