"""The papers' layers on a network's feature maps: (B,C,h,w) in, a saliency cue (B,1,h,w) out.

Each averages the maps onto a fixed ``grid`` x ``grid`` of cells, so its cost does not depend on their size.
Features are centred and scaled per image, so the defaults suit any width and magnitude. Constant maps give 0.
"""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from torchsal.functional.contrast import colour_contrast, region_means
from torchsal.functional.linalg import decay, distances, squared_distances
from torchsal.nn.constrained import Positive
from torchsal.nn.facility import FacilityLocation
from torchsal.nn.grid import OnGrid
from torchsal.nn.harmonic import HarmonicProfits
from torchsal.nn.hypergraph import HyperedgeSaliency, HypergraphIncidence
from torchsal.nn.svm import LSSVM


class LSSVM2d(OnGrid):
    """Fit an LS-SVM to each image's own features, foreground against background (Li section 2).

    The result is its decision: about +1 for features like the foreground's and -1 for the background's.

    Args:
        c: the learnable C. The weights of each class sum to 1.
        kernel: ``"linear"`` or ``"rbf"``.
        gamma: the learnable bandwidth of the RBF kernel.
        grid: cells along each side.

    >>> LSSVM2d()(torch.rand(2, 64, 15, 20)).shape
    torch.Size([2, 1, 15, 20])
    """

    def __init__(
        self, c: float = 10.0, kernel: Literal["linear", "rbf"] = "linear", gamma: float = 1.0, grid: int = 16
    ) -> None:
        super().__init__(grid)
        self.svm = LSSVM(c, kernel, gamma)
        self.svm.bounded = True  # the cells are standardised

    def forward(
        self, features: Tensor, foreground: Tensor | None = None, background: Tensor | None = None
    ) -> Tensor:
        """``foreground`` and ``background`` (B,1,H,W) >= 0 weigh each place as an example of its class.

        By default they are the image's centre and its border.
        """
        cells = self.cells(features)
        ones = self.centre(cells) if foreground is None else self.shares(foreground, "foreground", cells)
        others = self.border(cells) if background is None else self.shares(background, "background", cells)
        return self.paint(self.decisions(cells, ones, others).unsqueeze(-1), cells, features)

    def decisions(self, cells: Tensor, ones: Tensor, others: Tensor) -> Tensor:
        """The decisions (B,N) for cells (B,N,C), each weighed (B,N) as an example of either class."""
        ones, others = _sum_to_one(ones), _sum_to_one(others)
        # Under a squared loss, a sample in both classes counts as one with the mean label.
        return self.svm(cells, (ones - others) / (ones + others), ones + others)


class HypergraphSaliency2d(OnGrid):
    """Group the features by mean shift, and score each by the contrast along its outline (Li section 3).

    The result is the mean over the scales: around 1 for a distinct group, and negative for one that lies
    along the image's border.

    Args:
        bandwidths: the learnable gamma of each scale.
        queries: the most groups at one scale.
        grid: cells along each side.
        hard: give each cell to one group a scale.

    >>> HypergraphSaliency2d()(torch.rand(2, 64, 15, 20)).shape
    torch.Size([2, 1, 15, 20])
    """

    def __init__(
        self,
        bandwidths: Sequence[float] = (0.3, 0.4, 0.5),
        queries: int = 16,
        grid: int = 16,
        hard: bool = False,
    ) -> None:
        super().__init__(grid)
        self.incidence = HypergraphIncidence(bandwidths, 4, queries, temperature=0.5, hard=hard)
        self.saliency = HyperedgeSaliency([1 / len(bandwidths)] * len(bandwidths), border_weight=2.0)

    def forward(self, features: Tensor) -> Tensor:
        cells = self.cells(features)
        positions, border = self.positions(cells) * self.grid, self.border(cells)
        contacts = ((squared_distances(positions) - 1).abs() < 0.5).to(cells.dtype)
        scores = self.saliency(self.incidence(cells), distances(cells) * contacts, border, contacts)
        return self.paint(scores.unsqueeze(-1), cells, features)


class FacilityLocation2d(OnGrid):
    """Find regions by facility location on harmonic profits, and score each as a whole (Jiang section 3).

    The result, in [0,1], is a region's contrast with the others times its mean prior.

    Args:
        cost: the learnable lambda; a lower one opens more regions.
        max_open: the most regions.
        bandwidth: the learnable feature distance over which neighbouring cells stop being linked.
        grid: cells along each side.
        hard: run the exact greedy steps.

    >>> FacilityLocation2d()(torch.rand(2, 64, 15, 20)).shape
    torch.Size([2, 1, 15, 20])
    """

    def __init__(
        self,
        cost: float = 1.0,
        max_open: int = 12,
        bandwidth: float = 0.7,
        grid: int = 16,
        hard: bool = False,
    ) -> None:
        super().__init__(grid)
        self.bandwidth = Positive(bandwidth)
        self.profits = HarmonicProfits()
        self.facilities = FacilityLocation(cost, max_open, temperature=0.2, hard=hard)

    def forward(self, features: Tensor, prior: Tensor | None = None) -> Tensor:
        """``prior`` (B,1,H,W) in [0,1] is a first guess at the saliency; by default the image's centre."""
        cells = self.cells(features)
        guess = self.centre(cells) if prior is None else self.shares(prior, "prior", cells)
        gaps = distances(cells)
        regions = self.regions(gaps, guess)
        saliency = colour_contrast(regions, gaps) * region_means(regions, guess)
        return self.paint((regions * saliency.unsqueeze(1)).sum(-1, keepdim=True), cells, features)

    def regions(self, gaps: Tensor, prior: Tensor) -> Tensor:
        """Each cell's share in each region (B,N,K), from feature distances (B,N,N) and a prior (B,N)."""
        near = squared_distances(self.positions(gaps[:1]) * self.grid) < 6
        affinity = decay((gaps / self.bandwidth()).square()) * near
        return self.facilities(self.profits(affinity, prior)).regions


def _sum_to_one(weights: Tensor) -> Tensor:
    weights = weights + 1e-6  # an empty class becomes the whole image
    return weights / weights.sum(-1, keepdim=True)
