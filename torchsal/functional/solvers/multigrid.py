"""Conjugate gradients on a grounded graph Laplacian, preconditioned by aggregation multigrid.

Photos give weights over ten orders of magnitude, where plain conjugate gradients need thousands of steps.
Merging each node with its strongest neighbour, level by level, never crosses a weak edge too early.
"""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

DAMPING = 0.8  # of the Jacobi sweeps
# Piecewise constant corrections fall short. Its square must stay under 2, or a second cycle could diverge.
OVERSHOOT = 1.4
# To 0, relative to a node's degree. It keeps the system definite, but adds up over a region, so it has to be
# far below the weakest edges that hold a region of millions of nodes.
LEAK = 1e-21
CHUNK = 1 << 18  # edges at a time, so that their temporaries stay in the cache
SMALL = 2000  # nodes, up to which second cycles cost more in calls than they save in steps
SHORTFALL = 10  # how far one cycle's correction may fall short of the error


class Graph(NamedTuple):
    """Undirected edges, each listed once, and each node's tie to 0."""

    first: Tensor  # (E,)
    second: Tensor  # (E,)
    weights: Tensor  # (E,)
    ground: Tensor  # (N,)


class Level(NamedTuple):
    graph: Graph
    adjacency: Tensor  # W, sparse (N,N)
    steps: Tensor  # (N,), DAMPING over the diagonal
    parents: Tensor  # (N,), each node's index on the next level; one past the last if it has no edges


class Laplacian:
    """``D - W + G`` for undirected ``edges`` (2,E) with float64 ``weights`` (E,) and ``ground`` (N,).

    ``grounded`` (N,) tells which nodes have a path to any ground.
    """

    def __init__(self, edges: Tensor, weights: Tensor, ground: Tensor) -> None:
        graph, grounded = _merged(edges[0], edges[1], weights, ground), [ground > 0]
        ground = ground.add(_degrees(graph), alpha=LEAK)
        graph = graph._replace(ground=torch.where(ground > 1e-290, ground, 1.0))
        self.levels: list[Level] = []
        while len(graph.ground) > 0:
            degrees = _degrees(graph)
            parents, count = _aggregate(graph, degrees > 0)
            steps = DAMPING / degrees.add_(graph.ground)
            self.levels.append(Level(graph, _adjacency(graph), steps, parents))
            ground = ground.new_zeros(count + 1).scatter_add_(0, parents, graph.ground)[:count]
            grounded.append(parents[grounded[-1]].bincount(minlength=count + 1)[:count] > 0)
            graph = _merged(parents[graph.first], parents[graph.second], graph.weights, ground)
        self.grounded = grounded.pop()
        for level in reversed(self.levels):
            self.grounded = grounded.pop() | pad(self.grounded, [0, 1])[level.parents]

    def solve(self, targets: Tensor, tolerance: float, max_steps: int) -> tuple[Tensor, Tensor]:
        """Solve for ``targets`` (B,N/B), a row for each of B separate graphs.

        Returns:
            The solution, 0 where not grounded, and an estimate (B,) of each row's error relative to its
            largest entry. That is NaN for a graph that overflows, which does not hold up the others.
        """
        residual = targets * self.grounded.view_as(targets)
        # Every step works in the same memory, as fresh pages would cost more than the arithmetic.
        solution, direction, image = (torch.zeros_like(residual) for _ in range(3))
        # Each level has buffers for a guess, a temporary and a residual; its last column stands for no node.
        buffers = [residual.new_zeros(3, len(level.steps) + 1) for level in self.levels]
        energy = torch.ones_like(residual[:, :1])
        for step in range(max_steps + 1):
            # Unlike the residual, the correction is in the solution's units and sees weakly tied regions.
            correction = self._cycle(residual.flatten(), 0, buffers).view_as(residual)
            error = SHORTFALL * _ratio(_largest(correction), _largest(solution if step else correction))
            if not (error > tolerance).any() or step == max_steps:
                break
            previous, energy = energy, _dot(residual, correction)
            torch.addcmul(correction, direction, _ratio(energy, previous), out=direction)
            _multiply(self.levels[0].graph, direction.view(-1), image.view(-1))
            length = _ratio(energy, _dot(direction, image))
            solution.addcmul_(direction, length)
            residual.addcmul_(image, length, value=-1)
        return solution, error

    def _cycle(self, residual: Tensor, depth: int, buffers: list[Tensor]) -> Tensor:
        """An approximate solution: smooth, correct on the next level, smooth again; in ``buffers``."""
        (_, adjacency, steps, parents), (guess, spare, _) = self.levels[depth], buffers[depth][:, :-1]
        torch.mul(residual, steps, out=guess)
        if depth + 1 < len(self.levels):
            coarse_guess, _, coarse_residual = buffers[depth + 1]
            remainder = torch.addmv(residual, adjacency, guess, beta=1 - DAMPING, out=spare)
            self._correct(
                coarse_residual.zero_().scatter_add_(0, parents, remainder)[:-1], depth + 1, buffers
            )
            guess.add_(torch.index_select(coarse_guess, 0, parents, out=spare), alpha=OVERSHOOT)
        pull = torch.addmv(residual, adjacency, guess, out=spare)
        return guess.mul_(1 - DAMPING).addcmul_(pull, steps)

    def _correct(self, residual: Tensor, depth: int, buffers: list[Tensor]) -> None:
        """Every other level gets two cycles, without which the steps would grow quickly with the graph."""
        guess = self._cycle(residual, depth, buffers)
        if depth % 2 == 0 and len(self.levels[0].steps) > SMALL:
            first = guess.clone()
            residual.sub_(_multiply(self.levels[depth].graph, first, guess))
            self._cycle(residual, depth, buffers).add_(first)


def _multiply(graph: Graph, values: Tensor, out: Tensor) -> Tensor:
    """``(D - W + G) values`` from the difference along each edge, and so exact on a constant region.

    ``D x - W x`` leaves rounding errors, which swamp a weak tie.
    """
    torch.mul(graph.ground, values, out=out)
    for first, second, weights in zip(*(part.split(CHUNK) for part in graph[:3]), strict=True):
        flow = values.index_select(0, first).sub_(values.index_select(0, second)).mul_(weights)
        out.scatter_add_(0, first, flow).scatter_add_(0, second, flow.neg_())
    return out


def _merged(first: Tensor, second: Tensor, weights: Tensor, ground: Tensor) -> Graph:
    """Sort the edges, sum parallel ones, and drop loops and those of weight 0."""
    kept = ((first != second) & (weights > 0)).nonzero().squeeze(1)
    keys, order = first.maximum(second).add_(first.minimum(second), alpha=len(ground))[kept].sort()
    keys, index = keys.unique_consecutive(return_inverse=True)
    sums = weights.new_zeros(len(keys)).scatter_add_(0, index, weights[kept[order]])
    return Graph(keys // len(ground), keys % len(ground), sums, ground)


def _degrees(graph: Graph) -> Tensor:
    degrees = torch.zeros_like(graph.ground).scatter_add_(0, graph.first, graph.weights)
    return degrees.scatter_add_(0, graph.second, graph.weights)


def _aggregate(graph: Graph, linked: Tensor) -> tuple[Tensor, int]:
    """Number the trees that form when each node joins its strongest neighbour, and count them.

    A node that is not ``linked`` needs no coarser level, and gets the count as its number.
    """
    first, second, weights, ground = graph
    # A fixed jitter keeps the trees small where weights are equal or rise steadily.
    jitter = (first + 1).mul_(second + 1).remainder_(1000003).mul_(2654435761).remainder_(1021)
    strength = jitter.to(weights.dtype).div_(1021).add_(1).mul_(weights)
    best = torch.zeros_like(ground).scatter_reduce_(0, first, strength, "amax")
    best.scatter_reduce_(0, second, strength, "amax")
    own = torch.arange(len(ground), device=ground.device)
    roots = torch.full_like(own, len(own))
    for here, there in ((first, second), (second, first)):
        roots.scatter_reduce_(0, here, torch.where(strength == best[here], there, len(own)), "amin")
    roots = torch.where(linked, roots, own)
    roots = torch.where(roots[roots] == own, torch.minimum(roots, own), roots)  # two that chose each other
    while not torch.equal(roots, further := roots[roots]):
        roots = further
    counts = ((roots == own) & linked).cumsum(0)
    return torch.where(linked, counts[roots] - 1, counts[-1]), int(counts[-1])


def _adjacency(graph: Graph) -> Tensor:
    first, second, nodes = graph.first.int(), graph.second.int(), len(graph.ground)
    rows, order = torch.cat([second, first]).sort(stable=True)
    starts = pad(rows.bincount(minlength=nodes).cumsum(0), [1, 0])
    columns, weights = torch.cat([first, second])[order], graph.weights.repeat(2)[order]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(starts.int(), columns, weights, (nodes, nodes), check_invariants=False)


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left.unsqueeze(1) @ right.unsqueeze(1).mT).squeeze(1)


def _largest(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(-1), -rows.amin(-1))


def _ratio(above: Tensor, below: Tensor) -> Tensor:
    return torch.where(below == 0, 0.0, above / below)
