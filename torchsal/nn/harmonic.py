"""Layers that solve for harmonic functions on a dense graph."""

import torch
from torch import Tensor, nn

from torchsal.functional.harmonic import harmonic_profits, harmonic_solve, soft_harmonic_solve
from torchsal.nn.constrained import Fraction, Positive


class HarmonicSolve(nn.Module):
    """Spread values over a graph (Jiang eq. 2). Practical up to a few thousand nodes.

    Boolean ``labeled`` clamps those nodes (``functional.harmonic_solve``); floating-point ``labeled`` is each
    node's confidence in its value (``functional.soft_harmonic_solve``).
    """

    def forward(
        self, affinity: Tensor, values: Tensor, labeled: Tensor, valid: Tensor | None = None
    ) -> Tensor:
        """Affinity (...,N,N), values (...,N,K) and labeled (...,N) give (...,N,K)."""
        if labeled.dtype == torch.bool:
            return harmonic_solve(affinity, values, labeled, valid)
        return soft_harmonic_solve(affinity, values, labeled, valid)


class HarmonicProfits(nn.Module):
    """Jiang's profits (eq. 5) with learnable ``theta`` and ``z``; see ``functional.harmonic_profits``."""

    def __init__(self, theta: float = 0.05, z: float = 0.1) -> None:
        super().__init__()
        self.theta = Fraction(theta)
        self.z = Positive(z)

    def forward(self, affinity: Tensor, prior: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        """Affinity (...,N,N) and prior (...,N) give profits (...,N,N). Without a prior, theta is 0."""
        if prior is None:
            return harmonic_profits(affinity, affinity.new_ones(affinity.shape[:-1]), 0.0, self.z(), valid)
        return harmonic_profits(affinity, prior, self.theta(), self.z(), valid)
