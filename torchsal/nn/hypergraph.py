"""Layers of Li's hypergraph."""

from collections.abc import Sequence

from torch import Tensor, nn

from torchsal.functional.checks import check_dense, check_float
from torchsal.functional.hypergraph import (
    hyperedge_saliency,
    hypergraph_incidence,
    overlapping_incidence,
    vertex_saliency,
)
from torchsal.functional.linalg import at_least_float32, matmul
from torchsal.functional.modes import compress_queries, mean_shift
from torchsal.functional.padding import without_padding
from torchsal.nn.constrained import Positive


class MeanShift(nn.Module):
    """Move each point (...,N,D) towards its mode of the kernel density (Li eq. 7-8).

    Args:
        bandwidth: the learnable gamma.
        steps: of eq. 8.
        queries: shift only so many of the points and let the others follow the nearest; by default all.
        temperature: of that choice, relative to the squared bandwidth.
        hard: follow the nearest alone.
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
    """The soft incidence matrix (...,N,S*Q) of points (...,N,D) over S learnable bandwidths (Li eq. 4).

    See ``functional.hypergraph_incidence`` for the arguments; ``hard`` gives a matrix of 0 and 1. With
    ``queries=0`` every point has a hyperedge of its own at each scale: ``functional.overlapping_incidence``.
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
        if self.queries == 0:
            return overlapping_incidence(points, self.gamma(), self.steps, self.temperature, valid)
        return hypergraph_incidence(points, self.gamma(), self.steps, self.queries, self.temperature, valid)


class HyperedgeSaliency(nn.Module):
    """Score hyperedges by their strong edges, less their image border, and sum by vertex (Li eq. 5, 9).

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
        """The vertices' saliency (...,N); see ``functional.hyperedge_saliency`` for the arguments."""
        penalty = border * self.border_weight()
        saliency = hyperedge_saliency(incidence, edges, penalty, self.omega_e(), contacts, self.rectify)
        if self.average:
            by_scale = incidence.unflatten(-1, [self.omega_e.raw.size(0), -1])
            incidence = (by_scale / by_scale.sum(-1, keepdim=True).clamp(min=1e-3)).flatten(-2)
        return vertex_saliency(incidence, saliency)
