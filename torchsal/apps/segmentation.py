"""Masks, overlays and cut-outs (Li et al., section 4.3)."""

from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from torchsal._ops.linalg import at_least_float32
from torchsal.apps.checks import check_pair, check_saliency
from torchsal.apps.matting import coarse_copy, edge_colours, firm_up, refine_probability
from torchsal.apps.plain_ground import key_out
from torchsal.apps.scaling import stretch_saliency
from torchsal.apps.transparency import flatten

MapKind = Literal["relative", "coarse", "fine"]

CUTOUT_CEILING = 0.5  # lower than a mask's, because a hole in a cut-out is worse than a fringe
BLUR = 0.06  # of the long side: how far an untrained detector's map spills over an outline


def adaptive_mask(saliency: Tensor, ceiling: float = 0.9) -> Tensor:
    """Cut a map at twice its mean, as the papers do, giving a boolean mask of the same shape.

    The map is first stretched to [0,1]. A constant map gives an empty mask.

    Args:
        saliency: maps (...,1,H,W).
        ceiling: the highest that the threshold may be. Without it, an object that fills half the frame would
            shrink to its brightest pixel.

    >>> adaptive_mask(torch.tensor([[[0.0, 0.1, 0.2, 0.9]]]))
    tensor([[[False, False, False,  True]]])
    """
    check_saliency(saliency)
    saliency = stretch_saliency(saliency)
    return (saliency >= _adaptive_threshold(saliency, ceiling)) & (saliency > 0)


def object_mask(saliency: Tensor, kind: MapKind = "coarse") -> Tensor:
    """Give the boolean mask of the object: a probability is cut at one half, and a relative map adaptively.

    Args:
        saliency: maps (...,1,H,W).
        kind: how to read the map, which each model states as its ``map_kind``; see ``matte``.

    >>> object_mask(torch.tensor([[[0.0, 0.01, 0.03]]])).any()
    tensor(False)
    """
    check_saliency(saliency)
    _check_map(saliency, kind)
    return adaptive_mask(saliency) if kind == "relative" else saliency > 0.5


def matte(image: Tensor, saliency: Tensor, kind: MapKind = "coarse") -> Tensor:
    """How much of each pixel of a (...,3,H,W) image the salient object covers, (...,1,H,W) in [0,1].

    Args:
        image: an RGB photo (3,H,W) in [0,1], or a batch (B,3,H,W). A fourth channel is taken as transparency,
            and is kept.
        saliency: the saliency map (1,H,W) of the photo, or (B,1,H,W) of a batch.
        kind: the ``map_kind`` of the model. A ``"fine"`` map is a probability that follows the outline
            already. A ``"coarse"`` one goes through ``HarmonicRefiner``, and so does a ``"relative"`` one,
            which only ranks the pixels, after the papers' adaptive threshold.
    """
    check_pair(image, saliency, alpha=True)
    _check_map(saliency, kind)
    return _matte(image[None], saliency[None], kind)[0] if image.ndim == 3 else _matte(image, saliency, kind)


@torch.no_grad()
def _matte(image: Tensor, saliency: Tensor, kind: MapKind) -> Tensor:
    probability = at_least_float32(saliency)
    if kind != "fine":
        coarse = coarse_copy(probability)
        probability = refine_probability(
            _as_probability(coarse) if kind == "relative" else coarse, flatten(image)
        )
    alpha = firm_up(probability)
    for photo, belief, cover in zip(image, probability, alpha, strict=True):
        key_out(at_least_float32(flatten(photo)), belief, cover)
    alpha = alpha.to(image.dtype)
    torch.threshold_(alpha, 1 / 255 - 1e-9, 0)  # or a file would hold colours that it does not show
    return alpha.clamp_(max=image[:, 3:]) if image.size(1) == 4 else alpha


def cutout(
    image: Tensor,
    saliency: Tensor,
    kind: MapKind = "coarse",
    *,
    hard_edge: bool = False,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Cut the salient object out, giving RGBA (...,4,H,W).

    The background's colour is taken out of the edge, and transparent pixels are all zero.

    Args:
        image: an RGB photo (3,H,W) in [0,1], or a batch (B,3,H,W). A fourth channel is taken as transparency.
        saliency: the saliency map (1,H,W) of the photo, or (B,1,H,W) of a batch.
        kind: how to read the map, which each model states as its ``map_kind``; see ``matte``.
        hard_edge: true makes each pixel wholly opaque or wholly transparent.
        dtype: the result's dtype, by default the image's. Float16 halves the memory, and is exact enough for
            a file.
    """
    check_pair(image, saliency, alpha=True)
    if image.ndim == 4:
        pairs = zip(image, saliency, strict=True)
        return torch.stack([cutout(*pair, kind, hard_edge=hard_edge, dtype=dtype) for pair in pairs])
    _check_map(saliency, kind)
    alpha = _matte(image[None], saliency[None], kind)[0]
    is_mixed = (alpha > 0) & (alpha < 1)
    if len(image) == 4:
        is_mixed &= image[3:] == 1  # a translucent pixel has its own colour already
    rows, columns = is_mixed[0].nonzero(as_tuple=True)
    colours = edge_colours(at_least_float32(flatten(image)), at_least_float32(alpha), rows, columns)
    result = image.new_empty(4, *image.shape[1:], dtype=dtype)
    result[3:] = alpha.round_() if hard_edge else alpha
    del alpha, is_mixed  # before the colours take their memory
    result[:3] = image[:3]
    result[:3, rows, columns] = colours.to(result.dtype)
    return result.masked_fill_(result[3:] == 0, 0)


def overlay(image: Tensor, saliency: Tensor, opacity: float = 0.5) -> Tensor:
    """Lay a map over its photo as heat: black at 0, through red and yellow, to white at 1.

    Args:
        image: an RGB photo (3,H,W) in [0,1], or a batch (B,3,H,W).
        saliency: the saliency map (1,H,W) of the photo, or (B,1,H,W) of a batch.
        opacity: the heat's share in the result, from 0 to 1.
    """
    check_pair(image, saliency)
    if not 0 <= opacity <= 1:
        raise ValueError(f"expected an opacity from 0 to 1, got {opacity}")
    onsets = torch.arange(3, device=image.device).view(3, 1, 1) / 3
    heat = (saliency - onsets).to(image.dtype).mul_(3).clamp_(0, 1)
    return heat.lerp_(image, 1 - opacity)


def _adaptive_threshold(stretched: Tensor, ceiling: float) -> Tensor:
    return (2 * stretched.mean((-2, -1), keepdim=True)).clamp(max=ceiling)


def _as_probability(relative: Tensor) -> Tensor:
    """A ramp that passes one half at the adaptive threshold, or at half a nearby peak if that is higher.

    A small object's threshold is low, and would take in all the blur around it.
    """
    stretched = stretch_saliency(relative)
    reach = round(BLUR * max(relative.shape[-2:]))
    peak = max_pool2d(stretched, 2 * reach + 1, 1, reach)
    return stretched / (peak.maximum(2 * _adaptive_threshold(stretched, CUTOUT_CEILING)) + 1e-9)


def _check_map(saliency: Tensor, kind: MapKind) -> None:
    if kind not in get_args(MapKind):
        raise ValueError(f"expected kind to be one of {', '.join(get_args(MapKind))}, got {kind!r}")
    low, high = torch.aminmax(saliency.detach())
    if kind != "relative" and not -0.25 <= low <= high <= 1.25:  # resampling overshoots
        raise ValueError(
            f"expected a probability in [0,1], got values from {low:g} to {high:g}; "
            "take the sigmoid of logits, or pass kind='relative'"
        )
