"""Dense symmetric positive definite systems."""

import math

import torch
from torch import Tensor

from torchsal._ops.checks import is_exporting
from torchsal._ops.linalg import matmul
from torchsal._ops.runtime import is_onnx, rounds_products
from torchsal.functional.solvers.inversion import inverse_factor


def solve_positive_definite(matrix: Tensor, targets: Tensor) -> Tensor:
    """Solve ``matrix @ x = targets`` for symmetric positive definite (...,N,N) and (...,N,K).

    A matrix that is not positive definite gives NaN, and leaves the others in its batch alone.
    """
    if is_onnx():
        inverse = inverse_factor(matrix)
        return inverse.mT @ (inverse @ targets)
    # LU would solve an indefinite system without a word, and MKL's hangs after torch.set_num_threads.
    factor, failure = torch.linalg.cholesky_ex(matrix.detach())
    solution = _nan_on_failure(_substitute(factor, targets.detach()), failure)
    if not (matrix.requires_grad or targets.requires_grad or is_exporting()):
        return solution
    # Each refinement makes one more order of derivative exact, at N^2 where Cholesky's backward costs N^3.
    for _ in range(2):
        residual = targets - matmul(matrix, solution)
        solution = solution + _substitute(factor, residual - residual.detach())  # its value is only noise
    return solution


def invert_positive_definite(matrix: Tensor) -> Tensor:
    """The inverse of symmetric positive definite (...,N,N), or NaN for a matrix that is not."""
    if is_onnx():
        inverse = inverse_factor(matrix)
        return inverse.mT @ inverse
    if rounds_products(matrix):  # the gradient of cholesky_inverse would be rounded
        identity = torch.eye(matrix.size(-1), dtype=matrix.dtype, device=matrix.device)
        return solve_positive_definite(matrix, identity.expand_as(matrix))
    factor, failure = torch.linalg.cholesky_ex(matrix)
    return torch.cholesky_inverse(_nan_on_failure(factor, failure))


def _nan_on_failure(matrices: Tensor, failure: Tensor) -> Tensor:
    # Raising an error would wait for the device.
    return matrices + torch.where(failure == 0, 0.0, math.nan).to(matrices.dtype)[..., None, None]


def _substitute(factor: Tensor, targets: Tensor) -> Tensor:
    half_way = torch.linalg.solve_triangular(factor, targets, upper=False)
    return torch.linalg.solve_triangular(factor.mT, half_way, upper=True)
