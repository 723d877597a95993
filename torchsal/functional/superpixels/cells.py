"""Pixels grouped by grid cell, (B,N,C,P), and their shares (B,N,9,P) in the 3x3 superpixels around it."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchsal._ops.linalg import matmul
from torchsal._ops.resampling import resize_nearest


def cell_shape(height: int, width: int, grid: tuple[int, int]) -> tuple[int, int]:
    """The rows and columns of pixels in a cell."""
    return (height + grid[0] - 1) // grid[0], (width + grid[1] - 1) // grid[1]


def to_cells(maps: list[Tensor], grid: tuple[int, int]) -> Tensor:
    """Join (B,C,H,W) maps by channel as (B,N,C,P). Rows and columns repeat until the cells are equal."""
    tall, wide = cell_shape(maps[0].size(-2), maps[0].size(-1), grid)
    parts = [resize_nearest(part, grid[0] * tall, grid[1] * wide) for part in maps]
    parts = [part.unflatten(3, [grid[1], wide]).unflatten(2, [grid[0], tall]) for part in parts]
    cells = torch.cat([part.permute(0, 2, 4, 1, 3, 5) for part in parts], 3)
    return cells.flatten(4).flatten(1, 2)


def from_cells(cells: Tensor, grid: tuple[int, int], height: int, width: int) -> Tensor:
    """The inverse of ``to_cells``."""
    tall, wide = cell_shape(height, width, grid)
    maps = cells.reshape(cells.size(0), grid[0], grid[1], cells.size(2), tall, wide).permute(0, 3, 1, 4, 2, 5)
    return resize_nearest(
        maps.reshape(cells.size(0), cells.size(2), grid[0] * tall, grid[1] * wide), height, width
    )


def neighbours_of_cells(grid: tuple[int, int], device: torch.device) -> Tensor:
    """The 3x3 cells around each cell, (9N,); N stands for those beyond the grid."""
    cells = torch.arange(grid[0] * grid[1], device=device).view(grid[0], grid[1])
    return pad(cells, [1, 1, 1, 1], value=float(cells.numel())).unfold(0, 3, 1).unfold(1, 3, 1).flatten()


def sum_by_superpixel(pixels: Tensor, shares: Tensor, neighbours: Tensor) -> Tensor:
    """Each superpixel's sum (B,N,C) of its shares of the pixels."""
    sums = matmul(shares, pixels.mT).flatten(1, 2)
    empty = sums.new_zeros(sums.size(0), shares.size(1) + 1, sums.size(-1))
    return empty.scatter_add_(1, neighbours.unsqueeze(-1).expand_as(sums), sums)[:, :-1]


def pool_shares(maps: list[Tensor], shares: Tensor, grid: tuple[int, int]) -> Tensor:
    """The mean (B,N,C) of ``maps`` (B,C,H,W) over each superpixel; 0 for an empty one."""
    pixels = to_cells(maps + [maps[0].new_ones([1]).expand_as(maps[0][:, :1])], grid)  # noqa: RUF005
    sums = sum_by_superpixel(pixels, shares.to(pixels.dtype), neighbours_of_cells(grid, pixels.device))
    return sums[..., :-1] / sums[..., -1:].clamp(min=1e-6)


def paint_shares(values: Tensor, shares: Tensor, grid: tuple[int, int], height: int, width: int) -> Tensor:
    """Blend one value a superpixel (B,N,C) into maps (B,C,H,W)."""
    nearby = pad(values, [0, 0, 0, 1]).index_select(1, neighbours_of_cells(grid, values.device))
    return from_cells(matmul(nearby.unflatten(1, [-1, 9]).mT, shares), grid, height, width)
