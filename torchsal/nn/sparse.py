"""The harmonic layer for large graphs."""

from torch import Tensor, nn

from torchsal.functional.solvers.sparse import sparse_harmonic_solve


class SparseHarmonicSolve(nn.Module):
    r"""Spread values over a graph that is given as a list of edges, of which there may be millions.

    Like ``HarmonicSolve``, it finds the $h$ that minimises

    $$\sum_i c_i \|h_i - y_i\|^2 + \sum_{(i,j)} w_{ij} \|h_i - h_j\|^2$$

    It runs in eager mode only, and raises ``ConvergenceError`` rather than return an unfinished solution.

    Args:
        tolerance: the solve stops once its estimated error is below this share of the solution's largest
            entry.
        max_steps: the most steps of conjugate gradients that it may take.
    """

    def __init__(self, tolerance: float = 1e-6, max_steps: int = 500) -> None:
        super().__init__()
        self.tolerance = tolerance
        self.max_steps = max_steps

    def forward(
        self, edges: Tensor, weights: Tensor, values: Tensor, labeled: Tensor, valid: Tensor | None = None
    ) -> Tensor:
        r"""Give the value (...,N,K) of every node.

        Args:
            edges: the two nodes of each edge, as integers (2,E) that the whole batch shares. List each
                undirected edge once, as repeats add up.
            weights: each edge's weight $w \ge 0$, (...,E). One under 1e-30 counts as 0.
            values: the values $y$ to spread, (...,N,K).
            labeled: (...,N). Booleans fix the marked nodes at their values, and numbers give each node's
                confidence $c \ge 0$.
            valid: booleans (...,N). A node that is false leaves the graph and gets 0.
        """
        return sparse_harmonic_solve(edges, weights, values, labeled, valid, self.tolerance, self.max_steps)
