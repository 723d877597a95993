"""Harmonic functions on a dense undirected graph (Jiang section 2 and 3.3)."""

import torch
from torch import Tensor

from torchsal._ops.checks import check_flags, check_float, check_size, check_square
from torchsal._ops.linalg import (
    as_tensor,
    broadcast_batches,
    diagonal,
    matmul,
)
from torchsal._ops.padding import mask_pairs, without_padding
from torchsal._ops.runtime import has_wide_range, widest
from torchsal.functional.solvers.cholesky import invert_positive_definite
from torchsal.functional.solvers.laplacian import laplacian, negated_weights, solve_laplacian


def harmonic_solve(affinity: Tensor, values: Tensor, labeled: Tensor, valid: Tensor | None = None) -> Tensor:
    """Spread the labelled nodes' values over a graph (Jiang eq. 2).

    Each other node gets the weighted mean of its neighbours:

    $$h_U = (D_{UU} - W_{UU})^{-1} W_{UL} h_L$$

    It is solved in float64 wherever there is one. A node with no path to a label gets 0, and a graph whose
    negative weights leave it without a minimum gets NaN. Practical up to a few thousand nodes.

    Args:
        affinity: the non-negative weights W of the edges (...,N,N). The graph is undirected, so W and its
            transpose are averaged.
        values: the values (...,N,K), which are read at the labelled nodes only.
        labeled: bool (...,N), true for the nodes that keep their values.
        valid: bool (...,N); other nodes leave the graph and get 0.

    Returns:
        (...,N,K), equal to ``values`` at the labelled nodes.

    >>> chain = torch.tensor([[0.0, 1, 0], [1, 0, 3], [0, 3, 0]])
    >>> harmonic_solve(chain, torch.tensor([[0.0], [0], [1]]), torch.tensor([True, False, True])).flatten()
    tensor([0.0000, 0.7500, 1.0000])
    """
    _check_graph(affinity, values)
    check_flags(labeled, "labeled", affinity.size(-1))
    fixed = (labeled if valid is None else labeled & valid).unsqueeze(-1)
    known = torch.where(fixed, values, 0.0)
    # So large a confidence clamps a node to within rounding, and spares cutting it out of the matrix.
    confidence = _as_wide_as(labeled, affinity)
    confidence = confidence * (1e100 if has_wide_range(confidence) else 1e25)
    return torch.where(fixed, known, solve_laplacian(affinity, known, confidence, valid))


def soft_harmonic_solve(
    affinity: Tensor, values: Tensor, confidence: Tensor, valid: Tensor | None = None
) -> Tensor:
    r"""Smooth values over a graph, holding each node to its own value as far as it is confident.

    The result $h = (D - W + C)^{-1} C y$ minimises

    $$\sum_i c_i \|h_i - y_i\|^2 + \sum_{i<j} w_{ij} \|h_i - h_j\|^2$$

    As a confidence grows its node is clamped, as in ``harmonic_solve``. A node with no path to any confidence
    gets 0.

    Args:
        affinity: the non-negative weights W of the edges (...,N,N). The graph is undirected, so W and its
            transpose are averaged.
        values: the nodes' own values y, (...,N,K).
        confidence: how firmly each node holds its value, c >= 0, (...,N).
        valid: bool (...,N); other nodes leave the graph and get 0.

    Returns:
        The smoothed values h, (...,N,K).
    """
    _check_graph(affinity, values)
    check_float(confidence, "confidence", "(...,N)", 1)
    check_size(confidence, "confidence", "(...,N)", -1, affinity.size(-1))
    return solve_laplacian(affinity, values, _as_wide_as(confidence, affinity), valid)


def harmonic_profits(
    affinity: Tensor, prior: Tensor, theta: float | Tensor, z: float | Tensor, valid: Tensor | None = None
) -> Tensor:
    r"""Say how well each node of a graph could stand for each other one (Jiang eq. 5).

    The profit $c_{ij}$ is the harmonic solution at node $i$ when node $j$ is held at 1 and a background node
    at 0. With $P$ the transition matrix of a random walk on that graph, one factorisation gives them all:

    $$G = (I - (1 - \theta) P)^{-1}, \quad u = \theta G (1 - \text{prior}), \quad
    c_{ij} = u_i + (1 - u_j) \frac{G_{ij}}{G_{jj}}$$

    Args:
        affinity: non-negative edge weights (...,N,N), averaged with their transpose; the diagonal is ignored.
        prior: each node's prior saliency (...,N), from 0 to 1.
        theta: the chance of stepping to the prior node, a scalar in [0,1].
        z: the weight of each node's edge to the background, a scalar above 0.
        valid: bool (...,N); other nodes leave the graph, and their rows and columns are 0.

    Returns:
        (...,N,N): client i's profit from a facility at j.
    """
    check_float(prior, "prior", "(...,N)", 1)
    _check_graph(affinity, prior.unsqueeze(-1))
    off_diagonal = negated_weights(mask_pairs(affinity, valid))
    to_prior = as_tensor(theta, off_diagonal)
    degree = as_tensor(z, off_diagonal) - off_diagonal.sum(-1)
    # G = S D with S symmetric, and D cancels in G_ij / G_jj.
    green = invert_positive_definite(laplacian((1 - to_prior) * off_diagonal, degree))
    leak = (to_prior * degree * (1 - prior.to(degree.dtype))).unsqueeze(-1)
    green, leak = broadcast_batches(green, without_padding(leak, valid))
    base = matmul(green, leak)
    profit = torch.addcmul(base, green, (1 - base.mT) / diagonal(green).unsqueeze(-2))
    return mask_pairs(profit, valid).to(affinity.dtype)


def _check_graph(affinity: Tensor, values: Tensor) -> None:
    check_square(affinity, "affinity")
    check_float(values, "values", "(...,N,K)", 2)
    check_size(values, "values", "(...,N,K)", -2, affinity.size(-1))


def _as_wide_as(confidence: Tensor, affinity: Tensor) -> Tensor:
    return confidence.double() if affinity.dtype == torch.float64 else widest(confidence)
