"""A second, closer look at a small object, for which the model need not run again."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import resize, sample
from torchsal.apps.selection.evidence import SIDE, Evidence
from torchsal.apps.selection.network import Prompts

MARGIN = 0.3  # on each side of the object, as a share of its size
LEAST = 0.22  # of each side of the photo


class Window(NamedTuple):
    """A part of a photo of that ``height`` and ``width``."""

    rows: slice
    columns: slice
    height: int
    width: int

    @classmethod
    def around(cls, chosen: Tensor, height: int, width: int) -> Self:
        """With a margin around whatever is true in ``chosen`` (h,w), a small copy of the photo."""
        parts = []
        for seen, length in ((chosen.any(1), height), (chosen.any(0), width)):
            places = seen.nonzero().flatten().tolist() or [0, len(seen) - 1]
            low, high = places[0] / len(seen), (places[-1] + 1) / len(seen)
            size = max(round(length * min(max((high - low) * (1 + 2 * MARGIN), LEAST), 1)), 1)
            start = min(max(round((length * (low + high) - size) / 2), 0), length - size)
            parts.append(slice(start, start + size))
        return cls(parts[0], parts[1], height, width)

    def share(self) -> float:
        """Of the photo's area."""
        return float(self._frame(torch.empty(0))[1].prod())

    def of(self, maps: Tensor) -> Tensor:
        """A view of that part of (...,height,width)."""
        return maps[..., self.rows, self.columns]

    def enlarged(self, maps: Tensor) -> Tensor:
        """That part of small maps (B,C,h,w) of the whole photo, at their own size."""
        corner, size = self._frame(maps)
        places = corner + size * (pixel_positions(maps).flip(1).permute(0, 2, 3, 1) + 0.5)
        return sample(maps, 2 * places - 1)

    def evidence(self, whole: Evidence, images: Tensor) -> Evidence:
        """The photo's own colours there, and an enlargement of all that the model said."""
        features = None if whole.features is None else self.enlarged(whole.features)
        return Evidence(resize(self.of(images), SIDE, SIDE), self.enlarged(whole.prior), features)

    def prompts(self, whole: Prompts) -> Prompts:
        """The same marks from the window's corner. Points beyond it no longer count."""
        corner, size = self._frame(whole.points)
        points = (whole.points - corner) / size
        box = ((whole.box - corner.repeat(2)) / size.repeat(2)).clamp(0, 1)
        return Prompts(points, whole.labels * ((points >= 0) & (points <= 1)).all(-1), box)

    def _frame(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """The corner and the size, as x and y from 0 to 1."""
        ends = like.new_tensor([[self.columns.start, self.rows.start], [self.columns.stop, self.rows.stop]])
        low, high = ends / like.new_tensor([self.width, self.height])
        return low, high - low
