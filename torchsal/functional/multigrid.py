"""Conjugate gradients on a grounded graph Laplacian, preconditioned by aggregation multigrid.

Photos give weights over ten orders of magnitude, where plain conjugate gradients need thousands of steps.
Merging each node with its strongest neighbour, level by level, never crosses a weak edge too early.
"""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor

DAMPING = 0.8  # of the Jacobi sweeps
OVERSHOOT = 1.5  # piecewise constant corrections fall short
# To 0, relative to a node's degree. It keeps the system definite, but adds up over a region, so it has to be
# far below the weakest edges that hold a region of millions of nodes.
LEAK = 1e-21
SHORTFALL = 10  # how far one cycle's correction may fall short of the error


class Level(NamedTuple):
    weights: Tensor  # sparse (N,N)
    diagonal: Tensor  # (N,)
    parents: Tensor  # (N,), each node's index on the next level
    coarse_nodes: int


class Laplacian:
    """``D - W + G`` for undirected ``edges`` (2,E) with float64 ``weights`` (E,) and ``ground`` (N,).

    ``grounded`` (N,) tells which nodes have a path to any ground.
    """

    def __init__(self, edges: Tensor, weights: Tensor, ground: Tensor) -> None:
        (rows, columns), weights = torch.cat([edges, edges.flip(0)], 1), weights.repeat(2)
        rows, columns, weights = _merge_edges(rows, columns, weights, len(ground))
        grounded = ground > 0
        ground = ground.index_add(0, rows, weights, alpha=LEAK)
        ground = torch.where(ground > 1e-290, ground, 1.0)
        self.ground = ground
        self.differences, self.flows = _incidence(rows, columns, weights, len(ground))
        self.levels: list[Level] = []
        while not self.levels or len(rows) > 0:
            parents = _aggregate(rows, columns, weights, len(ground))
            matrix = _compress(rows, columns, weights, len(ground), len(ground))
            diagonal = ground.index_add(0, rows, weights)
            ground, grounded = parents.bincount(ground), parents.bincount(grounded.double()) > 0
            self.levels.append(Level(matrix, diagonal, parents, len(ground)))
            rows, columns, weights = _merge_edges(parents[rows], parents[columns], weights, len(ground))
        self.components = ground  # of each connected component, now a single node
        for level in reversed(self.levels):
            grounded = grounded[level.parents]
        self.grounded = grounded

    def solve(self, targets: Tensor, tolerance: float, max_steps: int) -> tuple[Tensor, Tensor]:
        """Solve for ``targets`` (B,N/B), a row for each of B separate graphs.

        Returns:
            The solution, 0 where not grounded, and an estimate (B,) of each row's error relative to its
            largest entry. That is NaN for a graph that overflows, which does not hold up the others.
        """
        residual = targets * self.grounded.view_as(targets)
        solution, direction = torch.zeros_like(residual), torch.zeros_like(residual)
        energy = torch.ones_like(residual[:, :1])
        for step in range(max_steps + 1):
            # Unlike the residual, the correction is in the solution's units and sees weakly tied regions.
            correction = self._cycle(residual.flatten(), 0).view_as(residual)
            error = SHORTFALL * _ratio(_largest(correction), _largest(solution if step else correction))
            if not (error > tolerance).any() or step == max_steps:
                break
            previous, energy = energy, _dot(residual, correction)
            direction = correction.addcmul_(direction, _ratio(energy, previous))
            flat = direction.flatten()
            image = (self.ground * flat).addmv_(self.flows, self.differences @ flat).view_as(residual)
            length = _ratio(energy, _dot(direction, image))
            solution.addcmul_(direction, length)
            residual.addcmul_(image, length, value=-1)
        return solution, error

    def _cycle(self, residual: Tensor, depth: int) -> Tensor:
        """An approximate solution: smooth, correct on the next level, smooth again."""
        if depth == len(self.levels):
            return residual / self.components
        weights, diagonal, parents, coarse_nodes = self.levels[depth]
        guess = (residual / diagonal).mul_(DAMPING)
        remainder = torch.addmv(residual, weights, guess, beta=1 - DAMPING)
        coarse = self._cycle(remainder.new_zeros(coarse_nodes).scatter_add_(0, parents, remainder), depth + 1)
        guess.add_(coarse.index_select(0, parents), alpha=OVERSHOOT)
        return guess.lerp_(torch.addmv(residual, weights, guess).div_(diagonal), DAMPING)


def _merge_edges(rows: Tensor, columns: Tensor, weights: Tensor, nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """Sort the edges, sum parallel ones, and drop loops and those of weight 0."""
    kept = ((rows != columns) & (weights > 0)).nonzero().squeeze(1)
    keys, order = (rows * nodes + columns)[kept].sort()
    keys, index = keys.unique_consecutive(return_inverse=True)
    return keys // nodes, keys % nodes, index.bincount(weights[kept[order]]).to(weights.dtype)


def _aggregate(rows: Tensor, columns: Tensor, weights: Tensor, nodes: int) -> Tensor:
    """Number the trees that form when each node joins its strongest neighbour."""
    # A fixed, symmetric jitter keeps the trees small where weights are equal or rise steadily.
    jitter = ((rows + 1) * (columns + 1) % 1000003 * 2654435761 % 1021).to(weights.dtype)
    strength = weights * (1 + jitter / 1021)
    best = weights.new_zeros(nodes).scatter_reduce_(0, rows, strength, "amax")
    own = torch.arange(nodes, device=rows.device)
    choices = torch.where(strength == best[rows], columns, nodes)
    roots = own.scatter_reduce(0, rows, choices, "amin", include_self=False)
    roots = torch.where(roots[roots] == own, torch.minimum(roots, own), roots)  # two that chose each other
    while not torch.equal(roots, further := roots[roots]):
        roots = further
    return ((roots == own).cumsum(0) - 1)[roots]


def _incidence(rows: Tensor, columns: Tensor, weights: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """``D - W`` as a product: the difference along each edge, then each node's weighted sum of them.

    It is exactly 0 on a constant region. ``D x - W x`` leaves rounding errors, which swamp a weak tie.
    """
    index = torch.arange(len(rows), device=rows.device)
    ends = torch.stack([rows.minimum(columns), rows.maximum(columns)], 1).flatten()
    signs = weights.new_tensor([1, -1]).repeat(len(rows))
    differences = _compress(index.repeat_interleave(2), ends, signs, len(rows), nodes)
    return differences, _compress(rows, index, weights * (columns - rows).sign(), nodes, len(rows))


def _compress(rows: Tensor, columns: Tensor, values: Tensor, height: int, width: int) -> Tensor:
    starts = torch.nn.functional.pad(rows.bincount(minlength=height).cumsum(0), [1, 0])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(
            starts.int(), columns.int(), values, (height, width), check_invariants=False
        )


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(-1, keepdim=True)


def _largest(rows: Tensor) -> Tensor:
    return rows.abs().amax(-1)


def _ratio(above: Tensor, below: Tensor) -> Tensor:
    return torch.where(below == 0, 0.0, above / below)
