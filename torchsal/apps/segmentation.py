"""Masks, overlays and cut-outs (Li et al., section 4.3)."""

import torch
from torch import Tensor

from torchsal.apps.checks import check_pair, check_saliency
from torchsal.apps.scaling import stretch_saliency

CUTOUT_CEILING = 0.5


def adaptive_mask(saliency: Tensor, ceiling: float = 0.9) -> Tensor:
    """Where a (...,1,H,W) map, stretched to [0,1], reaches twice its mean or ``ceiling``, whichever is lower.

    Without a ceiling, an object that fills half the frame would shrink to its brightest pixel. A constant map
    gives an empty mask.

    >>> adaptive_mask(torch.tensor([[[0.0, 0.1, 0.2, 0.9]]]))
    tensor([[[False, False, False,  True]]])
    """
    check_saliency(saliency)
    saliency = stretch_saliency(saliency)
    threshold = (2 * saliency.mean((-2, -1), keepdim=True)).clamp(max=ceiling)
    return (saliency >= threshold) & (saliency > 0)


def cutout(image: Tensor, saliency: Tensor) -> Tensor:
    """The salient object of a (...,3,H,W) image as (...,4,H,W) RGBA. Transparent pixels are all zero.

    The adaptive threshold has a lower ceiling here, because a hole in a cut-out is worse than a fringe.
    """
    check_pair(image, saliency)
    background = ~adaptive_mask(saliency, CUTOUT_CEILING)
    opaque = image.new_ones(()).expand_as(saliency)
    return torch.cat([image, opaque], dim=-3).masked_fill_(background, 0)


def overlay(image: Tensor, saliency: Tensor, opacity: float = 0.5) -> Tensor:
    """A (...,3,H,W) image under its map's heat: black at 0, through red and yellow, to white at 1."""
    check_pair(image, saliency)
    if not 0 <= opacity <= 1:
        raise ValueError(f"expected an opacity from 0 to 1, got {opacity}")
    onsets = torch.arange(3, device=image.device).view(3, 1, 1) / 3
    heat = (saliency - onsets).to(image.dtype).mul_(3).clamp_(0, 1)
    return heat.lerp_(image, 1 - opacity)
