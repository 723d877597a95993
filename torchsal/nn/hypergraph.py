"""Layers of Li's hypergraph."""

from collections.abc import Sequence

from torch import Tensor, nn

from torchsal._ops.checks import check_dense, check_float
from torchsal._ops.linalg import at_least_float32, matmul
from torchsal._ops.padding import without_padding
from torchsal.functional.li.hypergraph import (
    hyperedge_saliency,
    hypergraph_incidence,
    overlapping_incidence,
    vertex_saliency,
)
from torchsal.functional.li.modes import compress_queries, mean_shift
from torchsal.nn.constrained import Positive


class MeanShift(nn.Module):
    r"""Move each point towards the nearest peak of their density, so that clusters contract (Li eq. 7-8).

    Each step takes a point $q$ to a weighted mean of the original points $p_i$:

    $$q \leftarrow \frac{\sum_i g_i p_i}{\sum_i g_i}, \qquad
    g_i = \exp\left(-\frac{\|q - p_i\|^2}{2\gamma^2}\right)$$

    Args:
        bandwidth: the kernel's learnable radius gamma, in the units of the points.
        steps: how many steps of mean shift to take.
        queries: shift only so many of the points and let the others follow the nearest; by default all.
        temperature: how softly a point is shared among the queries, relative to the squared bandwidth.
        hard: let each point follow its nearest query alone.
    """

    def __init__(
        self,
        bandwidth: float = 0.1,
        steps: int = 10,
        queries: int | None = None,
        temperature: float = 0.1,
        hard: bool = False,
    ) -> None:
        super().__init__()
        self.gamma = Positive(bandwidth)
        self.steps = steps
        self.queries = queries or 0
        self.temperature = float(temperature)
        self.hard = hard or temperature == 0

    def forward(self, points: Tensor, valid: Tensor | None = None) -> Tensor:
        """Give the moved points (...,N,D).

        Args:
            points: the points (...,N,D).
            valid: bool (...,N), false for points that only fill the batch. They have no effect.
        """
        check_float(points, "points", "(...,N,D)", 2)
        check_dense(points, points.size(-2))
        data, gamma = without_padding(at_least_float32(points), valid), self.gamma()
        if self.queries == 0 or self.queries >= points.size(-2):
            modes = mean_shift(data, gamma, self.steps, valid)
        else:
            softness = gamma.square() * (1.0 if self.hard else self.temperature)
            starts, shares = compress_queries(data, self.queries, softness, self.hard, valid)
            modes = matmul(shares, mean_shift(data, gamma, self.steps, valid, starts))
        return without_padding(modes, valid).to(points.dtype)


class HypergraphIncidence(nn.Module):
    r"""Group points by mean shift at several scales; each group is a hyperedge (Li eq. 4).

    Each point is a vertex $v$, and the vertices that reach the same peak of the density form a hyperedge $e$.
    The result is a soft form of the incidence matrix

    $$H(v, e) = \begin{cases} 1 & \text{if } v \in e \\ 0 & \text{otherwise} \end{cases}$$

    Args:
        bandwidths: the learnable radius gamma of mean shift at each of S scales, in the units of the points.
        steps: how many steps of mean shift to take.
        queries: the most hyperedges Q at one scale. With 0, every point has a hyperedge of its own, as in
            ``functional.overlapping_incidence``.
        temperature: how softly a vertex is shared among hyperedges, relative to the squared bandwidth; 0 is
            exact.
        hard: give a matrix of 0 and 1.
    """

    def __init__(
        self,
        bandwidths: Sequence[float] = (0.04, 0.07, 0.11, 0.16),
        steps: int = 8,
        queries: int = 48,
        temperature: float = 0.1,
        hard: bool = False,
    ) -> None:
        super().__init__()
        self.gamma = Positive(bandwidths)
        self.steps = steps
        self.queries = queries
        self.temperature = 0.0 if hard else float(temperature)

    def forward(self, points: Tensor, valid: Tensor | None = None) -> Tensor:
        """Give each vertex's share in each hyperedge (...,N,SxQ), scale by scale.

        Args:
            points: the vertices' features (...,N,D).
            valid: bool (...,N), false for vertices that only fill the batch. They have no effect.
        """
        if self.queries == 0:
            return overlapping_incidence(points, self.gamma(), self.steps, self.temperature, valid)
        return hypergraph_incidence(points, self.gamma(), self.steps, self.queries, self.temperature, valid)


class HyperedgeSaliency(nn.Module):
    r"""Score hyperedges by their strong edges, less their image border, and sum by vertex (Li eq. 5, 9).

    $$\Gamma(e) = \omega_e \left( \|I_g^* \circ M_g(e)\|_1 - \rho(e) \right), \qquad
    \mathrm{HSa}(v) = \sum_e \Gamma(e)\, H(v, e)$$

    Here $I_g^*$ marks the image's strong edges, $M_g(e)$ is the band along the hyperedge's outline, $\rho(e)$
    counts its pixels on the image's border, and $H$ is the incidence matrix.

    Args:
        omega_e: the learnable weight of each scale.
        border_weight: the learnable weight of the border penalty; eq. 9 has 1.
        rectify: clamp each hyperedge's score at 0.
        average: give a vertex the mean of its hyperedges at each scale, which suits those that overlap.
    """

    def __init__(
        self,
        omega_e: Sequence[float] = (1.0, 1.2, 1.4, 1.6),
        border_weight: float = 1.0,
        rectify: bool = False,
        average: bool = False,
    ) -> None:
        super().__init__()
        self.omega_e = Positive(omega_e)
        self.border_weight = Positive(border_weight)
        self.rectify = rectify
        self.average = average

    def forward(
        self, incidence: Tensor, edges: Tensor, border: Tensor, contacts: Tensor | None = None
    ) -> Tensor:
        """Give the vertices' saliency (...,N).

        Args:
            incidence: each vertex's share in each hyperedge (...,N,SxQ), scale by scale.
            edges: the strong-edge pixels in each hyperedge's band (...,SxQ), from ``band_sums``. Or a graph E
                of the strength between each two vertices (...,N,N), of which a hyperedge h cuts
                $h^T E (1 - h)$.
            border: each vertex's penalty for the image border that it holds (...,N).
            contacts: all band pixels, in either form of ``edges``. If given, a score is divided by the size
                of its band, so that a long boundary does not win by its length.
        """
        penalty = border * self.border_weight()
        saliency = hyperedge_saliency(incidence, edges, penalty, self.omega_e(), contacts, self.rectify)
        if self.average:
            by_scale = incidence.unflatten(-1, [self.omega_e.raw.size(0), -1])
            incidence = (by_scale / by_scale.sum(-1, keepdim=True).clamp(min=1e-3)).flatten(-2)
        return vertex_saliency(incidence, saliency)
