"""Linear algebra that keeps its precision under autocast, in eager and scripted code alike."""

import math

import torch
from torch import Tensor

from torchsal.functional.checks import is_exporting


def at_least_float32(tensor: Tensor) -> Tensor:
    """Widen half-precision values; float64 stays as it is."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def as_tensor(value: float | Tensor, like: Tensor) -> Tensor:
    """A number or a learnable tensor, in the dtype and on the device of ``like``."""
    if isinstance(value, Tensor):
        return value.to(like)
    return like.new_full([], value)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """``left @ right`` for (...,N,K) and (...,K,M) with equal leading dimensions, untouched by autocast."""
    if left.dim() == 3:
        return _multiply(left, right)
    rows, inner, columns = left.size(-2), left.size(-1), right.size(-1)
    stacked = _multiply(left.reshape(-1, rows, inner), right.reshape(-1, inner, columns))
    return stacked.view(list(left.shape[:-1]) + [columns])  # noqa: RUF005


def squared_distances(points: Tensor, others: Tensor | None = None) -> Tensor:
    """Squared Euclidean distances (...,N,M) from ``points`` (...,N,D) to ``others``, or to each other."""
    origin = (points if others is None else others).detach().mean(-2, keepdim=True)
    near = points - origin  # a near origin keeps the cancellation small
    far = near if others is None else others - origin
    near_norms = (near * near).sum(-1, keepdim=True)
    far_norms = near_norms if others is None else (far * far).sum(-1, keepdim=True)
    return matmul(near, -2 * far.mT).add_(near_norms).add_(far_norms.mT).relu_()


def distances(points: Tensor, others: Tensor | None = None) -> Tensor:
    """Euclidean distances (...,N,M), with a finite gradient where two points coincide."""
    return squared_distances(points, others).clamp(min=1e-12).sqrt_()


def decay(cost: Tensor, most: float = 40.0) -> Tensor:
    """``exp(-cost)`` for a cost capped at ``most``: underflow makes later products many times slower."""
    return cost.clamp(max=most).mul_(-1 / math.log(2)).exp2_()  # on AMD, a third of the time of MKL's exp


def solve_positive_definite(matrix: Tensor, targets: Tensor) -> Tensor:
    """Solve ``matrix @ x = targets`` for symmetric positive definite (...,N,N) and (...,N,K).

    A matrix that is not positive definite gives NaN, and leaves the others in its batch alone.
    """
    # LU would solve an indefinite system without a word, and MKL's hangs after torch.set_num_threads.
    factor, failure = torch.linalg.cholesky_ex(matrix.detach())
    solution = _nan_on_failure(_substitute(factor, targets.detach()), failure)
    if not (matrix.requires_grad or targets.requires_grad or is_exporting()):
        return solution
    # Each refinement makes one more order of derivative exact, at N^2 where Cholesky's backward costs N^3.
    for _ in range(2):
        solution = solution + _substitute(factor, targets - matmul(matrix, solution))
    return solution


def invert_positive_definite(matrix: Tensor) -> Tensor:
    """The inverse of symmetric positive definite (...,N,N), or NaN for a matrix that is not."""
    factor, failure = torch.linalg.cholesky_ex(matrix)
    return torch.cholesky_inverse(_nan_on_failure(factor, failure))


def _nan_on_failure(matrices: Tensor, failure: Tensor) -> Tensor:
    # Raising an error would wait for the device.
    return matrices + torch.where(failure == 0, 0.0, math.nan).to(matrices.dtype)[..., None, None]


def _multiply(left: Tensor, right: Tensor) -> Tensor:
    # Autocast skips in-place operations, whereas turning it off does not survive scripting.
    product = left.new_empty(left.size(0), left.size(1), right.size(2))
    return product.baddbmm_(left, right.to(left.dtype), beta=0)


def _substitute(factor: Tensor, targets: Tensor) -> Tensor:
    half_way = torch.linalg.solve_triangular(factor, targets, upper=False)
    return torch.linalg.solve_triangular(factor.mT, half_way, upper=True)
