"""A batch of maps beside its masks, with the intermediate results that several scores share."""

from functools import cached_property

import torch
from torch import Tensor

from torchsal.metrics.levels import check_batch, level_counts, level_values, quantise
from torchsal.metrics.thresholds import Confusion, confusion_at, confusion_curve


class Comparison:
    """What a score's statistics are computed from. The arguments are those of ``image_statistics``.

    Attributes:
        images: for each image, its map's levels (H,W) uint8, its mask (H,W) without the ignored pixels,
            and those pixels (H,W) or None.
        counts: (B,2,256), how often each level occurs on the background and on the foreground.
        values: (B,256), the saliency in [0,1] that each level stands for.
    """

    def __init__(self, maps: Tensor, masks: Tensor, ignore: Tensor | None, min_max: bool) -> None:
        check_batch(maps, masks, ignore)
        if maps.is_mps:  # which has no float64
            maps, masks, ignore = maps.cpu(), masks.cpu(), None if ignore is None else ignore.cpu()
        ignored: list[Tensor | None] = [None] * len(masks)
        if ignore is not None:
            masks, ignored = masks & ~ignore, list(ignore[:, 0])
        self.images = list(zip(quantise(maps, masks.shape[-2:])[:, 0], masks[:, 0], ignored, strict=True))
        self.counts = torch.stack([level_counts(*image) for image in self.images])
        self.values = level_values(self.counts, min_max)

    @cached_property
    def curve(self) -> Confusion:
        """(B,256), at every threshold."""
        return confusion_curve(self.counts, self.values)

    @cached_property
    def adaptive(self) -> Confusion:
        """(B,), at twice each map's mean."""
        mean = (self.counts.sum(1) * self.values).sum(1) / self.counts.sum((1, 2))
        return confusion_at(self.counts, self.values, (2 * mean).clamp(max=1))

    @cached_property
    def half(self) -> Confusion:
        """(B,), at 0.5."""
        return confusion_at(self.counts, self.values, self.values.new_full((1,), 0.5))
