"""Standard ONNX operators that onnxruntime runs several times as fast as the exporter's own choice."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import onnx_ir as ir
import torch
from onnxscript import opset18

op: Any = opset18  # its annotations know nothing of the Python numbers and lists that it takes
type Value = Any  # a tensor of the graph that is being built


def _exp2(power: Value) -> Value:
    return op.Exp(op.Mul(power, op.CastLike(math.log(2), power)))


def _sum(values: Value, dim: Sequence[int] | None = None, keepdim: bool = False, dtype: int = -1) -> Value:
    """A sum down the rows or over the channels is a product with a row of ones."""
    if dtype not in (-1, None):
        values = op.Cast(values, to=dtype)
        return op.ReduceSum(values, dim, keepdims=keepdim)
    rank = len(values.shape)
    axis = dim[0] % rank if dim and len(dim) == 1 and rank > 1 else 0
    length = values.shape[axis] if 0 < axis < rank - 1 else None
    if not (isinstance(length, int) and length > 0 and values.dtype == ir.DataType.FLOAT):
        return op.ReduceSum(values, dim or None, keepdims=keepdim)
    ones = op.Constant(value=ir.tensor(torch.ones(1, length).numpy()))
    if axis == rank - 2:
        sums = op.MatMul(ones, values)
    else:
        sums = op.MatMul(ones, op.Reshape(values, [0] * (axis + 1) + [-1]))
        sums = op.Reshape(sums, op.Concat(op.Shape(sums, end=-1), op.Shape(values, start=axis + 1), axis=0))
    return sums if keepdim else op.Squeeze(sums, [axis])


def _split_with_sizes(values: Value, sizes: Sequence[int | Value], dim: int = 0) -> Value:
    """Slices in place of a sequence, which few runtimes know."""
    lengths = [op.Constant(value_int=size) if isinstance(size, int) else size for size in sizes]
    bounds = accumulate(lengths, op.Add, initial=op.Constant(value_ints=[0]))
    return [op.Slice(values, start, end, [dim]) for start, end in pairwise(bounds)]


def _split(values: Value, size: int, dim: int = 0) -> Value:
    length = values.shape[dim]
    if not (isinstance(length, int) and isinstance(size, int)):
        return op.SplitToSequence(values, size, axis=dim)
    return _split_with_sizes(values, [min(size, length - start) for start in range(0, length, size)], dim)


def _pixel_unshuffle(maps: Value, factor: int) -> Value:
    """Plane by plane, since ``SpaceToDepth`` orders several channels in another way."""
    one_each = op.Concat(op.Constant(value_ints=[-1, 1]), op.Shape(maps, start=-2), axis=0)
    planes = op.SpaceToDepth(op.Reshape(maps, one_each), blocksize=factor)
    shape = op.Concat(
        op.Shape(maps, end=-3), op.Constant(value_ints=[-1]), op.Shape(planes, start=-2), axis=0
    )
    return op.Reshape(planes, shape)


TRANSLATIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    torch.ops.aten.exp2.default: _exp2,
    torch.ops.aten.pixel_unshuffle.default: _pixel_unshuffle,
    torch.ops.aten.sum.dim_IntList: _sum,
    torch.ops.aten.split.Tensor: _split,
    torch.ops.aten.split_with_sizes.default: _split_with_sizes,
}
