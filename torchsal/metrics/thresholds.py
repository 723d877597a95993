"""Scores of thresholded maps, from the histograms of ``levels.py``."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchsal.metrics.levels import EPS, LEVELS, ratio

BETA_SQUARED = 0.3


class Confusion(NamedTuple):
    """Pixel counts at one threshold or at many, and the sizes of the true classes."""

    false_positives: Tensor
    true_positives: Tensor
    background: Tensor
    foreground: Tensor

    def precision(self) -> Tensor:
        return ratio(self.true_positives, self.true_positives + self.false_positives)

    def recall(self) -> Tensor:
        return ratio(self.true_positives, self.foreground)

    def false_positive_rate(self) -> Tensor:
        return ratio(self.false_positives, self.background)

    def f_measure(self) -> Tensor:
        return f_measure(self.precision(), self.recall())

    def iou(self) -> Tensor:
        return ratio(self.true_positives, self.foreground + self.false_positives)

    def e_measure(self) -> Tensor:
        """Enhanced alignment (Fan et al., IJCAI 2018), summed over the four cells of the confusion matrix."""
        pixels = self.foreground + self.background
        selected = self.true_positives + self.false_positives
        map_mean, mask_mean = selected / pixels, self.foreground / pixels
        cells = torch.stack(
            [
                self.true_positives,
                self.false_positives,
                self.foreground - self.true_positives,
                self.background - self.false_positives,
            ]
        )
        in_map = torch.stack([1 - map_mean, 1 - map_mean, -map_mean, -map_mean])
        in_mask = torch.stack([1 - mask_mean, -mask_mean, 1 - mask_mean, -mask_mean])
        alignment = 2 * in_map * in_mask / (in_map**2 + in_mask**2 + EPS)
        total = (cells * (alignment + 1) ** 2 / 4).sum(0)
        total = torch.where(self.foreground == 0, pixels - selected, total)
        total = torch.where(self.background == 0, selected, total)
        return total / (pixels - 1).clamp(min=1)  # the published code divides by one pixel fewer


def confusion_curve(counts: Tensor, values: Tensor) -> Confusion:
    """Select floor(255 p) >= t for t = 0 ... 255. ``counts`` is (...,2,256) and ``values`` (...,256)."""
    bins = (values * (LEVELS - 1)).long().unsqueeze(-2).expand_as(counts)
    selected = torch.zeros_like(counts).scatter_add_(-1, bins, counts).flip(-1).cumsum(-1).flip(-1)
    return Confusion(*selected.unbind(-2), *counts.sum(-1, keepdim=True).unbind(-2))


def confusion_at(counts: Tensor, values: Tensor, thresholds: Tensor) -> Confusion:
    """Select p >= t with one t for each map, in ``thresholds`` (...,)."""
    selected = (counts * (values >= thresholds.unsqueeze(-1)).unsqueeze(-2)).sum(-1)
    return Confusion(*selected.unbind(-1), *counts.sum(-1).unbind(-1))


def f_measure(precision: Tensor, recall: Tensor) -> Tensor:
    """The F-measure with beta^2 = 0.3."""
    return ratio((1 + BETA_SQUARED) * precision * recall, BETA_SQUARED * precision + recall)
