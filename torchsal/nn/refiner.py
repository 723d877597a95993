"""Upsampling of a network's coarse logits along the image's edges."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from torchsal.functional.cells import paint_shares, pool_shares
from torchsal.functional.checks import check_images, check_maps, check_size
from torchsal.functional.harmonic import soft_harmonic_solve
from torchsal.functional.linalg import at_least_float32, decay, squared_distances
from torchsal.functional.maps import enlarge, pixel_positions, resize
from torchsal.nn.constrained import Fraction, Positive
from torchsal.nn.superpixels import SLIC


class HarmonicRefiner(nn.Module):
    """Bring logits (B,C,h,w) to the size of their images (B,3,H,W), with boundaries on the images' edges.

    The logits are averaged over superpixels, giving y, and replaced by the h that minimises
    ``sum_i c_i |h_i - y_i|^2 + sum_{i<j} w_ij |h_i - h_j|^2`` (Jiang eq. 2 with soft labels). The
    confidence c is low where the logits are near 0, and w links nearby superpixels that are alike, so
    doubtful places follow the sure ones of their colour.

    Its 13 constants work untrained, and all can be learned.

    Args:
        mean: what was subtracted from each channel of images in [0,1], if they are normalised.
        std: what each channel was then divided by.
        size: the side of the square on which edges are found.
        grid: superpixels along each side. The solve costs its sixth power; up to about 40 is practical.
        confidence: the learnable c of a sure logit; a lower one smooths further.
        strength: the learnable share of h in the result, beside the given logits.
        hard: assign each pixel to one superpixel.

    >>> HarmonicRefiner()(torch.randn(2, 5, 6, 8), torch.rand(2, 3, 96, 128)).shape
    torch.Size([2, 5, 96, 128])
    """

    def __init__(
        self,
        mean: Sequence[float] = (0.0, 0.0, 0.0),
        std: Sequence[float] = (1.0, 1.0, 1.0),
        size: int = 240,
        grid: int = 24,
        confidence: float = 1.2,
        strength: float = 0.5,
        hard: bool = False,
    ) -> None:
        super().__init__()
        if len(mean) != 3 or len(std) != 3 or not min(std) > 0:
            raise ValueError(f"expected three means and three deviations above 0, got {mean} and {std}")
        if not 1 <= grid <= size:
            raise ValueError(f"expected a grid from 1 to the size, {size}, got {grid}")
        self.mean, self.std = [float(value) for value in mean], [float(value) for value in std]
        self.size = size
        self.superpixels = SLIC(grid=(grid, grid), compactness=1.0, steps=2, temperature=0.3, hard=hard)
        self.pixel_scales = Positive((8.0, 16.0, 16.0, 1.5))  # of brightness, two colour axes and belief
        self.node_scales = Positive((10.0, 28.0, 24.0, 3.0))
        self.reach = Positive(3.0)  # in superpixels
        self.confidence = Positive(confidence)
        self.doubt = Positive(3.5)  # how steeply the confidence falls as a logit nears 0
        self.strength = Fraction(strength)
        self.gain = Positive(1.0)

    def forward(self, logits: Tensor, images: Tensor) -> Tensor:
        check_maps(logits, "logits")
        colours = self._colours(images)
        check_size(logits, "logits", "(B,C,h,w)", -4, images.size(0))
        given = at_least_float32(logits)
        coarse = resize(given, self.size, self.size)
        looks = torch.cat([colours.to(coarse.dtype), coarse.sigmoid()], 1)

        scaled = looks * _per_channel(self.pixel_scales(), looks.size(1)).view(-1, 1, 1)
        shares, _, centres = self.superpixels.in_cells(scaled)
        grid = self.superpixels.grid_for(scaled)
        means = pool_shares([looks, coarse], shares, grid)
        nodes, values = means[..., : looks.size(1)], means[..., looks.size(1) :]
        belief = nodes[..., 3:]
        confidence = self.confidence() * (-self.doubt() * 4 * (belief * (1 - belief)).amax(-1)).exp()
        solved = soft_harmonic_solve(self._affinity(nodes, centres), values, confidence)

        # Added as a change, so that logits finer than the working size keep their detail.
        change = (paint_shares(solved, shares, grid, self.size, self.size) - coarse) * self.strength()
        height, width = images.size(-2), images.size(-1)
        refined = enlarge(given, height, width).add_(enlarge(change, height, width))
        return (refined * self.gain()).to(logits.dtype)

    def _colours(self, images: Tensor) -> Tensor:
        """Brightness and two opponent axes. They cost a fraction of Lab, and their gradient is bounded."""
        check_maps(images, "images", 3)
        small = resize(at_least_float32(images), self.size, self.size)
        planes = [small[:, index] * self.std[index] + self.mean[index] for index in range(3)]
        check_images(torch.stack(planes, 1))
        red, green, blue = planes[0], planes[1], planes[2]
        return torch.stack([(red + green + blue) / 3, red - green, (red + green) / 2 - blue], 1)

    def _affinity(self, nodes: Tensor, grid: Tensor) -> Tensor:
        places = pixel_positions(grid).flatten(2).mT * (grid.size(-1) / self.reach())
        points = torch.cat([nodes * _per_channel(self.node_scales(), nodes.size(-1)), places], -1)
        return decay(squared_distances(points), 16.0)  # the factorisation multiplies many of them


def _per_channel(scales: Tensor, channels: int) -> Tensor:
    return torch.cat([scales[:3], scales[3:].expand(channels - 3)])
