"""The harmonic layer for large graphs."""

from torch import Tensor, nn

from torchsal.functional.sparse import sparse_harmonic_solve


class SparseHarmonicSolve(nn.Module):
    """``HarmonicSolve`` on an edge list, practical up to millions of edges; eager mode only.

    See ``functional.sparse_harmonic_solve`` for the arguments. It raises ``ConvergenceError`` rather than
    return an unfinished solution.
    """

    def __init__(self, tolerance: float = 1e-6, max_steps: int = 500) -> None:
        super().__init__()
        self.tolerance = tolerance
        self.max_steps = max_steps

    def forward(
        self, edges: Tensor, weights: Tensor, values: Tensor, labeled: Tensor, valid: Tensor | None = None
    ) -> Tensor:
        """Edges (2,E), weights (...,E), values (...,N,K) and labeled (...,N) give (...,N,K)."""
        return sparse_harmonic_solve(edges, weights, values, labeled, valid, self.tolerance, self.max_steps)
