"""Detectors that score superpixels: their own, or the regions of the caller's label map."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from torchsal._ops.checks import check_dense
from torchsal._ops.maps import contrast_gate, pixel_positions
from torchsal.functional.li.boundaries import border_lengths
from torchsal.functional.superpixels.pooling import check_labels, pool, renumber, unpool
from torchsal.functional.superpixels.slic import slic_labels
from torchsal.models.detector import Detector
from torchsal.models.options import MethodOptions, option


@dataclass(frozen=True, kw_only=True)
class SuperpixelOptions(MethodOptions):
    """The superpixels from which both papers start."""

    size: int = option(112, "the side of the square to which the image is shrunk.")
    grid: int = option(14, "the number of superpixels along each side.")
    compactness: float = option(0.15, "the Lab distance, in hundreds, that counts as much as one cell.")
    slic_steps: int = option(1, "how often the superpixels' centres move.")


class Nodes(NamedTuple):
    """An image's N superpixels at the working size."""

    labels: Tensor  # (B,h,w) long
    colour: Tensor  # (B,N,C), the mean of the channels that were segmented
    position: Tensor  # (B,N,2), y and x from -0.5 to 0.5
    area: Tensor  # (B,N), in pixels
    valid: Tensor  # (B,N) bool, false for one without pixels
    sides: Tensor  # (B,4,N), its pixels on the top, bottom, left and right border
    segments: Tensor | None  # (B,H,W), the caller's label map in the numbers of ``labels``


def weighted_sides(sides: Tensor, bottom_weight: float) -> Tensor:
    """(B,4,N) with the bottom side, on which objects often stand, counted less."""
    return torch.cat([sides[:, :1], sides[:, 1:2] * bottom_weight, sides[:, 2:]], 1)


class SuperpixelDetector(Detector):
    """A detector on ``grid`` x ``grid`` SLIC superpixels, which are constants of the backward pass."""

    map_kind = "relative"

    def __init__(
        self, size: int, grid: int, compactness: float, steps: int, precision: str = "float32"
    ) -> None:
        super().__init__(size, precision)
        self.grid = grid
        self.compactness = float(compactness)
        self.steps = steps

    def forward(self, images: Tensor, segments: Tensor | None = None) -> Tensor:
        """Give the saliency maps (B,1,H,W), from 0 to 1.

        Args:
            images: RGB in [0,1], (B,3,H,W).
            segments: your own regions (B,H,W), as integer labels. The map then follows them exactly.
        """
        return self.explain(images, segments)["map"]

    def explain(self, images: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        raise NotImplementedError

    def nodes(self, colours: Tensor, images: Tensor, segments: Tensor | None, grid: int = 0) -> Nodes:
        """Segment the working ``colours``, or shrink the caller's ``segments`` of ``images`` to their size.

        ``grid`` replaces the model's own.
        """
        if segments is None:
            side = grid if grid > 0 else self.grid
            labels, count = slic_labels(colours, (side, side), self.compactness, self.steps), side * side
        else:
            segments, count = renumber(check_labels(segments, images, "segments"))
            centres = 2 * torch.arange(self.size, device=segments.device) + 1
            labels = segments.index_select(1, centres * segments.size(1) // (2 * self.size))
            labels = labels.index_select(2, centres * labels.size(2) // (2 * self.size))
        check_dense(colours.new_empty(colours.size(0), count, 1), count)
        means, areas = pool(torch.cat([colours, pixel_positions(colours)], 1), labels, count)
        sides = border_lengths(labels, count).to(colours.dtype)
        return Nodes(labels, means[..., :-2], means[..., -2:], areas, areas > 0, sides, segments)

    def paint(self, saliency: Tensor, nodes: Nodes, working: Tensor, images: Tensor) -> Tensor:
        """The full-size map of one value a superpixel (B,N). It follows the caller's ``segments`` exactly."""
        maps = self.finish(unpool(saliency.unsqueeze(-1), nodes.labels), working, images)
        segments = nodes.segments
        if segments is None:
            return maps
        # A region too small to show at the working size takes the value of the map around it.
        around = pool(maps, segments, nodes.valid.size(1))[0]
        own = (saliency * contrast_gate(working).flatten(1)).to(maps.dtype).unsqueeze(-1)
        return unpool(torch.where(nodes.valid.unsqueeze(-1), own, around), segments)
