"""Clicks, a box and scribbles in a photo's own pixels."""

import math
from collections.abc import Sequence
from numbers import Real

import torch
from torch import Tensor

from torchsal.apps.selection.network import Prompts

type Point = tuple[float, float]
type Box = tuple[float, float, float, float]

MOST_CLICKS = 256
SAMPLES = 8  # points that stand for the scribbles of each kind


class Marks:
    """The arguments of a call to ``Selector``, checked against its image (3,H,W) and against each other."""

    def __init__(
        self,
        image: Tensor,
        keep: Sequence[Point],
        drop: Sequence[Point],
        box: Box | None,
        scribbles: Tensor | None,
    ) -> None:
        self.height, self.width, self.device = image.size(1), image.size(2), image.device
        if len(keep) + len(drop) > MOST_CLICKS:
            raise ValueError(
                f"expected at most {MOST_CLICKS} points, got {len(keep) + len(drop)}; use scribbles"
            )
        self.clicks = [
            (*self._pixel(point), label) for label, kind in ((1, keep), (-1, drop)) for point in kind
        ]
        self.box = None if box is None else self._within_photo(box)
        self.scribbles = None if scribbles is None else self._signs(scribbles)
        self.pixels = torch.tensor(self.clicks, dtype=torch.long, device=self.device).view(-1, 3)
        if self.scribbles is not None:
            marked = self.scribbles.nonzero().flip(1)
            labels = self.scribbles[marked[:, 1], marked[:, 0]]
            self.pixels = torch.cat([self.pixels, torch.column_stack([marked, labels])])
        self._check_agreement()

    def is_empty(self) -> bool:
        return self.box is None and not len(self.pixels)

    def as_prompts(self) -> Prompts:
        """The same for the network, as a batch of one."""
        clicks, strokes = self.pixels[: len(self.clicks)], self.pixels[len(self.clicks) :]
        samples = [_spread_out(strokes[strokes[:, 2] == label]) for label in (1, -1)]
        points = torch.cat([clicks, *samples, clicks.new_zeros(1, 3)]).float()[None]
        size = points.new_tensor([self.width, self.height])
        box = points.new_tensor([self.box or (0, 0, 0, 0)]) / size.repeat(2)
        return Prompts((points[..., :2] + 0.5) / size, points[..., 2], box)

    def impose(self, matte: Tensor) -> Tensor:
        """Give every marked pixel of (1,H,W) its label, and clear what is outside the box, in place."""
        x, y, labels = self.pixels.T
        matte[0, y, x] = (labels > 0).to(matte.dtype)
        if self.box is not None:
            left, top, right, bottom = self.box
            matte[:, :top] = matte[:, bottom:] = matte[..., :left] = matte[..., right:] = 0
        return matte

    def _pixel(self, point: Point) -> tuple[int, int]:
        x, y = _numbers(point, "a point as (x, y)", 2)
        if not (0 <= x < self.width and 0 <= y < self.height):
            raise ValueError(f"the point {x:g},{y:g} is outside the {self.width}x{self.height} photo")
        return int(x), int(y)

    def _within_photo(self, box: Box) -> tuple[int, int, int, int]:
        left, top, right, bottom = _numbers(box, "a box as (left, top, right, bottom)", 4)
        named = f"the box {left:g},{top:g},{right:g},{bottom:g}"
        if not (left < right and top < bottom):
            raise ValueError(f"{named} is empty; expected left < right and top < bottom")
        if not (left < self.width and top < self.height and right > 0 and bottom > 0):
            raise ValueError(f"{named} is outside the {self.width}x{self.height} photo")
        right, bottom = math.ceil(min(right, self.width)), math.ceil(min(bottom, self.height))
        return int(max(left, 0)), int(max(top, 0)), right, bottom

    def _signs(self, scribbles: Tensor) -> Tensor:
        if not isinstance(scribbles, Tensor):
            raise TypeError(f"expected scribbles as a tensor, got {type(scribbles).__name__}")
        if scribbles.shape not in ((self.height, self.width), (1, self.height, self.width)):
            raise ValueError(
                f"expected scribbles of shape (1, {self.height}, {self.width}), got {tuple(scribbles.shape)}"
            )
        return ((scribbles > 0).char() - (scribbles < 0).char()).view(self.height, self.width).to(self.device)

    def _check_agreement(self) -> None:
        for x, y, label in self.clicks:
            if (x, y, -label) in self.clicks or (
                self.scribbles is not None and self.scribbles[y, x] == -label
            ):
                raise ValueError(f"the point {x},{y} is both kept and dropped")
        if self.box is not None:
            kept = self.pixels[self.pixels[:, 2] > 0, :2]
            low, high = kept.new_tensor(self.box).chunk(2)
            for x, y in kept[((kept < low) | (kept >= high)).any(1)][:1].tolist():
                raise ValueError(f"the point {x},{y} is kept, but nothing outside the box can be")


def _numbers(values: Sequence[float], expected: str, count: int) -> list[float]:
    listed = values.tolist() if hasattr(values, "tolist") else values
    if not (
        isinstance(listed, Sequence) and len(listed) == count and all(isinstance(v, Real) for v in listed)
    ):
        raise ValueError(f"expected {expected}, got {values!r}")
    return [float(value) for value in listed]


def _spread_out(pixels: Tensor) -> Tensor:
    """A few of the rows (N,3), each the farthest from those before it, so that no stroke is left out."""
    if len(pixels) <= SAMPLES:
        return pixels
    chosen = [len(pixels) // 2]
    nearest = (pixels - pixels[chosen[0]]).square().sum(1)
    while len(chosen) < SAMPLES:
        chosen.append(int(nearest.argmax()))
        nearest = nearest.minimum((pixels - pixels[chosen[-1]]).square().sum(1))
    return pixels[chosen]
