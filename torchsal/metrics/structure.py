"""The S-measure (Fan et al., ICCV 2017), from the histograms of a map's four quadrants."""

from itertools import product

import torch
from torch import Tensor

from torchsal.metrics.comparison import Comparison
from torchsal.metrics.levels import EPS, level_counts, ratio


def s_measure(batch: Comparison) -> Tensor:
    """(B,), half object similarity and half region similarity."""
    quadrants = torch.stack([_quadrant_counts(*image) for image in batch.images])
    counts, values = batch.counts, batch.values
    pixels = counts.sum((1, 2))
    shares = counts.sum(-1) / pixels[:, None]
    mean, deviation = _moments(counts, torch.stack([1 - values, values], 1))
    objects = 2 * mean / (mean**2 + 1 + _covariance(counts, deviation, deviation).sqrt() + EPS)
    regions = _similarity(quadrants, values) * quadrants.sum((2, 3)) / pixels[:, None]
    score = ((shares * objects).sum(1) + regions.sum(1)).clamp(min=0) / 2
    return torch.where((shares == 0).any(1), mean.sum(1), score)


def _quadrant_counts(levels: Tensor, mask: Tensor, ignored: Tensor | None) -> Tensor:
    """The (4,2,256) histograms of one (H,W) map, cut just after its mask's centroid."""
    row, column = (_centroid(mask.sum(across, dtype=torch.int32)) + 1 for across in (1, 0))
    parts = product((slice(row), slice(row, None)), (slice(column), slice(column, None)))
    return torch.stack(
        [level_counts(levels[part], mask[part], None if ignored is None else ignored[part]) for part in parts]
    )


def _centroid(profile: Tensor) -> int:
    positions = torch.arange(len(profile), device=profile.device)
    return round(int((profile * positions).sum()) / max(int(profile.sum()), 1))


def _similarity(quadrants: Tensor, values: Tensor) -> Tensor:
    labels = torch.arange(2, dtype=values.dtype, device=values.device)
    map_mean, in_map = _moments(quadrants.sum(-2), values[:, None])
    mask_mean, in_mask = _moments(quadrants.sum(-1), labels)
    in_map, in_mask = (
        part.expand_as(quadrants).flatten(-2) for part in (in_map.unsqueeze(-2), in_mask.unsqueeze(-1))
    )
    counts = quadrants.flatten(-2)
    agreement = 4 * map_mean * mask_mean * _covariance(counts, in_map, in_mask)
    variance = _covariance(counts, in_map, in_map) + _covariance(counts, in_mask, in_mask)
    scale = (map_mean**2 + mask_mean**2) * variance
    return torch.where(scale == 0, 1, agreement / (scale + EPS))


def _moments(counts: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    # Normalising first makes the mean of a constant region exact, and so its variance exactly 0.
    mean = (ratio(counts, counts.sum(-1, keepdim=True)) * values).sum(-1)
    return mean, values - mean.unsqueeze(-1)


def _covariance(counts: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return (counts * first * second).sum(-1) / (counts.sum(-1) - 1).clamp(min=1)
