"""A small network trained from random weights, under the harmonic refiner."""

from typing import Annotated

import torch
from torch import Tensor

from torchsal.models.compact.network import Network
from torchsal.models.limits import Between
from torchsal.models.parts.refined_detector import RefinedDetector
from torchsal.models.registry import register
from torchsal.nn import HarmonicRefiner


@register("compact", shipped="trained")
class Compact(RefinedDetector):
    """``compact``, the default model. It needs no download, and leaves most scenes without an object empty.

    Args:
        size: the side of the working image, a multiple of 16.
        grid: the refiner's superpixels along each side.
        hard: put each pixel wholly into one of the refiner's superpixels.
    """

    def __init__(
        self, size: Annotated[int, Between(32, 1024)] = 192, grid: int = 10, hard: bool = False
    ) -> None:
        if size % 16:
            raise ValueError(f"expected a size that is a multiple of 16, got {size}")
        super().__init__(size)
        self.network = Network()
        self.refiner = HarmonicRefiner(size=10 * grid, grid=grid, hard=hard)

    def locate(self, working: Tensor, dropout: float) -> tuple[Tensor, Tensor]:
        # Where a small network is unsure, it errs differently on the mirror image.
        logits, cells = self.network(torch.cat([working, working.flip(-1)]))
        count = working.size(0)
        return (logits[:count] + logits[count:].flip(-1)) / 2, cells[:count]
