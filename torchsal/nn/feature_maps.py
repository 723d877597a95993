"""The papers' layers on a network's feature maps: (B,C,h,w) in, a saliency cue (B,1,h,w) out.

Each averages the maps onto a fixed ``grid`` x ``grid`` of cells, so its cost does not depend on their size.
Features are centred and scaled per image, so the defaults suit any width and magnitude. Constant maps give 0.
"""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from torchsal._ops.linalg import decay, distances, squared_distances
from torchsal.functional.jiang.contrast import colour_contrast, region_means
from torchsal.nn.constrained import Positive
from torchsal.nn.facility import FacilityLocation
from torchsal.nn.grid import OnGrid
from torchsal.nn.harmonic import HarmonicProfits
from torchsal.nn.hypergraph import HyperedgeSaliency, HypergraphIncidence
from torchsal.nn.svm import LSSVM


class LSSVM2d(OnGrid):
    r"""Fit a least-squares SVM to each image's own features, object against background (Li section 2).

    With $x_l$ the features of cell $l$, and $p_l$ and $q_l$ its weights as an example of the object and of
    the background, the decision $f(x) = w \cdot x + b$ minimises

    $$\frac{1}{2} \|w\|^2 + \frac{C}{2} \sum_l \left( p_l (f(x_l) - 1)^2 + q_l (f(x_l) + 1)^2 \right)$$

    The features are centred and scaled in each image first, and the weights of each class are scaled to sum
    to 1.

    Args:
        c: the learnable C; a larger one fits the examples more closely.
        kernel: how cells are compared: ``"linear"`` or ``"rbf"``.
        gamma: the learnable bandwidth of the RBF kernel.
        grid: the number of cells along each side, onto which the features are averaged.

    >>> import torch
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
        """Give the decisions (B,1,h,w): about +1 where the features are like the object's, and -1 elsewhere.

        Args:
            features: a network's feature maps (B,C,h,w), of any size and magnitude.
            foreground: how much each place counts as an example of the object, (B,1,H,W) of any size and at
                least 0. By default it is the image's centre.
            background: the same for the background. By default it is the image's border.
        """
        cells = self.cells(features)
        positives = self.centre(cells) if foreground is None else self.shares(foreground, "foreground", cells)
        negatives = self.border(cells) if background is None else self.shares(background, "background", cells)
        return self.paint(self.decisions(cells, positives, negatives).unsqueeze(-1), cells, features)

    def decisions(self, cells: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
        """The decisions (B,N) for cells (B,N,C), each weighed (B,N) as an example of either class."""
        positives, negatives = _sum_to_one(positives), _sum_to_one(negatives)
        # Under a squared loss, a sample in both classes counts as one with the mean label.
        return self.svm(cells, (positives - negatives) / (positives + negatives), positives + negatives)


class HypergraphSaliency2d(OnGrid):
    r"""Group features by mean shift, and score each group by the contrast along its outline (Li section 3).

    A group $e$ scores the feature distance $d$ across its outline $\partial e$, less a penalty $\rho$ for its
    cells on the image's border, over the outline's length. A cell $v$ gets the weighted sum of its groups'
    scores:

    $$\sum_e \omega_e\, H(v, e)\, \frac{\sum_{\partial e} d - \rho(e)}{|\partial e| + 1}$$

    Args:
        bandwidths: the learnable radius of mean shift at each scale. The features are first scaled to a
            length of about 1 in each image.
        queries: the most groups at one scale.
        grid: the number of cells along each side, onto which the features are averaged.
        hard: true puts each cell wholly into one group at each scale.

    >>> import torch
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
        """Give a cue (B,1,h,w): around 1 in a distinct group, and negative in one along the image's border.

        Args:
            features: a network's feature maps (B,C,h,w), of any size and magnitude.
        """
        cells = self.cells(features)
        positions, border = self.positions(cells) * self.grid, self.border(cells)
        contacts = ((squared_distances(positions) - 1).abs() < 0.5).to(cells.dtype)
        scores = self.saliency(self.incidence(cells), distances(cells) * contacts, border, contacts)
        return self.paint(scores.unsqueeze(-1), cells, features)


class FacilityLocation2d(OnGrid):
    r"""Find regions by facility location on harmonic profits, and score each as a whole (Jiang section 3).

    A region $r$ scores its contrast $f_c$ with the other regions, times its mean prior $\bar p$. A cell $v$
    gets the scores of the regions in which it has a share $a$:

    $$\sum_r a(v, r)\, f_c(r)\, \bar p(r)$$

    Args:
        cost: the learnable price of opening a region; a lower one opens more.
        max_open: the most regions that may open.
        bandwidth: the learnable feature distance over which neighbouring cells stop being linked.
        grid: the number of cells along each side, onto which the features are averaged.
        hard: true runs the exact greedy steps.

    >>> import torch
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
        """Give a cue (B,1,h,w), from 0 to 1.

        Args:
            features: a network's feature maps (B,C,h,w), of any size and magnitude.
            prior: a first guess at the saliency (B,1,H,W), of any size and from 0 to 1. By default it is the
                image's centre.
        """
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
