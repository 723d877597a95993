"""A small network trained from random weights, under the harmonic refiner."""

from typing import Annotated, Literal

import torch
from torch import Tensor

from torchsal._ops.resampling import resample_window
from torchsal.models.compact.network import Network
from torchsal.models.limits import Between
from torchsal.models.parts.framing import object_window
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
        zoom: the network looks twice. True makes the second look a closer one, at what the first found, and
            false makes it a look at the same picture in a mirror.
        precision: ``"bfloat16"`` runs the network in that, which is faster on a device that has it.
    """

    def __init__(
        self,
        size: Annotated[int, Between(32, 1024)] = 192,
        grid: int = 10,
        hard: bool = False,
        zoom: bool = True,
        precision: Literal["float32", "bfloat16"] = "float32",
    ) -> None:
        if size % 16:
            raise ValueError(f"expected a size that is a multiple of 16, got {size}")
        super().__init__(size, precision=precision)
        self.zoom = zoom
        self.network = Network()
        self.refiner = HarmonicRefiner(size=10 * grid, grid=grid, hard=hard)

    def locate(self, working: Tensor, dropout: float) -> tuple[Tensor, Tensor]:
        return self.network(working)

    def look_again(self, logits: Tensor, photos: Tensor, centre: Tensor, extent: Tensor) -> Tensor:
        first = logits.to(centre.dtype)
        middle, part = (
            object_window(first) if self.zoom else (torch.zeros_like(centre), torch.ones_like(extent))
        )
        closer = resample_window(photos, centre + middle * extent, part * extent, self.size, self.size)
        # Where a small network is unsure, it errs differently on the mirror image.
        second = self.network(closer.clamp(0, 1).flip(-1))[0].flip(-1).to(first.dtype)
        side = first.size(-1)
        placed = resample_window(
            torch.cat([second, torch.ones_like(second)], 1), -middle / part, 1 / part, side, side, 1
        )
        share = 0.5 + 0.3 * (1 - part.prod(1)).view(-1, 1, 1, 1)  # a closer look counts for more
        return first + share * (placed[:, :1] - placed[:, 1:] * first)
