"""Linear algebra that keeps its precision under autocast and TF32, in eager and scripted code alike."""

import math

import torch
from torch import Tensor

from torchsal._ops.runtime import is_onnx, is_transformed, rounds_products


def at_least_float32(tensor: Tensor) -> Tensor:
    """Widen half-precision values; float64 stays as it is."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def as_tensor(value: float | Tensor, like: Tensor) -> Tensor:
    """A number or a learnable tensor, in the dtype and on the device of ``like``."""
    if isinstance(value, Tensor):
        return value.to(like)
    return like.new_full([], value)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """``left @ right`` for (...,N,K) and (...,K,M) with equal leading dimensions, in the dtype of ``left``.

    Neither autocast nor TF32 rounds it, or its gradient.
    """
    if rounds_products(left):
        return (left.double() @ right.double()).to(left.dtype)
    if not _may_autocast(left):
        return torch.bmm(left, right.to(left.dtype)) if left.dim() == 3 else left @ right.to(left.dtype)
    # Autocast skips in-place operations, whereas turning it off does not survive scripting.
    rows, inner, columns = left.size(-2), left.size(-1), right.size(-1)
    lefts, rights = left.reshape(-1, rows, inner), right.reshape(-1, inner, columns).to(left.dtype)
    product = lefts.new_empty(lefts.size(0), rows, columns).baddbmm_(lefts, rights, beta=0)
    return product if left.dim() == 3 else product.view(list(left.shape[:-1]) + [columns])  # noqa: RUF005


def broadcast_batches(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Give two batches of matrices the same leading dimensions."""
    if left.dim() == right.dim() and left.shape[:-2] == right.shape[:-2]:
        return left, right
    shape = list(torch.broadcast_tensors(left[..., :1, :1], right[..., :1, :1])[0].shape[:-2]) + [-1, -1]  # noqa: RUF005
    return left.expand(shape), right.expand(shape)


def set_diagonal_(matrix: Tensor, values: Tensor) -> Tensor:
    """(...,N,N) with ``values`` (...,N) on its diagonal; in place, except in ONNX and under ``vmap``."""
    if is_onnx() or is_transformed(values):
        return matrix.scatter(-1, _diagonal_index(matrix), values.unsqueeze(-1))
    matrix.diagonal(0, -2, -1).copy_(values)
    return matrix


def clear_diagonal_(matrix: Tensor) -> Tensor:
    """``set_diagonal_`` with zeros."""
    return set_diagonal_(matrix, matrix.new_zeros(matrix.shape[:-1]))


def diagonal(matrix: Tensor) -> Tensor:
    """The diagonal (...,N) of (...,N,N)."""
    if is_onnx():  # which would mask and sum the whole matrix
        return matrix.gather(-1, _diagonal_index(matrix)).squeeze(-1)
    return matrix.diagonal(0, -2, -1)


def squared_distances(points: Tensor, targets: Tensor | None = None) -> Tensor:
    """Squared Euclidean distances (...,N,M) from ``points`` (...,N,D) to ``targets``, or to each other."""
    origin = (points if targets is None else targets).detach().mean(-2, keepdim=True)
    near = points - origin  # a near origin keeps the cancellation small
    far = near if targets is None else targets - origin
    near_norms = (near * near).sum(-1, keepdim=True)
    far_norms = near_norms if targets is None else (far * far).sum(-1, keepdim=True)
    return matmul(near, -2 * far.mT).add_(near_norms).add_(far_norms.mT).relu_()


def distances(points: Tensor, targets: Tensor | None = None) -> Tensor:
    """Euclidean distances (...,N,M), with a finite gradient where two points coincide."""
    return squared_distances(points, targets).clamp(min=1e-12).sqrt_()


def decay(cost: Tensor, most: float = 40.0) -> Tensor:
    """``exp(-cost)`` for a cost capped at ``most``: underflow makes later products many times slower."""
    return cost.clamp(max=most).mul_(-1 / math.log(2)).exp2_()  # on AMD, a third of the time of MKL's exp


def _diagonal_index(matrix: Tensor) -> Tensor:
    return torch.arange(matrix.size(-1), device=matrix.device).expand(matrix.shape[:-1]).unsqueeze(-1)


def _may_autocast(tensor: Tensor) -> bool:
    if torch.jit.is_scripting():
        return True
    else:
        if torch.compiler.is_exporting():
            return not is_onnx()
        return not tensor.is_meta and torch.is_autocast_enabled(tensor.device.type)
