"""Nodes that only fill a batch. They are zeroed, so that what they hold has no effect, even NaN."""

import torch
from torch import Tensor

from torchsal._ops.checks import check_flags


def without_padding(points: Tensor, valid: Tensor | None) -> Tensor:
    """Zero the points (...,N,D) that are not ``valid`` (...,N)."""
    if valid is None:
        return points
    check_flags(valid, "valid", points.size(-2))
    return torch.where(valid.unsqueeze(-1), points, 0.0)


def mask_pairs(matrix: Tensor, valid: Tensor | None) -> Tensor:
    """Zero the rows and columns of (...,N,N) whose node is not ``valid`` (...,N)."""
    if valid is None:
        return matrix
    check_flags(valid, "valid", matrix.size(-1))
    return torch.where(valid.unsqueeze(-1) & valid.unsqueeze(-2), matrix, 0.0)
