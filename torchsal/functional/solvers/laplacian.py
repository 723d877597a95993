"""Systems in a dense graph Laplacian, solved so that weak ties keep their digits."""

import torch
from torch import Tensor

from torchsal._ops.linalg import at_least_float32, broadcast_batches, clear_diagonal_, matmul, set_diagonal_
from torchsal._ops.padding import mask_pairs, without_padding
from torchsal._ops.runtime import is_fixed, is_onnx
from torchsal.functional.solvers.cholesky import solve_positive_definite


def solve_laplacian(affinity: Tensor, values: Tensor, confidence: Tensor, valid: Tensor | None) -> Tensor:
    """``(D - W + C)^-1 C y`` (...,N,K), in the dtype of ``confidence``."""
    confidence = without_padding(confidence.unsqueeze(-1), valid)
    values_and_ones = torch.cat([values, torch.ones_like(values[..., :1])], -1).to(confidence.dtype)
    pull = confidence * without_padding(values_and_ones, valid)
    weights, pull = broadcast_batches(mask_pairs(affinity, valid), pull)
    solved = (
        _solve_grounded(weights, pull) if pull.dtype == torch.float64 else _solve_by_blocks(weights, pull)
    )
    return solved.to(values.dtype)


def _solve_grounded(weights: Tensor, pull: Tensor) -> Tensor:
    """``(D - W + C)^-1 C y`` (...,N,K), where ``pull`` (...,N,K+1) holds ``C y`` and then c."""
    off_diagonal = negated_weights(weights).to(pull.dtype)
    solved = solve_positive_definite(laplacian(off_diagonal, pull[..., -1] - off_diagonal.sum(-1)), pull)
    # A weakly tied region loses the same share of every column to the leak, and the ones should stay 1.
    return solved[..., :-1] / solved[..., -1:].clamp(min=1e-12)


def _solve_by_blocks(weights: Tensor, pull: Tensor, block: int = 50) -> Tensor:
    """``_solve_grounded`` for float32, which would lose a small confidence beside a large degree.

    Each block of nodes in turn is replaced by the links and the pull that it passes on to the later ones.
    That only adds weights, and takes each degree afresh from their sum (Grassmann, Taksar and Heyman).
    """
    weights = at_least_float32(weights)
    weights = (weights + weights.mT) / 2
    blocks = (weights.size(-1) + block - 1) // block if is_fixed([weights.size(-1)]) else 1
    eliminated: list[Tensor] = []
    for remaining in range(blocks, 1, -1):
        size = weights.size(-1) // remaining
        later = weights.size(-1) - size
        inner, outward = weights[..., :size, :].split([size, later], -1)
        exits = outward.sum(-1, keepdim=True) + pull[..., :size, -1:]
        shares = _solve_grounded(inner, torch.cat([outward, pull[..., :size, :], exits], -1))
        weights = weights[..., size:, size:] + matmul(outward.mT, shares[..., :later])
        pull = pull[..., size:, :] + matmul(outward.mT, shares[..., later:])
        eliminated.append(shares)
    solved = _solve_grounded(weights, pull)
    for shares in eliminated[::-1]:
        later = solved.size(-2)
        solved = torch.cat([matmul(shares[..., :later], solved) + shares[..., later:-1], solved], -2)
    return solved


def negated_weights(affinity: Tensor) -> Tensor:
    """``-W``, which is the Laplacian off its diagonal."""
    weights = at_least_float32(affinity)
    return clear_diagonal_((weights + weights.mT).mul_(-0.5))  # a self-loop would cancel, and cost precision


def laplacian(off_diagonal: Tensor, degree: Tensor) -> Tensor:
    """Turn ``-W`` into ``D - W``, made definite by a leak to 0 the size of a few rounding errors."""
    leak = 2e-15 if degree.dtype == torch.float64 else 1e-7 if is_onnx() else 1e-6  # Cholesky needs more
    return set_diagonal_(off_diagonal, torch.where(degree.abs() <= 1e-30, 1.0, degree * (1 + leak)))
