"""A factorisation from matrix products alone, as ONNX has none of its own."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchsal._ops.runtime import is_fixed

BLOCK = 50  # larger blocks cost more arithmetic, and smaller ones more nodes in the graph


@torch.jit.unused
def inverse_factor(matrix: Tensor) -> Tensor:
    """A Z with ``Z^T Z = A^-1`` for symmetric positive definite A (...,N,N), by block Cholesky in halves."""
    size = matrix.size(-1)
    if not is_fixed([size]) or size <= BLOCK:
        return _newton_schulz(matrix)
    halves = [size // 2, size - size // 2]
    corner, coupling = matrix[..., : halves[0], :].split(halves, -1)
    first = inverse_factor(corner)
    carried = first @ coupling
    second = inverse_factor(matrix[..., halves[0] :, halves[0] :] - carried.mT @ carried)
    lower = torch.cat([-second @ (carried.mT @ first), second], -1)
    return torch.cat([pad(first, [0, halves[1]]), lower], -2)


def _newton_schulz(matrix: Tensor) -> Tensor:
    """Repeat ``Z <- (3 I - Z A Z^T) Z / 2``, scaled so that each step cuts the condition number sixfold.

    It converges up to a condition number of 1e6 in float32 and 1e14 in float64, once the rows are scaled.
    Directions that are weaker still come out too small, and negative ones overflow.
    """
    identity = torch.eye(matrix.size(-1), dtype=matrix.dtype, device=matrix.device)
    three = 3 * identity
    factor = identity * (4 * matrix.abs().sum(-1, keepdim=True).reciprocal()).sqrt()  # 2 Z throughout
    least = 1e-7 if matrix.dtype == torch.float64 else 1e-3  # the eigenvalues' roots lie from here to 1
    while least < 1 - 4 * torch.finfo(matrix.dtype).eps:
        most = 1 + 0.02 * (1 - least)  # or a little more, by rounding
        scale = (3 / (most**2 + most * least + least**2)) ** 0.5
        factor, least = factor * (scale / 2), least * scale
        factor, least = (three - factor @ matrix @ factor.mT) @ factor, (3 - least**2) * least / 2
    return factor / 2
