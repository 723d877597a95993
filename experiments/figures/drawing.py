"""What the figures share: photos as tensors, and rows of titled pictures."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from experiments.common.tables import DOCS
from torchsal._ops.maps import stretch_maps

PICTURES = DOCS / "pictures"


def as_tensor(photo: np.ndarray) -> Tensor:
    """One of scikit-image's photos as (3,H,W) in [0,1]."""
    return torch.from_numpy(photo).permute(2, 0, 1) / 255


def on_checks(cutout: Tensor) -> Tensor:
    """A cut-out (4,H,W) on a chequerboard."""
    rows, columns = (torch.arange(side) // 16 for side in cutout.shape[1:])
    return (0.75 + 0.2 * ((rows[:, None] + columns) % 2)).lerp(cutout[:3], cutout[3:])


def in_blocks(maps: Tensor, like: Tensor) -> Tensor:
    """Coarse maps (1,C,h,w) as a picture of the size of ``like``, in which each cell stays a block."""
    return torch.nn.functional.interpolate(maps, like.shape[-2:], mode="nearest-exact")[0]


def principal_colours(features: Tensor) -> Tensor:
    """The three principal components of (1,C,h,w), as red, green and blue (1,3,h,w)."""
    cells = features[0].flatten(1)
    components = torch.linalg.svd(cells - cells.mean(1, keepdim=True), full_matrices=False).Vh[:3]
    return stretch_maps(components.reshape(1, 3, *features.shape[2:]))


def sheet(*rows: Mapping[str, Tensor], width: float = 9.0) -> Figure:
    """Rows of grey or RGB pictures (C,H,W) under the first row's titles, ``width`` inches wide in all."""
    aspects = np.array([[each.size(2) / each.size(1) for each in row.values()] for row in rows])
    heights = width / aspects.sum(1)
    figure = Figure(figsize=(width, 0.97 * heights.sum() + 0.35), layout="constrained")
    grid = figure.subplots(*aspects.shape, width_ratios=aspects[0], height_ratios=heights, squeeze=False)
    for axes, row in zip(grid, rows, strict=True):
        for axis, (title, picture) in zip(axes, row.items(), strict=True):
            axis.imshow(picture.detach().float().expand(3, -1, -1).permute(1, 2, 0).clamp(0, 1))
            axis.set_title(title if row is rows[0] else "")
            axis.set_axis_off()
    return figure


def save(figure: Figure, path: Path) -> None:
    """Write a JPEG that is small enough to commit."""
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100, pil_kwargs={"quality": 85, "optimize": True})
    print(f"wrote {path}")
