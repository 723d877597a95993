"""Li's hypergraph: its incidence matrix (eq. 4) and the saliency of hyperedges and vertices (eq. 5, 6, 9)."""

import torch
from torch import Tensor

from torchsal._ops.checks import check_dense, check_float, check_size, check_square
from torchsal._ops.linalg import at_least_float32, distances, matmul, squared_distances
from torchsal._ops.padding import mask_pairs, without_padding
from torchsal._ops.relaxation import check_temperature, choose, step
from torchsal.functional.li.modes import compress_queries, distance_to_earlier, mean_shift


def hypergraph_incidence(
    points: Tensor,
    bandwidths: Tensor,
    steps: int = 8,
    queries: int = 48,
    temperature: float = 0.1,
    valid: Tensor | None = None,
) -> Tensor:
    """Group vertices into hyperedges: at each bandwidth, those that reach one mode form one (Li eq. 4).

    Only ``queries`` of the points are shifted, and every vertex follows the nearest. Queries that end within
    half a bandwidth of each other have found the same mode.

    Args:
        points: the vertices' features (...,N,D).
        bandwidths: the radius gamma of mean shift at each of S scales, (S,).
        steps: how many steps of mean shift to take.
        queries: the most hyperedges at one scale; Q is the smaller of this and N.
        temperature: how softly a vertex is shared among hyperedges, relative to the squared bandwidth; 0 is
            exact.
        valid: bool (...,N); other vertices join no hyperedge.

    Returns:
        (...,N,SxQ), scale by scale. A vertex's shares sum to 1 at each scale; unused hyperedges are empty.
    """
    check_float(points, "points", "(...,N,D)", 2)
    check_dense(points, points.size(-2))
    check_temperature(temperature)
    data = at_least_float32(points)
    gamma = bandwidths.to(data.dtype).view(-1, 1, 1)
    scales, count = gamma.size(0), min(queries, data.size(-2))
    softness = gamma.min().square() * (temperature if temperature > 0 else 1.0)
    starts, shares = compress_queries(data, count, softness, temperature == 0, valid)
    per_query = gamma.expand(scales, count, 1).reshape(-1, 1)
    modes = mean_shift(data, per_query, steps, valid, torch.cat([starts for _ in range(scales)], -2))
    modes = modes.unflatten(-2, [scales, count]) / gamma
    repeats = (distance_to_earlier(modes) < 0.25).unsqueeze(-2)
    merged = choose(-squared_distances(modes) - repeats * 1e9, temperature)
    incidence = matmul(shares, merged.transpose(-3, -2).flatten(-2))
    return (incidence if valid is None else incidence * valid.unsqueeze(-1)).to(points.dtype)


def overlapping_incidence(
    points: Tensor, bandwidths: Tensor, steps: int = 1, temperature: float = 0.1, valid: Tensor | None = None
) -> Tensor:
    """Give each vertex a hyperedge of its own: the vertices that mean shift brings within gamma of it.

    Once the points have reached their modes, these are the hyperedges of ``hypergraph_incidence``, repeated.
    Before that they overlap. No query is chosen and no mode merged, so the result is continuous in the
    points.

    Args:
        points: the vertices' features (...,N,D).
        bandwidths: the radius gamma of mean shift at each of S scales, (S,).
        steps: how many steps of mean shift to take.
        temperature: how gradually membership falls with distance; 0 is exact, and 0.1 is like a Gaussian.
        valid: bool (...,N), false for nodes that only fill the batch. They have no effect.

    Returns:
        (...,N,SxN), scale by scale, and 1 where a vertex meets its own hyperedge.
    """
    check_float(points, "points", "(...,N,D)", 2)
    check_dense(points, points.size(-2))
    check_temperature(temperature)
    data = without_padding(at_least_float32(points), valid)
    peak = step(data.new_full([], 0.1), temperature)
    scales = []
    for gamma in bandwidths.to(data.dtype).unbind():
        gaps = squared_distances(mean_shift(data / gamma, 1.0, steps, valid))
        scales.append(mask_pairs(step(0.1 - 0.1 * gaps, temperature) / peak, valid))
    return torch.cat(scales, -1).to(points.dtype)


def hyperedge_saliency(
    incidence: Tensor,
    edges: Tensor,
    border: Tensor,
    omega: Tensor,
    contacts: Tensor | None = None,
    rectify: bool = False,
) -> Tensor:
    r"""Score each hyperedge by the strong edges along its outline, less the border that it holds (Li eq. 9).

    $$\Gamma(e) = \omega_e \left( \|I_g^* \circ M_g(e)\|_1 - \rho(e) \right)$$

    Args:
        incidence: each vertex's share in each hyperedge (...,N,SxQ), scale by scale.
        edges: the strong-edge pixels in each hyperedge's band (...,SxQ), from ``band_sums``. Or a graph E of
            the strength between each two vertices (...,N,N), of which a hyperedge h cuts $h^T E (1 - h)$.
        border: each vertex's penalty for the image border that it holds (...,N).
        omega: the weight of each scale, (S,).
        contacts: all band pixels, in either form of ``edges``. If given, a score is divided by the size of
            its band, so that a long boundary does not win by its length.
        rectify: clamp Gamma at 0.

    Returns:
        The scores (...,SxQ).
    """
    check_float(incidence, "incidence", "(...,N,E)", 2)
    check_size(border, "border", "(...,N)", -1, incidence.size(-2))
    if incidence.size(-1) % omega.size(0) != 0:
        raise ValueError(
            f"expected as many hyperedges at each of {omega.size(0)} scales, got {incidence.size(-1)} in all"
        )
    members = at_least_float32(incidence)
    score = _along_outlines(members, edges, "edges") - (members * border.unsqueeze(-1)).sum(-2)
    if contacts is not None:
        score = score / (_along_outlines(members, contacts, "contacts") + 1)
    if rectify:
        score = score.relu()
    return (score.unflatten(-1, [omega.size(0), -1]) * omega.unsqueeze(-1)).flatten(-2).to(incidence.dtype)


def vertex_saliency(incidence: Tensor, saliency: Tensor) -> Tensor:
    r"""Give each vertex the sum (...,N) of its hyperedges' scores (Li eq. 5).

    $$\mathrm{HSa}(v) = \sum_e \Gamma(e)\, H(v, e)$$

    Args:
        incidence: each vertex's share H in each hyperedge, (...,N,E).
        saliency: each hyperedge's score Gamma, (...,E).
    """
    return (incidence * saliency.unsqueeze(-2)).sum(-1)


def pairwise_saliency(features: Tensor, adjacency: Tensor) -> Tensor:
    """Sum each vertex's feature distances to its neighbours (Li eq. 6), giving (...,N).

    Args:
        features: the vertices' features (...,N,D).
        adjacency: how far each two vertices count as neighbours, (...,N,N).
    """
    check_float(features, "features", "(...,N,D)", 2)
    check_size(adjacency, "adjacency", "(...,N,N)", -1, features.size(-2))
    points = at_least_float32(features)
    return (distances(points) * adjacency).sum(-1).to(features.dtype)


def _along_outlines(members: Tensor, weights: Tensor, name: str) -> Tensor:
    if weights.dim() < members.dim():
        check_size(weights, name, "(...,S*Q)", -1, members.size(-1))
        return weights
    check_square(weights, name)
    check_size(weights, name, "(...,N,N)", -1, members.size(-2))
    return (matmul(weights.to(members.dtype), members) * (1 - members)).sum(-2)
