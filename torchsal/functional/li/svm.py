"""The weighted least-squares SVM (Li eq. 1-2)."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchsal._ops.checks import check_dense, check_float, check_positive, check_size
from torchsal._ops.linalg import (
    as_tensor,
    broadcast_batches,
    decay,
    diagonal,
    matmul,
    squared_distances,
)
from torchsal._ops.runtime import has_wide_range, is_fixed, widest
from torchsal.functional.solvers.cholesky import solve_positive_definite


def ls_svm(features: Tensor, labels: Tensor, weights: Tensor, c: float | Tensor) -> tuple[Tensor, Tensor]:
    r"""Fit a weighted least-squares SVM in closed form (Li eq. 1-2).

    It minimises

    $$\frac{1}{2} \|w\|^2 + \frac{C}{2} \sum_l \nu_l \left(y_l - w \cdot x_l - b\right)^2$$

    It is solved in float64 wherever there is one, and gives NaN where rounding would decide the answer, as
    from about $C \nu \|x\|^2 = 10^{11}$ with more samples than dimensions. Practical up to a few thousand
    samples.

    Args:
        features: the samples x, (...,N,D).
        labels: their classes y as +1 and -1, (...,N).
        weights: how much each sample counts, nu >= 0, (...,N). One of weight 0 is not fitted.
        c: the scalar C > 0; a larger one fits the labels more closely.

    Returns:
        The coefficients $\alpha$ (...,N) and the bias (...), with $w = \sum_l \alpha_l x_l$.

    >>> ls_svm(torch.tensor([[1.0], [-1.0]]), torch.tensor([1.0, -1.0]), torch.ones(2), 2.0)[0]
    tensor([ 0.4000, -0.4000])
    """
    check_samples(features, labels.unsqueeze(-1), weights)
    check_positive(c, "c")
    points = in_solver_dtype(features, bounded=False)
    costs = weights.to(points.dtype) * as_tensor(c, points)
    origin = _weighted_centre(points, costs)
    points = points - origin
    alpha, bias = _solve_dual(
        _centred_kernel(points, costs), points, labels.unsqueeze(-1).to(points.dtype), costs
    )
    bias = bias - (alpha * (points * origin).sum(-1, keepdim=True)).sum(-2, keepdim=True)
    return alpha.squeeze(-1).to(features.dtype), bias[..., 0, 0].to(features.dtype)


def in_solver_dtype(features: Tensor, bounded: bool) -> Tensor:
    """A kernel whose entries may be of any size needs float64 even in ONNX. Only MPS must do without."""
    return widest(features) if bounded or features.is_mps else features.double()


def solve_ls_svm(kernel: Tensor, labels: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
    """Li eq. 2 for a kernel (...,N,N), labels (...,N,K) and costs ``C nu`` (...,N): alpha and b (...,1,K).

    Eliminating the bias row leaves one positive definite system, with one more right-hand side.
    """
    system = kernel + torch.diag_embed(1 / _above_zero(costs))
    system, labels = broadcast_batches(system, labels)
    solved = solve_positive_definite(system, pad(labels, [0, 1], value=1.0))
    for_labels, for_bias = solved[..., :-1], solved[..., -1:]
    bias = for_labels.sum(-2, keepdim=True) / for_bias.sum(-2, keepdim=True)
    return for_labels - bias * for_bias, bias


def linear_decisions(features: Tensor, labels: Tensor, costs: Tensor, queries: Tensor | None) -> Tensor:
    """``w . x + b`` (...,M,K) at the queries, or at the samples, solved in whichever space is smaller."""
    samples, width = features.size(-2), features.size(-1)
    if is_fixed([width]) and (not is_fixed([samples]) or width < samples):
        costs = _above_zero(costs).unsqueeze(-1)
        shares = costs.mT / costs.sum(-2, keepdim=True)
        origin, bias = _product(shares, features), _product(shares, labels)
        points = features - origin
        normal = _solve_primal(points, labels - bias, costs)
    else:
        origin = _weighted_centre(features, costs)
        points = features - origin
        alpha, bias = _solve_dual(_centred_kernel(points, costs), points, labels, costs)
        normal = _product(points.mT, alpha)
    return _product(points if queries is None else queries - origin, normal) + bias


def rbf_decisions(
    features: Tensor, labels: Tensor, costs: Tensor, queries: Tensor | None, bandwidth: Tensor
) -> Tensor:
    """The same under the kernel ``exp(-|x_i - x_j|^2 / (2 bandwidth^2))``."""
    check_dense(features, features.size(-2))
    origin, unit = _weighted_centre(features, costs), bandwidth.to(features.dtype) * 2**0.5
    points = (features - origin) / unit
    kernel = decay(squared_distances(points))
    alpha, bias = _solve_dual(kernel, points, labels, costs)
    if queries is not None:
        queries, points = broadcast_batches((queries - origin) / unit, points)
        check_dense(queries, points.size(-2))
        kernel = decay(squared_distances(queries, points))
    return _product(kernel, alpha) + bias


def check_samples(features: Tensor, labels: Tensor, weights: Tensor) -> None:
    """Require features (...,N,D), each with numeric labels (...,N,K) and a weight."""
    check_float(features, "features", "(...,N,D)", 2)
    check_size(labels[..., 0], "labels", "(...,N) or (...,N,K)", -1, features.size(-2))
    check_size(weights, "weights", "(...,N)", -1, features.size(-2))
    if labels.dtype == torch.bool:
        raise TypeError("expected labels of +1 and -1, got dtype torch.bool")


def _solve_primal(points: Tensor, labels: Tensor, costs: Tensor) -> Tensor:
    """The w (...,D,K) of eq. 1 about the weighted means, where it is ridge regression; NaN as below."""
    weighted = (points * costs).mT
    system = matmul(weighted, points) + torch.eye(points.size(-1), dtype=points.dtype, device=points.device)
    system, targets = broadcast_batches(system, _product(weighted, labels))
    # One more right-hand side, which follows no pattern, shows how far the system magnifies its rounding.
    lengths = diagonal(system.detach()).sqrt().unsqueeze(-1)
    probe = torch.arange(points.size(-1), dtype=points.dtype, device=points.device).square().cos()
    solved = solve_positive_definite(system, torch.cat([targets, lengths * probe.unsqueeze(-1)], -1))
    noise = _rounding(points) * (lengths * solved[..., -1:].detach()).abs().amax(-2, keepdim=True)
    return solved[..., :-1] + torch.where(noise > 1e-3, math.nan, 0.0)


def _rounding(points: Tensor) -> float:
    return 1e-15 if points.dtype == torch.float64 else 1e-7


def _solve_dual(kernel: Tensor, points: Tensor, labels: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
    """``solve_ls_svm``, but NaN for a set whose kernel's rounding moves the decisions by over 0.1%."""
    alpha, bias = solve_ls_svm(kernel, labels, costs)
    lengths = torch.linalg.vector_norm(points.detach(), 2, -1, keepdim=True)
    noise = _rounding(points) * lengths.mean(-2) * torch.linalg.vector_norm(lengths * alpha.detach(), 2, -2)
    spoiled = noise > 1e-3 * labels.abs().amax(-2)
    return alpha + torch.where(spoiled, math.nan, 0.0).unsqueeze(-2), bias


def _weighted_centre(features: Tensor, costs: Tensor) -> Tensor:
    """An origin (...,1,D) among the fitted samples. The bias absorbs it, and the kernel keeps its digits."""
    shares = costs.detach().unsqueeze(-1)
    total = shares.sum(-2, keepdim=True).clamp(min=1e-300 if has_wide_range(shares) else 1e-30)
    return (shares * features.detach()).sum(-2, keepdim=True) / total


def _centred_kernel(points: Tensor, costs: Tensor) -> Tensor:
    """The linear kernel of centred points, plus a constant that restores the rank which centring took.

    The alphas sum to 0, so the constant changes no result.
    """
    check_dense(points, points.size(-2))
    kernel = matmul(points, points.mT)
    return kernel + _weighted_centre(diagonal(kernel).unsqueeze(-1), costs)


def _above_zero(costs: Tensor) -> Tensor:
    return costs.clamp(min=1e-100 if has_wide_range(costs) else 1e-15)  # its inverse square must stay finite


def _product(left: Tensor, right: Tensor) -> Tensor:
    left, right = broadcast_batches(left, right)
    return matmul(left, right)
