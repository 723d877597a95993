"""Choosing the format, and writing only what has been checked."""

import copy
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor, nn

from torchsal.data.files.results import Origin, Results
from torchsal.exporting.check import (
    CHECK_SHAPES,
    Example,
    Program,
    Shape,
    given_example,
    largest_difference,
    photo_example,
    scenes,
)
from torchsal.exporting.package import Package, to_package
from torchsal.exporting.program import read_program, to_program
from torchsal.exporting.torchscript import read_script, to_script
from torchsal.models.parts.int8 import Int8Linear

EXPORT = Origin("export")
LARGE = (1, 1201, 1603)  # another runtime's resizing could differ only where it shrinks a lot
ROUNDED = 2e-2  # the tolerance of a model in int8 or bfloat16


class Format(NamedTuple):
    convert: Callable[[nn.Module, Example], bytes]
    read: Callable[[bytes], Program]
    device: str | None = None  # where it must be recorded, if not on the model's own
    tolerance: float = 1e-4  # on the mean absolute difference between maps
    shapes: tuple[Shape, ...] = CHECK_SHAPES


def export(
    model: nn.Module,
    path: str | PathLike[str],
    example: Tensor | Sequence[Tensor] | None = None,
    compile: bool = False,
    *,
    overwrite: bool = False,
) -> float:
    """Write a model as one file that runs without torchsal, at any batch size, height and width.

    The file is first read back and compared with the model; if it differs, nothing is written.

    Args:
        model: a module that maps (B,3,H,W) images to maps, or any module if there is an ``example``.
        path: the file. Its suffix chooses the format: ``.onnx`` for ONNX, which needs the ``onnx`` extra,
            ``.pt`` for TorchScript, or ``.pt2`` for ``torch.export``.
        example: an input, or a tuple of them, for a network that takes something other than RGB photos. Its
            sizes stay free where the network allows, and the file is checked on it.
        compile: true makes a ``.pt2`` file an AOTInductor package, which is machine code for this kind of
            processor. It needs a C++ compiler, and takes minutes.
        overwrite: true also replaces a file that is not an unchanged export of torchsal's.

    Returns:
        The largest mean difference from the model that the check found.
    """
    path = Path(path)
    chosen, results = _format_of(path, compile), Results(path.parent)
    if not overwrite and path.is_file() and path.stat().st_size:  # an empty one is a temporary file's name
        results.check(path.name, EXPORT)
    model = copy.deepcopy(model).to(chosen.device).eval()
    if example is None:
        recorded = photo_example(model)
        cases: list[tuple[Tensor, ...]] = [(scenes(model, *shape),) for shape in chosen.shapes]
    else:
        given: Sequence[Any] = example if isinstance(example, (tuple, list)) else [example]
        if not (given and all(isinstance(each, Tensor) for each in given)):
            raise TypeError(f"expected example as a tensor or a tuple of them, got {type(example).__name__}")
        inputs = tuple(each.detach().to(chosen.device, copy=True).contiguous() for each in given)
        recorded = given_example(model, inputs)
        cases = [inputs, recorded.inputs]
    content = chosen.convert(model, recorded)
    difference = largest_difference(model, chosen.read(content), cases)
    tolerance = ROUNDED if _rounds(model, chosen) else chosen.tolerance
    if not difference < tolerance:
        raise ValueError(
            f"the export differs from the model by {difference:.1e} on average, "
            f"and {tolerance:.0e} is allowed; {path} was not written"
        )
    with results.writing(path.name, EXPORT) as temporary:
        temporary.write_bytes(content)
    return difference


def _rounds(model: nn.Module, chosen: Format) -> bool:
    """With 8 bits, the least difference between two runtimes becomes a whole level."""
    other_kernels = chosen.read not in (read_script, read_program)
    return any(
        getattr(part, "autocasts", False) or (other_kernels and isinstance(part, Int8Linear))
        for part in model.modules()
    )


def _format_of(path: Path, compile: bool) -> Format:
    if compile:
        if path.suffix.lower() != ".pt2":
            raise ValueError(f"expected a compiled export to end in .pt2, got {path}")
        return Format(to_package, Package, None, 1e-3, (*CHECK_SHAPES, LARGE))
    match path.suffix.lower():
        case ".pt":
            return Format(lambda model, _: to_script(model), read_script)
        case ".pt2":
            return Format(to_program, read_program)
        case ".onnx":
            from torchsal.exporting.onnx_format import read_onnx, to_onnx

            return Format(to_onnx, read_onnx, "cpu", 1e-3, (*CHECK_SHAPES, LARGE))
    raise ValueError(
        f"expected a file ending in .pt (TorchScript), .pt2 (torch.export) or .onnx (ONNX), got {path}"
    )
