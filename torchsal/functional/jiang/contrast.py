"""The saliency of Jiang's regions from colour contrast and spatial spread (section 3.4)."""

import torch
from torch import Tensor

from torchsal._ops.linalg import distances, matmul


def colour_contrast(regions: Tensor, colour_distance: Tensor, within: bool = False) -> Tensor:
    r"""Score each region (...,K) by how its colours differ from the others' (Jiang section 3.4).

    With $\tau$ a region's number of superpixels, and $D_c$ the mean colour distance between two regions'
    superpixels, it is

    $$f_c(r_i) = \sum_k \tau(r_k)\, D_c(r_i, r_k)$$

    scaled to a maximum of 1.

    Args:
        regions: each superpixel's share in each region, (...,N,K).
        colour_distance: the distance between each two superpixels' colours, (...,N,N).
        within: true includes k = i, as the paper does, which credits a region for its own variety.
    """
    total = regions.sum(-1, keepdim=True)
    compared = total if within else total - regions
    contrast = (matmul(colour_distance, compared) * _averaging(regions)).sum(-2)
    return _relative(contrast, regions)


def spatial_compactness(regions: Tensor, positions: Tensor) -> Tensor:
    r"""Score each region (...,K) by how little it spreads over the image, scaled to a maximum of 1.

    That is $1 - V_i / \max V$, where $V_i$ sums, over every region k, the mean distance of region i's
    superpixels from the centroid of k.

    Args:
        regions: each superpixel's share in each region, (...,N,K).
        positions: each superpixel's y and x, (...,N,2).
    """
    averaging = _averaging(regions)
    to_centroids = distances(positions, matmul(averaging.mT, positions))
    total = (to_centroids * _presence(regions).unsqueeze(-2)).sum(-1, keepdim=True)
    spread = (total * averaging).sum(-2)
    return _relative(1 - _relative(spread, regions), regions)


def region_means(regions: Tensor, values: Tensor) -> Tensor:
    """The mean (...,K) of ``values`` (...,N) over each region."""
    return (_averaging(regions) * values.unsqueeze(-1)).sum(-2)


def _averaging(regions: Tensor) -> Tensor:
    return regions / regions.sum(-2, keepdim=True).clamp(min=1e-3)


def _presence(regions: Tensor) -> Tensor:
    """1 for a region that holds a whole superpixel, falling to 0 for one that never opened."""
    return regions.sum(-2).clamp(max=1)


def _relative(values: Tensor, regions: Tensor) -> Tensor:
    highest = (values * _presence(regions)).amax(-1, keepdim=True)
    return torch.clamp(values / highest.clamp(min=1e-3), max=1)
