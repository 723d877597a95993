"""The weighted least-squares SVM (Li eq. 1-2)."""

import math

import torch
from torch import Tensor

from torchsal._ops.checks import check_dense, check_float, check_positive, check_size
from torchsal._ops.linalg import (
    as_tensor,
    decay,
    diagonal,
    matmul,
    squared_distances,
)
from torchsal._ops.runtime import has_wide_range, widest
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
    check_samples(features, labels, weights)
    check_positive(c, "c")
    points = in_solver_dtype(features, bounded=False)
    costs = weights.to(points.dtype) * as_tensor(c, points)
    origin = weighted_centre(points, costs)
    points = points - origin
    alpha, bias = solve_ls_svm(centred_kernel(points, costs), labels.to(points.dtype), costs)
    alpha = nan_where_rounding_decides(alpha, points, labels)
    bias = bias - (alpha * (points * origin).sum(-1)).sum(-1)
    return alpha.to(features.dtype), bias.to(features.dtype)


def in_solver_dtype(features: Tensor, bounded: bool) -> Tensor:
    """A kernel whose entries may be of any size needs float64 even in ONNX. Only MPS must do without."""
    return widest(features) if bounded or features.is_mps else features.double()


def solve_ls_svm(kernel: Tensor, labels: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
    """Li eq. 2 for a kernel matrix (...,N,N), labels (...,N) and costs ``C nu`` (...,N).

    Eliminating the bias row leaves one positive definite system with two right-hand sides.
    """
    least = 1e-100 if has_wide_range(costs) else 1e-15  # its inverse square must stay finite
    system = kernel + torch.diag_embed(1 / costs.clamp(min=least))
    labels = labels.expand_as(system[..., 0])
    solved = solve_positive_definite(system, torch.stack([labels, torch.ones_like(labels)], -1))
    for_labels, for_bias = solved[..., 0], solved[..., 1]
    bias = for_labels.sum(-1) / for_bias.sum(-1)
    return for_labels - bias.unsqueeze(-1) * for_bias, bias


def ls_svm_decisions(features: Tensor, labels: Tensor, costs: Tensor, bandwidth: Tensor | None) -> Tensor:
    """The fitted ``f(x_l)`` (...,N) of every sample (...,N,D), including those of cost 0.

    The kernel is linear, or ``exp(-|x_i - x_j|^2 / (2 bandwidth^2))``.
    """
    points = features - weighted_centre(features, costs)
    if bandwidth is None:
        kernel = centred_kernel(points, costs)
    else:
        points = points / (bandwidth.to(points.dtype) * 2**0.5)
        kernel = decay(squared_distances(points))
    alpha, bias = solve_ls_svm(kernel, labels, costs)
    alpha = nan_where_rounding_decides(alpha, points, labels)
    return (kernel * alpha.unsqueeze(-2)).sum(-1) + bias.unsqueeze(-1)


def weighted_centre(features: Tensor, costs: Tensor) -> Tensor:
    """An origin (...,1,D) among the fitted samples. The bias absorbs it, and the kernel keeps its digits."""
    shares = costs.detach().unsqueeze(-1)
    total = shares.sum(-2, keepdim=True).clamp(min=1e-300 if has_wide_range(shares) else 1e-30)
    return (shares * features.detach()).sum(-2, keepdim=True) / total


def centred_kernel(points: Tensor, costs: Tensor) -> Tensor:
    """The linear kernel of centred points, plus a constant that restores the rank which centring took.

    The alphas sum to 0, so the constant changes no result.
    """
    kernel = linear_kernel(points)
    return kernel + weighted_centre(diagonal(kernel).unsqueeze(-1), costs)


def nan_where_rounding_decides(alpha: Tensor, points: Tensor, labels: Tensor) -> Tensor:
    """``alpha`` (...,N), or NaN for a set whose kernel's rounding moves the decisions by over 0.1%."""
    lengths = torch.linalg.vector_norm(points.detach(), 2, -1)
    rounding = 1e-15 if points.dtype == torch.float64 else 1e-7
    noise = rounding * lengths.mean(-1) * torch.linalg.vector_norm(lengths * alpha.detach(), 2, -1)
    return alpha + torch.where(noise > 1e-3 * labels.abs().amax(-1), math.nan, 0.0).unsqueeze(-1)


def linear_kernel(features: Tensor) -> Tensor:
    """``x_i . x_j`` (...,N,N) for features (...,N,D)."""
    return matmul(features, features.mT)


def check_samples(features: Tensor, labels: Tensor, weights: Tensor) -> None:
    """Require features (...,N,D) with one numeric label and one weight each."""
    check_float(features, "features", "(...,N,D)", 2)
    check_dense(features, features.size(-2))
    check_size(labels, "labels", "(...,N)", -1, features.size(-2))
    check_size(weights, "weights", "(...,N)", -1, features.size(-2))
    if labels.dtype == torch.bool:
        raise TypeError("expected labels of +1 and -1, got dtype torch.bool")
