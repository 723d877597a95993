"""Mode seeking with a Gaussian kernel (Li eq. 7-8)."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchsal._ops.checks import check_dense, check_float, check_positive
from torchsal._ops.linalg import as_tensor, at_least_float32, matmul, squared_distances
from torchsal._ops.padding import without_padding
from torchsal._ops.relaxation import choose
from torchsal._ops.runtime import is_onnx


def mean_shift(
    points: Tensor,
    bandwidth: float | Tensor,
    steps: int,
    valid: Tensor | None = None,
    queries: Tensor | None = None,
) -> Tensor:
    r"""Move points uphill on their kernel density, towards its modes (Li eq. 8).

    $$q \leftarrow \frac{\sum_i g_i p_i}{\sum_i g_i}, \qquad
    g_i = \exp\left(-\frac{\|q - p_i\|^2}{2\gamma^2}\right)$$

    Each step costs N x Q. Practical up to a few thousand points.

    Args:
        points: the points p that make the density, (...,N,D).
        bandwidth: the kernel's radius gamma > 0; a number, or a tensor that broadcasts to (...,Q,1).
        steps: how often to apply eq. 8.
        valid: bool (...,N); other points attract nothing.
        queries: where to start, (...,Q,D); by default at every point.

    Returns:
        The shifted queries, (...,Q,D).

    >>> mean_shift(torch.tensor([[0.0], [0.2], [5.0]]), 0.5, 10).flatten()
    tensor([0.1000, 0.1000, 5.0000])
    """
    check_float(points, "points", "(...,N,D)", 2)
    check_positive(bandwidth, "bandwidth")
    starts = points if queries is None else queries
    check_dense(points, starts.size(-2))
    data = without_padding(at_least_float32(points), valid)
    origin = data.detach().mean(-2, keepdim=True)
    data = data - origin
    shifted = starts.to(data.dtype) - origin
    # -|q - p|^2 / 2 = q.p - |p|^2 / 2 up to a term that the softmax cancels.
    offset = data.square().sum(-1, keepdim=True) * -0.5
    if valid is not None:
        offset = offset.masked_fill(~valid.unsqueeze(-1), -1e15)
    keys = torch.cat([data, offset], -1).mT.contiguous()
    precision = as_tensor(bandwidth, data).pow(-2)
    # The shares sum to 1, so the column of ones that multiplies the offsets carries through each step.
    shifted, data = pad(shifted, [0, 1], value=1.0), pad(data, [0, 1], value=1.0)
    for _ in range(steps):
        shifted = matmul(matmul(shifted * precision, keys).softmax(-1), data)
    return (shifted[..., :-1] + origin).to(points.dtype)


def compress_queries(
    points: Tensor, count: int, softness: Tensor, hard: bool, valid: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Stand ``count`` of the points in for all of them: those farthest from every earlier point.

    Args:
        points: (...,N,D).
        count: Q, at most N.
        softness: the squared distance over which a point is shared among queries.
        hard: give each point to its nearest query alone.
        valid: bool (...,N); other points are never queries.

    Returns:
        The queries (...,Q,D), and each point's share in each (...,N,Q).
    """
    points = without_padding(points, valid)
    novelty = distance_to_earlier(points, valid)
    if is_onnx():  # whose TopK is always stable
        order = novelty.topk(count)[1]
    else:
        order = novelty.sort(dim=-1, descending=True, stable=True)[1][..., :count]
    spare = novelty.gather(-1, order) < 0  # with too few valid points the first repeats, and serves nobody
    order = torch.where(spare, order[..., :1], order)
    queries = points.gather(-2, order.unsqueeze(-1).expand_as(points[..., :count, :]))
    nearness = -squared_distances(points, queries) / softness - spare.unsqueeze(-2) * 1e30
    return queries, choose(nearness, 0.0 if hard else 1.0)


def distance_to_earlier(points: Tensor, valid: Tensor | None = None) -> Tensor:
    """Each point's squared distance (...,N) to the nearest earlier one; huge for the first, -1 if invalid."""
    points = points.detach()
    count = points.size(-2)
    gaps = squared_distances(points) + points.new_full([count, count], 1e30).triu()
    if valid is None:
        return gaps.amin(-1)
    return (gaps + (~valid).unsqueeze(-2) * 1e30).amin(-1).masked_fill(~valid, -1.0)
