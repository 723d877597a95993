"""Upsampling of a network's coarse logits along the image's edges."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchsal._ops.batches import join, split_on_cpu
from torchsal._ops.checks import check_images, check_maps, check_size
from torchsal._ops.linalg import at_least_float32, decay, matmul, squared_distances
from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import enlarge, resize
from torchsal.functional.jiang.harmonic import soft_harmonic_solve
from torchsal.functional.superpixels.cells import paint_shares, pool_shares
from torchsal.nn.constrained import Fraction, Positive
from torchsal.nn.refiner.classes import colour_classes, group_margins
from torchsal.nn.refiner.network import WEIGHTS, OutlineNetwork
from torchsal.nn.superpixels import SLIC


class HarmonicRefiner(nn.Module):
    r"""Enlarge a network's coarse logits to the size of their images, with outlines on the images' edges.

    The layer works in two steps. First, it averages the logits over superpixels, giving $y$, and moves them
    towards the $h$ that minimises (Jiang eq. 2 with soft labels)

    $$\sum_i c_i \|h_i - y_i\|^2 + \sum_{i<j} w_{ij} \|h_i - h_j\|^2$$

    The confidence $c$ is low where the logits are near 0, and $w$ links nearby superpixels that look alike,
    so doubtful places follow the sure ones of their colour.

    Then a small network, whose trained weights ship with the layer, keeps as much of that move as helps and
    draws the outline at the images' own resolution. The sigmoid of the result is a soft matte.

    One channel is an object against its background. Several are classes that exclude each other, as under a
    softmax; a class that is masked with ``-inf`` stays masked. The 13 constants of the first step can be
    learned, and the network's weights stay fixed.

    Args:
        mean: what was subtracted from each channel of images in [0,1], if they are normalised.
        std: what each channel was then divided by.
        size: the side of the square copy on which superpixels are found. A smaller one also shrinks the
            coarse stages of the network, so it is faster and a little less exact.
        grid: the number of superpixels along each side. The solve costs its sixth power, so up to 40 is
            practical.
        confidence: the starting value of $c$ for a sure logit. A lower one smooths further.
        strength: the starting share of the way from the given logits to $h$. Above one half, more and more of
            that move reaches the result whatever the network makes of it.
        hard: true puts each pixel wholly into one superpixel.
        multilabel: true treats each channel as an object of its own, as under a sigmoid.
        detail: false leaves out the network, and with it all that was fitted to masks. Outlines are then no
            finer than ``size``, thin objects may be lost, and every channel is treated on its own.
        stages: the network's stages, 3 or 1. Three mend logits that are blurred or misplaced. One is for
            sharp logits on about 100x100 cells or more: it changes them less, and is faster.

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
        multilabel: bool = False,
        detail: bool = True,
        stages: int = 3,
    ) -> None:
        super().__init__()
        if len(mean) != 3 or len(std) != 3 or not min(std) > 0:
            raise ValueError(f"expected three means and three deviations above 0, got {mean} and {std}")
        if not 1 <= grid <= size:
            raise ValueError(f"expected a grid from 1 to the size, {size}, got {grid}")
        if stages not in WEIGHTS:
            raise ValueError(f"expected 1 or 3 stages, got {stages}")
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
        self.multilabel = multilabel
        self.detail = self._outline_network(stages).load_shipped() if detail else None

    def forward(self, logits: Tensor, images: Tensor) -> Tensor:
        """Give logits (B,C,H,W) of the same dtype, at the size of the images.

        Args:
            logits: a network's scores (B,C,h,w) before the sigmoid or softmax, of any size.
            images: the RGB images (B,3,H,W), in [0,1] unless ``mean`` and ``std`` say otherwise.
        """
        check_maps(logits, "logits")
        check_maps(images, "images", 3)
        check_size(logits, "logits", "(B,C,h,w)", -4, images.size(0))
        height, width = images.size(2), images.size(3)
        given = at_least_float32(logits)
        finite = given.clamp(min=-1e4)  # interpolation turns -inf into NaN
        photos = self._in_unit_range(images.to(given.dtype))
        masked = (given.detach().flatten(2).amax(2, keepdim=True) + 1e4).clamp(max=0)  # for a whole channel
        if self.detail is None or self.multilabel or logits.size(1) == 1:
            change = torch.addcmul(masked, self._change(finite, photos), self.gain())
        else:
            change = self._change_of_classes(finite, photos, masked)
        refined = change.add_(enlarge(finite * self.gain(), height, width).flatten(2))
        return refined.unflatten(2, [height, width]).to(logits.dtype)

    def _change(self, logits: Tensor, images: Tensor) -> Tensor:
        """What to add (B,C,HW) to the enlarged logits of C separate objects."""
        given, photos = split_on_cpu(logits), split_on_cpu(images)
        return join([self._change_of_part(given[part], photos[part]) for part in range(len(given))])

    def _change_of_part(self, logits: Tensor, images: Tensor) -> Tensor:
        height, width = images.size(2), images.size(3)
        if self.detail is None:
            return enlarge(self.harmonic_change(logits, images), height, width).flatten(2)
        logits = logits.clamp(-32.0, 32.0)
        start = self.harmonic_change(logits, images)
        kept = (2 * self.strength() - 1).clamp(min=0).to(logits.dtype)
        repeated = images.unsqueeze(1).expand(-1, logits.size(1), -1, -1, -1).flatten(0, 1)
        change = self.detail(
            logits.flatten(0, 1).unsqueeze(1), start.flatten(0, 1).unsqueeze(1), repeated, kept
        )
        belief = logits.flatten(2).sigmoid()
        has_outline = 4 * (belief.amax(2, keepdim=True) - belief.amin(2, keepdim=True))
        return change.reshape(logits.size(0), logits.size(1), -1) * has_outline.clamp(max=1)

    def _change_of_classes(self, logits: Tensor, images: Tensor, masked: Tensor) -> Tensor:
        """The same for classes. Each takes half its group's change, as the group opposite moves too."""
        groups = min(logits.size(1), 4)
        colours = colour_classes(logits, groups)
        members = colours.unsqueeze(-1) == torch.arange(groups, device=logits.device)
        change = self._change(group_margins(logits, colours, groups), images)
        planes = pad(
            change * (self.gain() / 2), [0, 0, 0, 1], value=1.0
        )  # the ones spare a pass over all classes
        return matmul(torch.cat([members.to(change.dtype), masked], 2), planes)

    def _outline_network(self, stages: int) -> OutlineNetwork:
        return OutlineNetwork(4 * max(self.size // 10, 4), stages)

    def _in_unit_range(self, images: Tensor) -> Tensor:
        if self.mean == [0.0, 0.0, 0.0] and self.std == [1.0, 1.0, 1.0]:
            return images
        return torch.stack([images[:, each] * self.std[each] + self.mean[each] for each in range(3)], 1)

    def harmonic_change(self, logits: Tensor, images: Tensor) -> Tensor:
        """``strength (h - logits)`` on the square of side ``size``, for images in [0,1]."""
        small, coarse = resize(images, self.size, self.size), resize(logits, self.size, self.size)
        check_images(small)
        red, green, blue = small.split(1, 1)  # opponent axes cost a fraction of Lab, with a bounded gradient
        looks = torch.cat(
            [(red + green + blue) / 3, red - green, (red + green) / 2 - blue, coarse.sigmoid()], 1
        )

        scaled = looks * _per_channel(self.pixel_scales(), looks.size(1)).view(-1, 1, 1)
        shares, _, centres = self.superpixels.in_cells(scaled)
        grid = self.superpixels.grid_for(scaled)
        means = pool_shares([looks, coarse], shares, grid)
        nodes, values = means[..., : looks.size(1)], means[..., looks.size(1) :]
        belief = nodes[..., 3:]
        confidence = self.confidence() * (-self.doubt() * 4 * (belief * (1 - belief)).amax(-1)).exp()
        solved = soft_harmonic_solve(self._affinity(nodes, centres), values, confidence)
        return (paint_shares(solved, shares, grid, self.size, self.size) - coarse) * self.strength()

    def _affinity(self, nodes: Tensor, grid: Tensor) -> Tensor:
        places = pixel_positions(grid).flatten(2).mT * (grid.size(-1) / self.reach())
        points = torch.cat([nodes * _per_channel(self.node_scales(), nodes.size(-1)), places], -1)
        return decay(squared_distances(points), 16.0)  # the factorisation multiplies many of them


def _per_channel(scales: Tensor, channels: int) -> Tensor:
    return torch.cat([scales[:3], scales[3:].expand(channels - 3)])
