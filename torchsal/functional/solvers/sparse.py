"""The harmonic solve on an edge list, for graphs too large for a dense matrix."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from torchsal._ops.checks import check_flags, check_float, check_size
from torchsal.functional.solvers.multigrid import Laplacian


class ConvergenceError(RuntimeError):
    """An iterative solve ran out of steps before it reached its tolerance."""


def grid_edges(height: int, width: int, device: torch.device | str | None = None) -> Tensor:
    """List the edges (2,E) that join each pixel to its four neighbours: first across, then down.

    Args:
        height: the rows of the grid, whose pixels are numbered row by row.
        width: its columns.
        device: where to make the result.

    >>> grid_edges(2, 2).T.tolist()
    [[0, 1], [2, 3], [0, 2], [1, 3]]
    """
    pixels = torch.arange(height * width, device=device).view(height, width)
    across = torch.stack([pixels[:, :-1], pixels[:, 1:]])
    down = torch.stack([pixels[:-1], pixels[1:]])
    return torch.cat([across.flatten(1), down.flatten(1)], 1)


def sparse_harmonic_solve(
    edges: Tensor,
    weights: Tensor,
    values: Tensor,
    labeled: Tensor,
    valid: Tensor | None = None,
    tolerance: float = 1e-6,
    max_steps: int = 500,
) -> Tensor:
    r"""Spread labelled values over a large graph that is given as a list of edges (Jiang eq. 2).

    The result is the $h$ that minimises

    $$\sum_{(i,j)} w_{ij} \|h_i - h_j\|^2 + \sum_i c_i \|h_i - y_i\|^2$$

    It equals ``harmonic_solve`` for boolean ``labeled`` and ``soft_harmonic_solve`` for confidences, in time
    and memory about linear in the edges. The backward pass is one more solve, and gives first derivatives
    only. It waits for the device, and can be neither scripted nor exported. Tensors on Apple's MPS are solved
    on the CPU.

    Args:
        edges: the two nodes of each edge, as integers (2,E) that the whole batch shares. List each undirected
            edge once, as repeats add up.
        weights: each edge's weight $w \ge 0$, (...,E). One under 1e-30 counts as 0.
        values: the values $y$ to spread, (...,N,K).
        labeled: (...,N). Booleans fix the marked nodes at their values, and numbers give each node's
            confidence $c \ge 0$.
        valid: booleans (...,N). A node that is false leaves the graph and gets 0.
        tolerance: the solve stops once its estimated error is below this share of the solution's largest
            entry.
        max_steps: the most steps of conjugate gradients that it may take.

    Returns:
        (...,N,K). A node with no path to a label gets 0. So does a region whose edges to the rest sum to
        less than 1e-21 of its own; a floor such as 1e-10 under the weights avoids that. A member of the batch
        that holds NaN or infinity gets NaN, and leaves the others alone.

    Raises:
        ConvergenceError: if this solve, or the adjoint one, needs more than ``max_steps``.

    >>> chain, ends = torch.tensor([[0, 1], [1, 2]]), torch.tensor([True, False, True])
    >>> weights, values = torch.tensor([1.0, 3.0]), torch.tensor([[0.0], [0], [1]])
    >>> sparse_harmonic_solve(chain, weights, values, ends).flatten()
    tensor([0.0000, 0.7500, 1.0000])
    """
    _check(edges, weights, values, labeled, valid)
    if not (tolerance > 0 and max_steps >= 1):
        raise ValueError(f"expected a tolerance and max_steps above 0, got {tolerance} and {max_steps}")
    nodes, channels = values.shape[-2:]
    valid = labeled.new_ones(nodes, dtype=torch.bool) if valid is None else valid
    if values.is_mps:  # which has neither float64 nor sparse products
        on_cpu = edges.cpu(), weights.cpu(), values.cpu(), labeled.cpu(), valid.cpu()
        return sparse_harmonic_solve(*on_cpu, tolerance, max_steps).to(values.device)
    batch = torch.broadcast_shapes(*(part.shape[:-1] for part in (weights, values[..., 0], labeled, valid)))
    graphs = math.prod(batch)
    if graphs == 0:
        return (values + weights.sum() + labeled.sum()).expand(*batch, -1, -1).to(values.dtype)

    # The batch becomes one graph with a component for each member.
    offsets = torch.arange(graphs, device=edges.device).unsqueeze(1) * nodes
    ends = (edges.long().unsqueeze(1) + offsets).flatten(1)
    first, second = ends
    labeled, valid = (part.expand(*batch, -1).flatten() for part in (labeled, valid))
    weights = torch.where(valid[first] & valid[second], weights.double().expand(*batch, -1).flatten(), 0.0)
    weights = weights - torch.where(weights < 1e-30, weights.detach(), 0.0)  # or 1 / w overflows float32
    given = values.double().expand(*batch, -1, -1).reshape(-1, channels).T
    given = torch.where(valid & labeled if labeled.dtype == torch.bool else valid, given, 0.0)
    fixed = labeled if labeled.dtype == torch.bool else torch.zeros_like(valid)
    confidence = torch.where(valid & ~fixed, labeled.double(), 0.0)

    def imbalance(solution: Tensor) -> Tensor:
        flow = solution[:, second].sub_(solution[:, first]) * weights
        pull = (confidence * (given - solution)).index_add_(1, first, flow)
        return pull.index_add_(1, second, flow, alpha=-1) * ~fixed

    known = given * fixed
    with torch.no_grad():
        # To its free end, an edge from a clamped node is ground.
        ground = confidence.index_add(0, first, weights * fixed[second])
        ground = ground.index_add_(0, second, weights * fixed[first]) * ~fixed
        system = Laplacian(ends, weights * ~(fixed[first] | fixed[second]), ground)
        settings = (system, graphs, tolerance, max_steps)
        unknown = _solve(imbalance(known), *settings)
    solution = known + unknown
    solution = solution + _Adjoint.apply(imbalance(solution), settings)
    return solution.T.reshape(*batch, nodes, channels).to(values.dtype)


class _Adjoint(torch.autograd.Function):
    """The Newton step from an imbalance that is already 0: nothing forward, and one solve backward."""

    @staticmethod
    def forward(ctx: Any, imbalance: Tensor, settings: tuple[Laplacian, int, float, int]) -> Tensor:
        ctx.settings = settings
        return imbalance * 0  # an overflow in the inputs shows in the result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _solve(gradient, *ctx.settings), None


def _solve(targets: Tensor, system: Laplacian, graphs: int, tolerance: float, max_steps: int) -> Tensor:
    solutions = []
    for channel in targets:
        solution, error = system.solve(channel.reshape(graphs, -1), tolerance, max_steps)
        if (unfinished := error > tolerance).any():
            raise ConvergenceError(
                f"the sparse harmonic solve did not converge in {max_steps} steps: its error is about "
                f"{error[unfinished].max():.1e}, over the tolerance {tolerance:g}; raise either, or floor "
                "the weights"
            )
        # Mixed precision needs overflow to pass through.
        solutions.append(solution.masked_fill_(error.isnan().unsqueeze(1), math.nan).flatten())
    return torch.stack(solutions)


def _check(edges: Tensor, weights: Tensor, values: Tensor, labeled: Tensor, valid: Tensor | None) -> None:
    check_float(weights, "weights", "(...,E)", 1)
    check_float(values, "values", "(...,N,K)", 2)
    if 0 in values.shape[-2:]:
        raise ValueError(f"expected values with at least one entry, got shape {list(values.shape)}")
    nodes = values.size(-2)
    if edges.dim() != 2 or edges.size(0) != 2:
        raise ValueError(f"expected edges of shape (2,E), got shape {list(edges.shape)}")
    if edges.is_floating_point() or edges.dtype == torch.bool:
        raise TypeError(f"expected edges of an integer dtype, got {edges.dtype}")
    check_size(weights, "weights", "(...,E)", -1, edges.size(1))
    check_size(labeled, "labeled", "(...,N)", -1, nodes)
    if not (labeled.dtype == torch.bool or labeled.is_floating_point()):
        raise TypeError(f"expected labeled as bool or as floating-point confidences, got {labeled.dtype}")
    if valid is not None:
        check_flags(valid, "valid", nodes)
    if ((edges < 0) | (edges >= nodes)).any():
        raise ValueError(f"expected nodes from 0 to {nodes - 1} in edges, got {edges.min()} to {edges.max()}")
    for name, tensor in (("weights", weights), ("confidences", labeled)):
        if (tensor < 0).any():
            raise ValueError(f"expected {name} of at least 0, got {tensor.min():g}")
