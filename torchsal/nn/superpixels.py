"""Superpixel layers."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from torchsal._ops.checks import all_values, check_maps
from torchsal.functional.superpixels.pooling import pool
from torchsal.functional.superpixels.slic import Superpixels, slic, slic_cells


class SLIC(nn.Module):
    r"""Group the pixels of each image into superpixels: small regions of like colour or features.

    It is k-means, started from a grid of cells. Each pixel, with features $f$ and a place $x$ counted in
    cells, goes to whichever of the nine centres $k$ around it has the least

    $$\frac{\|f - f_k\|^2}{\text{compactness}^2} + \|x - x_k\|^2$$

    Args:
        count: about how many superpixels to make, on a grid that follows the aspect ratio.
        grid: the rows and columns of superpixels, in place of ``count``. Export to ``.pt2`` or ONNX needs it.
        compactness: the difference in features that counts as much as the width of one cell. A higher one
            gives squarer superpixels; 0.1 suits values in [0,1].
        steps: how many times the centres move to the mean of their pixels.
        temperature: how softly a pixel is shared among nearby superpixels. Gradients need one above 0, and 0
            gives each pixel to the nearest alone.
        hard: true puts each pixel wholly into one superpixel, whatever the temperature.

    >>> labels, assignment, centres = SLIC(grid=(3, 4))(torch.rand(2, 3, 30, 40))
    >>> labels.shape, assignment.shape, centres.shape
    (torch.Size([2, 30, 40]), torch.Size([2, 9, 30, 40]), torch.Size([2, 3, 3, 4]))
    """

    def __init__(
        self,
        count: int = 300,
        *,
        grid: tuple[int, int] | None = None,
        compactness: float = 0.1,
        steps: int = 4,
        temperature: float = 0.1,
        hard: bool = False,
    ) -> None:
        super().__init__()
        if count < 1 or (grid is not None and min(grid) < 1):
            raise ValueError(f"expected a count or a grid of at least 1, got {grid or count}")
        self.count = count
        self.rows, self.columns = grid or (0, 0)
        self.compactness = float(compactness)
        self.steps = steps
        self.temperature = 0.0 if hard else float(temperature)

    def forward(self, features: Tensor) -> Superpixels:
        """Give each pixel's label, its shares in the superpixels around it, and their centres.

        Args:
            features: colours or activations (B,C,H,W).
        """
        return slic(features, self.grid_for(features), self.compactness, self.steps, self.temperature)

    def grid_for(self, features: Tensor) -> tuple[int, int]:
        """The rows and columns of superpixels."""
        check_maps(features, "features")
        rows, columns = self.rows, self.columns
        if rows == 0:
            height, width = features.size(-2), features.size(-1)
            rows = max(1, min([int(math.sqrt(self.count * height / width) + 0.5), height, self.count]))
            columns = max(1, min(int(self.count / rows + 0.5), width))
        return rows, columns

    def in_cells(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """``functional.superpixels.slic_cells``, for a layer that only pools and paints."""
        return slic_cells(features, self.grid_for(features), self.compactness, self.steps, self.temperature)


class SuperpixelPool(nn.Module):
    r"""Reduce the features of each labelled region, such as a superpixel, to one vector.

    By default, a region $R$ gets the mean of its pixels' features $f$:

    $$\frac{1}{|R|} \sum_{p \in R} f_p$$

    Args:
        reduce: whether to take the ``"mean"``, the ``"sum"`` or the ``"max"`` of a region's pixels.
        count: the number of regions N, which export to ``.pt2`` or ONNX needs. By default it is the highest
            label plus 1.
    """

    def __init__(self, reduce: Literal["mean", "sum", "max"] = "mean", count: int | None = None) -> None:
        super().__init__()
        self.reduce = reduce
        self.count = count or 0

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Give the regions' features (B,N,C), and ``valid`` (B,N), which is false for an unused label.

        Args:
            features: colours or activations (B,C,H,W).
            labels: each pixel's region (B,H,W), as integers from 0 to N - 1.
        """
        count = self.count if self.count > 0 else (int(labels.max()) if labels.numel() > 0 else 0) + 1
        if not torch.compiler.is_compiling() and bool(all_values((labels < 0) | (labels >= count)).any()):
            raise ValueError(
                f"expected labels from 0 to {count - 1}, got {int(labels.min())} to {int(labels.max())}"
            )
        pooled, areas = pool(features, labels, count, self.reduce)
        return pooled, areas > 0
