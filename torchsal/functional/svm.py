"""The weighted least-squares SVM (Li eq. 1-2)."""

import torch
from torch import Tensor

from torchsal.functional.checks import check_dense, check_float, check_positive, check_size
from torchsal.functional.linalg import as_tensor, decay, matmul, solve_positive_definite, squared_distances


def ls_svm(features: Tensor, labels: Tensor, weights: Tensor, c: float | Tensor) -> tuple[Tensor, Tensor]:
    """Minimise ``|w|^2 / 2 + C/2 sum_l nu_l (y_l - w.x_l - b)^2`` in closed form (Li eq. 1-2).

    It is solved in float64. Practical up to a few thousand samples.

    Args:
        features: x, (...,N,D).
        labels: y, (...,N); +1 and -1 for two classes.
        weights: nu >= 0, (...,N); 0 leaves a sample out.
        c: C > 0.

    Returns:
        alpha (...,N) and the bias (...), with ``w = sum_l alpha_l x_l``.

    >>> ls_svm(torch.tensor([[1.0], [-1.0]]), torch.tensor([1.0, -1.0]), torch.ones(2), 2.0)[0]
    tensor([ 0.4000, -0.4000])
    """
    check_samples(features, labels, weights)
    check_positive(c, "c")
    costs = weights.double() * as_tensor(c, weights.double())
    alpha, bias = solve_ls_svm(linear_kernel(features.double()), labels.double(), costs)
    return alpha.to(features.dtype), bias.to(features.dtype)


def solve_ls_svm(kernel: Tensor, labels: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
    """Li eq. 2 for a kernel matrix (...,N,N), labels (...,N) and costs ``C nu`` (...,N).

    Eliminating the bias row leaves one positive definite system with two right-hand sides.
    """
    system = kernel + torch.diag_embed(1 / costs.clamp(min=1e-15))
    labels = labels.expand_as(system[..., 0])
    solved = solve_positive_definite(system, torch.stack([labels, torch.ones_like(labels)], -1))
    for_labels, for_ones = solved[..., 0], solved[..., 1]
    bias = for_labels.sum(-1) / for_ones.sum(-1)
    return for_labels - bias.unsqueeze(-1) * for_ones, bias


def ls_svm_decisions(kernel: Tensor, labels: Tensor, costs: Tensor) -> Tensor:
    """The fitted ``f(x_l)`` (...,N) of every sample, including those of cost 0."""
    alpha, bias = solve_ls_svm(kernel, labels, costs)
    return (kernel * alpha.unsqueeze(-2)).sum(-1) + bias.unsqueeze(-1)


def linear_kernel(features: Tensor) -> Tensor:
    """``x_i . x_j`` (...,N,N) for features (...,N,D)."""
    return matmul(features, features.mT)


def rbf_kernel(features: Tensor, bandwidth: Tensor) -> Tensor:
    """``exp(-|x_i - x_j|^2 / (2 bandwidth^2))`` (...,N,N) for features (...,N,D)."""
    scaled = features / (bandwidth.to(features.dtype) * 2**0.5)
    return decay(squared_distances(scaled))


def check_samples(features: Tensor, labels: Tensor, weights: Tensor) -> None:
    """Require features (...,N,D) with one numeric label and one weight each."""
    check_float(features, "features", "(...,N,D)", 2)
    check_dense(features, features.size(-2))
    check_size(labels, "labels", "(...,N)", -1, features.size(-2))
    check_size(weights, "weights", "(...,N)", -1, features.size(-2))
    if labels.dtype == torch.bool:
        raise TypeError("expected labels of +1 and -1, got dtype torch.bool")
