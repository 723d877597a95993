"""SLIC superpixels in plain torch.

The image is cut into grid cells, and a pixel can join only the centres of its own and the eight neighbouring
cells, so one batched product scores every pixel and a second one sums them.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad
from torch.utils._pytree import _register_namedtuple

from torchsal.functional.checks import check_maps, check_size
from torchsal.functional.linalg import at_least_float32, matmul
from torchsal.functional.maps import pixel_centres
from torchsal.functional.relaxation import check_temperature


class Superpixels(NamedTuple):
    """Superpixels numbered row by row on their grid."""

    labels: Tensor  # (B,H,W) long
    assignment: Tensor  # (B,9,H,W), each pixel's share in the 3x3 superpixels around its cell
    centres: Tensor  # (B,C,rows,columns), the features that the pixels were compared with


_register_namedtuple(Superpixels, serialized_type_name="torchsal.Superpixels")  # for torch.export.save


def slic(
    features: Tensor,
    grid: tuple[int, int],
    compactness: float = 0.1,
    steps: int = 4,
    temperature: float = 0.1,
) -> Superpixels:
    """Local k-means on ``|f - f_k|^2 / compactness^2 + |xy - xy_k|^2``, with xy counted in grid cells.

    Superpixels are not forced to be connected, and one can end up empty.

    Args:
        features: (B,C,H,W); colours or activations.
        grid: rows and columns of superpixels.
        compactness: the feature distance that counts as much as one cell; 0.1 suits values in [0,1].
        steps: how often the centres move.
        temperature: of the assignment; 0 is exact.
    """
    check_temperature(temperature)
    height, width = features.size(-2), features.size(-1)
    logits, centres, labels = _cluster(features, grid, compactness, steps, temperature)
    assignment = _from_cells(_assign(logits, temperature), grid, height, width)
    centres = centres.mT.unflatten(-1, [grid[0], grid[1]])
    return Superpixels(labels, assignment.to(features.dtype), centres.to(features.dtype))


def slic_labels(features: Tensor, grid: tuple[int, int], compactness: float = 0.1, steps: int = 4) -> Tensor:
    """The labels (B,H,W) of ``slic`` at temperature 0, for callers that need nothing else."""
    return _cluster(features.detach(), grid, compactness, steps, 0.0)[2]


def soft_pool(features: Tensor, superpixels: Superpixels) -> Tensor:
    """The mean (B,N,C) of ``features`` (B,C,H,W) over each soft superpixel; 0 for an empty one."""
    check_maps(features, "features")
    for dim in [-2, -1]:
        check_size(features, "features", "(B,C,H,W)", dim, superpixels.labels.size(dim))
    grid = (superpixels.centres.size(-2), superpixels.centres.size(-1))
    pixels = _to_cells(pad(at_least_float32(features), [0, 0, 0, 0, 0, 1], value=1.0), grid)
    shares = _to_cells(superpixels.assignment.to(pixels.dtype), grid)
    sums = _sum_by_centre(shares, pixels, _neighbours(grid, features.device))
    return (sums[..., :-1] / sums[..., -1:].clamp(min=1e-6)).to(features.dtype)


def soft_unpool(values: Tensor, superpixels: Superpixels) -> Tensor:
    """Paint one value a superpixel (B,N,C) back on the pixels (B,C,H,W), blended by the assignment."""
    grid = (superpixels.centres.size(-2), superpixels.centres.size(-1))
    check_size(values, "values", "(B,N,C)", -2, grid[0] * grid[1])
    nearby = pad(at_least_float32(values), [0, 0, 0, 1])[:, _neighbours(grid, values.device)]
    painted = matmul(nearby.mT, _to_cells(superpixels.assignment.to(nearby.dtype), grid))
    return _from_cells(painted, grid, superpixels.labels.size(-2), superpixels.labels.size(-1)).to(
        values.dtype
    )


def _cluster(
    features: Tensor, grid: tuple[int, int], compactness: float, steps: int, temperature: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Every pixel's logits (B,N,9,P) for its candidates, the centres (B,N,C), and the labels (B,H,W)."""
    check_maps(features, "features")
    if min(grid[0], grid[1]) < 1 or not compactness > 0:
        raise ValueError(f"expected a grid and a compactness above 0, got {grid} and {compactness}")
    values = at_least_float32(features)
    origin = values.detach().mean([-2, -1], keepdim=True)
    pixels = _to_cells(_with_position((values - origin) * (1 / compactness), grid), grid)
    neighbours = _neighbours(grid, features.device)
    # The centres need only a sample of each cell; the last assignment sees every pixel.
    sample = _sample(pixels, _cell_shape(features, grid))
    centres = sample.mean(-1)
    for _ in range(steps):
        logits = _logits(centres, sample, neighbours)
        shares = (
            _assign(logits, temperature) if temperature > 0 else _is_best(logits)
        )  # a tie counts for both
        sums = _sum_by_centre(shares, sample, neighbours).add(centres, alpha=1e-3)  # an empty one stays put
        centres = sums / sums[..., -1:]
    logits = _logits(centres, pixels, neighbours)
    labels = _labels(logits, neighbours, grid, features.size(-2), features.size(-1))
    return logits, origin.flatten(1).unsqueeze(1).add(centres[..., :-3], alpha=compactness), labels


def _logits(centres: Tensor, pixels: Tensor, neighbours: Tensor) -> Tensor:
    """Minus half the squared distances, up to a term that is the same for all of a pixel's candidates."""
    keys = torch.cat([centres[..., :-1], (centres * centres).sum(-1, keepdim=True) * -0.5], -1)
    keys = pad(keys, [0, 0, 0, 1])
    keys[:, -1, -1] = -1e15  # the cell beyond the grid wins nothing
    return matmul(keys.index_select(1, neighbours.flatten()).unflatten(1, [-1, 9]), pixels)


def _assign(logits: Tensor, temperature: float) -> Tensor:
    if temperature > 0:
        return (logits * (2 / temperature)).softmax(-2)
    return _is_best(_rank_if_best(logits))


def _is_best(logits: Tensor) -> Tensor:
    """1 for the highest of the 9, else 0. Comparisons and argmax are several times slower."""
    logits = logits.detach()
    return (logits - logits.amax(-2, keepdim=True)).sign_().add_(1)


def _rank_if_best(logits: Tensor) -> Tensor:
    """9 down to 1 for the candidates with the best logit, else 0, so that a tie goes to the first."""
    return _is_best(logits).mul_(
        torch.arange(9, 0, -1, dtype=logits.dtype, device=logits.device).unsqueeze(-1)
    )


def _labels(logits: Tensor, neighbours: Tensor, grid: tuple[int, int], height: int, width: int) -> Tensor:
    best = (9 - _rank_if_best(logits).amax(-2)).long().clamp(0, 8)
    cells = neighbours.clamp(max=neighbours.size(0) - 1).float()  # NaN features may pick any candidate
    labels = cells.expand(logits.size(0), -1, -1).gather(-1, best)
    return _from_cells(labels.unsqueeze(-2), grid, height, width).squeeze(1).long()


def _sum_by_centre(shares: Tensor, pixels: Tensor, neighbours: Tensor) -> Tensor:
    sums = matmul(shares, pixels.mT)
    index = neighbours.view(1, -1, 1).expand(sums.size(0), -1, sums.size(-1))
    empty = sums.new_zeros(sums.size(0), sums.size(1) + 1, sums.size(-1))
    return empty.scatter_add_(1, index, sums.flatten(1, 2))[:, :-1]


def _neighbours(grid: tuple[int, int], device: torch.device) -> Tensor:
    """The 3x3 cells (N,9) around each cell; N stands for those beyond the grid."""
    cells = torch.arange(grid[0] * grid[1], device=device).view(grid[0], grid[1])
    return pad(cells, [1, 1, 1, 1], value=float(cells.numel())).unfold(0, 3, 1).unfold(1, 3, 1).reshape(-1, 9)


def _with_position(values: Tensor, grid: tuple[int, int]) -> Tensor:
    """Append y and x, in cells from the image's centre, and a channel of ones."""
    ones = values.new_ones([1]).expand(values.size(0), 1, values.size(-2), values.size(-1))
    y, x = pixel_centres(values, -2) * grid[0], pixel_centres(values, -1) * grid[1]
    return torch.cat([values, y.unsqueeze(-1).expand_as(ones), x.expand_as(ones), ones], 1)


def _cell_shape(maps: Tensor, grid: tuple[int, int]) -> tuple[int, int]:
    return (maps.size(-2) + grid[0] - 1) // grid[0], (maps.size(-1) + grid[1] - 1) // grid[1]


def _sample(pixels: Tensor, cell: tuple[int, int]) -> Tensor:
    """A 5x5 lattice of each cell's pixels."""
    lattice = torch.arange(1, 10, 2, device=pixels.device)
    index = (lattice * cell[0] // 10).unsqueeze(-1) * cell[1] + lattice * cell[1] // 10
    return pixels.gather(-1, index.flatten().expand(pixels.size(0), pixels.size(1), pixels.size(2), -1))


def _to_cells(maps: Tensor, grid: tuple[int, int]) -> Tensor:
    """(B,C,H,W) to (B,N,C,P). Rows and columns are repeated until the cells are equal."""
    tall, wide = _cell_shape(maps, grid)
    maps = _resample(maps, grid[0] * tall, grid[1] * wide)
    cells = maps.reshape(maps.size(0), maps.size(1), grid[0], tall, grid[1], wide).permute(0, 2, 4, 1, 3, 5)
    return cells.reshape(maps.size(0), grid[0] * grid[1], maps.size(1), tall * wide)


def _from_cells(cells: Tensor, grid: tuple[int, int], height: int, width: int) -> Tensor:
    """The inverse of ``_to_cells``."""
    tall, wide = (height + grid[0] - 1) // grid[0], (width + grid[1] - 1) // grid[1]
    maps = cells.reshape(cells.size(0), grid[0], grid[1], cells.size(2), tall, wide).permute(0, 3, 1, 4, 2, 5)
    return _resample(
        maps.reshape(cells.size(0), cells.size(2), grid[0] * tall, grid[1] * wide), height, width
    )


def _resample(maps: Tensor, height: int, width: int) -> Tensor:
    if not torch.compiler.is_compiling() and maps.size(-2) == height and maps.size(-1) == width:
        return maps
    return interpolate(maps, [height, width], mode="nearest-exact")
