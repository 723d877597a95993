"""Layers that solve for harmonic functions on a dense graph."""

import torch
from torch import Tensor, nn

from torchsal.functional.jiang.harmonic import harmonic_profits, harmonic_solve, soft_harmonic_solve
from torchsal.nn.constrained import Fraction, Positive


class HarmonicSolve(nn.Module):
    r"""Spread values over a graph, so that strongly linked nodes agree (Jiang eq. 2).

    Given weights $w$, values $y$ and confidences $c$, it finds the $h$ that minimises

    $$\sum_i c_i \|h_i - y_i\|^2 + \sum_{i<j} w_{ij} \|h_i - h_j\|^2$$

    It has no parameters. Practical up to a few thousand nodes; ``SparseHarmonicSolve`` takes more.
    """

    def forward(
        self, affinity: Tensor, values: Tensor, labeled: Tensor, valid: Tensor | None = None
    ) -> Tensor:
        """Give the values h, (...,N,K). A node with no path to a label gets 0.

        Args:
            affinity: the non-negative weights W of the edges (...,N,N). The graph is undirected, so W and its
                transpose are averaged.
            values: the nodes' own values y, (...,N,K).
            labeled: bool (...,N), true for the nodes that keep their values exactly; or floating-point, each
                node's confidence c >= 0.
            valid: bool (...,N), false for nodes that only fill the batch. They have no effect.
        """
        if labeled.dtype == torch.bool:
            return harmonic_solve(affinity, values, labeled, valid)
        return soft_harmonic_solve(affinity, values, labeled, valid)


class HarmonicProfits(nn.Module):
    r"""Say how well each node of a graph could stand for each other one (Jiang eq. 5).

    The profit $c_{ij}$ is the harmonic solution at node $i$ when node $j$ is held at 1 and a background node
    at 0. With $P$ the transition matrix of a random walk on that graph,

    $$G = (I - (1 - \theta) P)^{-1}, \quad u = \theta G (1 - \text{prior}), \quad
    c_{ij} = u_i + (1 - u_j) \frac{G_{ij}}{G_{jj}}$$

    ``FacilityLocation`` turns the profits into regions.

    Args:
        theta: the learnable chance, between 0 and 1, that a step of the random walk goes to the prior.
        z: the learnable weight of each node's edge to the background. A larger one makes profits fall sooner
            with distance.
    """

    def __init__(self, theta: float = 0.05, z: float = 0.1) -> None:
        super().__init__()
        self.theta = Fraction(theta)
        self.z = Positive(z)

    def forward(self, affinity: Tensor, prior: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        """Give client i's profit from a facility at j, (...,N,N).

        Args:
            affinity: the non-negative weights W of the edges (...,N,N). The graph is undirected, so W and its
                transpose are averaged.
            prior: each node's prior saliency (...,N), from 0 to 1. Without one, theta is 0.
            valid: bool (...,N), false for nodes that only fill the batch. They have no effect.
        """
        if prior is None:  # theta still gets its gradient of 0
            nothing = affinity.new_ones(affinity.shape[:-1])
            return harmonic_profits(affinity, nothing, 0 * self.theta(), self.z(), valid)
        return harmonic_profits(affinity, prior, self.theta(), self.z(), valid)
