"""SLIC superpixels in plain torch.

The image is cut into grid cells, and a pixel can join only the centres of its own and the eight neighbouring
cells, so one batched product scores every pixel and a second one sums them.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d_with_indices, pad

from torchsal._ops.batches import split_on_cpu
from torchsal._ops.checks import check_maps, check_size
from torchsal._ops.linalg import at_least_float32, matmul
from torchsal._ops.maps import pixel_centres
from torchsal._ops.relaxation import check_temperature, in_graph_of
from torchsal._ops.results import exportable
from torchsal._ops.runtime import is_onnx
from torchsal.functional.superpixels.cells import (
    cell_shape,
    from_cells,
    neighbours_of_cells,
    paint_shares,
    pool_shares,
    sum_by_superpixel,
    to_cells,
)


@exportable
class Superpixels(NamedTuple):
    """The superpixels of a batch, numbered row by row on their grid.

    Attributes:
        labels: each pixel's superpixel, as integers (B,H,W).
        assignment: each pixel's shares (B,9,H,W) in the 3x3 superpixels around its cell.
        centres: the features (B,C,rows,columns) that the pixels were compared with.
    """

    labels: Tensor
    assignment: Tensor
    centres: Tensor


def slic(
    features: Tensor,
    grid: tuple[int, int],
    compactness: float = 0.1,
    steps: int = 4,
    temperature: float = 0.1,
) -> Superpixels:
    r"""Group pixels into superpixels by local k-means (SLIC).

    The centres start on a grid of cells. Each pixel, with features $f$ and a place $x$ counted in cells, goes
    to whichever of the nine centres $k$ around it has the least

    $$\frac{\|f - f_k\|^2}{\text{compactness}^2} + \|x - x_k\|^2$$

    Superpixels are not forced to be connected, and one can end up empty.

    Args:
        features: colours or activations (B,C,H,W).
        grid: the rows and columns of superpixels.
        compactness: the difference in features that counts as much as the width of one cell. A higher one
            gives squarer superpixels; 0.1 suits values in [0,1].
        steps: how many times the centres move to the mean of their pixels.
        temperature: how softly a pixel is shared among nearby superpixels. Gradients need one above 0, and 0
            gives each pixel to the nearest alone.
    """
    check_maps(features, "features")
    batch, height, width = features.size(0), features.size(2), features.size(3)
    # A backward pass keeps every temporary, so that nothing is gained by taking turns.
    parts = [features] if features.requires_grad else split_on_cpu(features, 1 + 100_000 // (height * width))
    whole: list[Tensor] = []
    for index, part in enumerate(parts):
        shares, best, centres = slic_cells(part, grid, compactness, steps, temperature)
        assignment = from_cells(shares, grid, height, width).to(features.dtype)
        found = [_labels(best, grid, height, width), assignment, centres.to(features.dtype)]
        if len(parts) == 1:
            return Superpixels(found[0], found[1], found[2])
        # The results are so large that holding the parts for a concatenation would undo the gain.
        if index == 0:
            whole = [each.new_empty([batch] + list(each.shape[1:])) for each in found]  # noqa: RUF005
        for each in range(3):
            whole[each].narrow(0, index * parts[0].size(0), part.size(0)).copy_(found[each])
    return Superpixels(whole[0], whole[1], whole[2])


def slic_cells(
    features: Tensor, grid: tuple[int, int], compactness: float, steps: int, temperature: float
) -> tuple[Tensor, Tensor, Tensor]:
    """``slic`` in the layout of ``cells``: the shares, each pixel's best candidate, and the centres."""
    logits, centres = _cluster(features, grid, compactness, steps, temperature)
    shares, best = _assign(logits, temperature)
    return (
        shares.unflatten(0, [features.size(0), grid[0] * grid[1]]),
        best,
        centres.mT.unflatten(-1, [grid[0], grid[1]]),
    )


def slic_labels(features: Tensor, grid: tuple[int, int], compactness: float = 0.1, steps: int = 4) -> Tensor:
    """The labels (B,H,W) of ``slic`` at temperature 0, for callers that need nothing else."""
    logits = _cluster(features.detach(), grid, compactness, steps, 0.0)[0]
    return _labels(_best(logits)[1], grid, features.size(-2), features.size(-1))


def soft_pool(features: Tensor, superpixels: Superpixels) -> Tensor:
    """Average features over each soft superpixel, giving (B,N,C). An empty superpixel gets 0.

    Args:
        features: maps (B,C,H,W) of the size at which the superpixels were found.
        superpixels: the result of ``slic`` or ``SLIC``.
    """
    check_maps(features, "features")
    for dim in [-2, -1]:
        check_size(features, "features", "(B,C,H,W)", dim, superpixels.labels.size(dim))
    grid = (superpixels.centres.size(-2), superpixels.centres.size(-1))
    shares = to_cells([superpixels.assignment], grid)
    return pool_shares([at_least_float32(features)], shares, grid).to(features.dtype)


def soft_unpool(values: Tensor, superpixels: Superpixels) -> Tensor:
    """Paint the superpixels' values back on the pixels, giving (B,C,H,W), blended by each pixel's shares.

    Args:
        values: one vector for each superpixel, (B,N,C).
        superpixels: the result of ``slic`` or ``SLIC``.
    """
    grid = (superpixels.centres.size(-2), superpixels.centres.size(-1))
    check_size(values, "values", "(B,N,C)", -2, grid[0] * grid[1])
    shares = to_cells([superpixels.assignment], grid)
    height, width = superpixels.labels.size(-2), superpixels.labels.size(-1)
    return paint_shares(at_least_float32(values), shares, grid, height, width).to(values.dtype)


def _cluster(
    features: Tensor, grid: tuple[int, int], compactness: float, steps: int, temperature: float
) -> tuple[Tensor, Tensor]:
    """Every pixel's logits (BN,9,P) for its candidates, and the centres (B,N,C)."""
    check_maps(features, "features")
    check_temperature(temperature)
    if min(grid[0], grid[1]) < 1 or not compactness > 0:
        raise ValueError(f"expected a grid and a compactness above 0, got {grid} and {compactness}")
    values = at_least_float32(features)
    origin = values.detach().mean([-2, -1], keepdim=True)
    pixels = to_cells(_with_position((values - origin).mul_(1 / compactness), grid), grid)
    neighbours = neighbours_of_cells(grid, features.device)
    # The centres need only a sample of each cell; the last assignment sees every pixel.
    sample = _sample(pixels, cell_shape(features.size(-2), features.size(-1), grid))
    centres = sample.mean(-1)
    for _ in range(steps):
        shares = _assign(_logits(centres, sample, neighbours, temperature), temperature)[0]
        shares = shares.unflatten(0, [sample.size(0), sample.size(1)])
        sums = sum_by_superpixel(sample, shares, neighbours).add(centres, alpha=1e-3)  # an empty one stays
        centres = sums / sums[..., -1:]
    logits = _logits(centres, pixels, neighbours, temperature)
    return logits, origin.flatten(1).unsqueeze(1).add(centres[..., :-3], alpha=compactness)


def _logits(centres: Tensor, pixels: Tensor, neighbours: Tensor, temperature: float) -> Tensor:
    """``-distance^2 / temperature`` in bits, up to a term that all of a pixel's candidates share."""
    keys = torch.cat([centres[..., :-1], (centres * centres).sum(-1, keepdim=True) * -0.5], -1)
    keys = pad(keys, [0, 0, 0, 1])
    keys[:, -1, -1] = -1e15  # the cell beyond the grid wins nothing
    if temperature > 0:
        keys = keys * (2 / math.log(2) / temperature)
    # With one batch dimension the product is no view, so that autograd lets it change in place at no cost.
    return matmul(keys.index_select(1, neighbours).view(-1, 9, keys.size(-1)), pixels.flatten(0, 1))


def _best(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's highest logit and its candidate, both (BN,1,P); a tie goes to the first.

    On a CPU, pooling in channels-last order is ten times as fast as ``max`` or ``argmax``.
    """
    if is_onnx():  # where it is the other way round
        highest, best = logits.max(1, keepdim=True)
        return highest, best
    highest, best = max_pool2d_with_indices(logits.detach().unsqueeze(1).permute(0, 3, 1, 2), [1, 9])
    return highest.squeeze(2).mT, best.squeeze(2).mT


def _assign(logits: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """The shares (BN,9,P) and the best candidates. It overwrites ``logits``, as fresh memory is slow."""
    highest, best = _best(logits)
    if temperature == 0:
        return in_graph_of(torch.zeros_like(logits).scatter_(1, best, 1.0), logits), best
    weights = torch.threshold_(logits.sub_(highest), -60.0, -1000.0).exp2_()  # subnormal shares are slow
    return weights * weights.sum(1, keepdim=True).reciprocal_(), best


def _labels(best: Tensor, grid: tuple[int, int], height: int, width: int) -> Tensor:
    count = grid[0] * grid[1]
    cells = neighbours_of_cells(grid, best.device).clamp(max=count - 1)  # NaN features may pick any candidate
    best = best.unflatten(0, [-1, count])
    labels = cells.view(count, 1, 9).float().expand(best.size(0), -1, -1, -1).gather(-1, best)
    return from_cells(labels, grid, height, width).squeeze(1).long()


def _with_position(values: Tensor, grid: tuple[int, int]) -> list[Tensor]:
    """The values, then y and x in cells from the image's centre, and a channel of ones."""
    ones = values.new_ones([1]).expand(values.size(0), 1, values.size(-2), values.size(-1))
    y, x = pixel_centres(values, -2) * grid[0], pixel_centres(values, -1) * grid[1]
    return [values, y.unsqueeze(-1).expand_as(ones), x.expand_as(ones), ones]


def _sample(pixels: Tensor, cell: tuple[int, int]) -> Tensor:
    """A 5x5 lattice of each cell's pixels."""
    lattice = torch.arange(1, 10, 2, device=pixels.device)
    index = (lattice * cell[0] // 10).unsqueeze(-1) * cell[1] + lattice * cell[1] // 10
    return pixels.gather(-1, index.flatten().expand(pixels.size(0), pixels.size(1), pixels.size(2), -1))
