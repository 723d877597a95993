"""What the layers on feature maps share: a fixed square of cells, whatever the size of the maps."""

import torch
from torch import Tensor, nn

from torchsal._ops.checks import check_maps
from torchsal._ops.linalg import at_least_float32
from torchsal._ops.maps import pixel_positions, shrink
from torchsal._ops.resampling import enlarge, resize


class OnGrid(nn.Module):
    """A layer that works on ``grid`` x ``grid`` cells, which are the N nodes of the papers' methods."""

    def __init__(self, grid: int) -> None:
        super().__init__()
        if grid < 3:
            raise ValueError(f"expected a grid of at least 3, got {grid}")
        self.grid = grid

    def cells(self, features: Tensor) -> Tensor:
        """(B,N,C), with a mean of 0 and a root mean square length of 1."""
        check_maps(features, "features")
        return standardise(resize(at_least_float32(features), self.grid, self.grid).flatten(2).mT)

    def shares(self, maps: Tensor, name: str, cells: Tensor) -> Tensor:
        """A (B,1,H,W) map of any size, one value a cell (B,N)."""
        return shrink(maps, name, cells, self.grid).flatten(1)

    def positions(self, cells: Tensor) -> Tensor:
        """Each cell's y and x (B,N,2), from -0.5 to 0.5."""
        return pixel_positions(cells[..., :1].mT.unflatten(2, [self.grid, self.grid])).flatten(2).mT

    def border(self, cells: Tensor) -> Tensor:
        """How many sides of the image each cell touches (B,N)."""
        return (self.positions(cells).abs() > 0.5 - 1 / self.grid).sum(-1).to(cells.dtype)

    def centre(self, cells: Tensor) -> Tensor:
        """A Gaussian (B,N) whose sigma is a quarter of each side."""
        return (self.positions(cells).square().sum(-1) * -8).exp()

    def paint(self, values: Tensor, cells: Tensor, features: Tensor) -> Tensor:
        """Values (B,N,K) as K maps of the size and dtype of ``features``; 0 where those are constant."""
        values = values * (cells.detach().abs().amax([1, 2], keepdim=True) != 0)
        maps = values.mT.unflatten(2, [self.grid, self.grid])
        return enlarge(maps, features.size(-2), features.size(-1)).to(features.dtype)


def standardise(cells: Tensor) -> Tensor:
    """Centre (B,N,C) and scale it to a root mean square length of 1. Mere rounding noise becomes 0."""
    centred = cells - cells.mean(1, keepdim=True)
    power = centred.square().mean(1, keepdim=True).sum(2, keepdim=True)
    noise = 1e-10 * cells.detach().square().mean(1, keepdim=True).sum(2, keepdim=True) + 1e-20
    return centred * ((power > noise) * torch.maximum(power, noise).rsqrt())
