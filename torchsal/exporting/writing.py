"""Choosing the format, and writing only what has been checked."""

import copy
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from torch import nn

from torchsal.data.files.atomic import atomic_write
from torchsal.exporting.check import CHECK_SHAPES, Program, Shape, largest_difference
from torchsal.exporting.loading import is_pytorch_export
from torchsal.exporting.program import read_program, to_program
from torchsal.exporting.torchscript import read_script, to_script
from torchsal.models.parts.int8 import Int8Linear


class Format(NamedTuple):
    convert: Callable[[nn.Module], bytes]
    read: Callable[[bytes], Program]
    recognise: Callable[[Path], bool]
    tolerance: float = 1e-4  # on the mean absolute difference between maps
    shapes: tuple[Shape, ...] = CHECK_SHAPES


def export(model: nn.Module, path: str | PathLike[str]) -> float:
    """Write a model as one file that runs without torchsal, at any batch size, height and width.

    The file is first read back and compared with the model on other shapes; if it differs, nothing is
    written. An existing file is replaced only if it is an export too.

    Args:
        model: a module that maps (B,3,H,W) images to maps.
        path: the file. Its suffix chooses the format: ``.onnx`` for ONNX, which needs the ``onnx`` extra,
            ``.pt`` for TorchScript, or ``.pt2`` for ``torch.export``.

    Returns:
        The largest mean difference from the model that the check found.
    """
    path = Path(path)
    chosen = _format_of(path, model)
    if path.is_file() and path.stat().st_size and not chosen.recognise(path):  # weight files end in .pt too
        raise FileExistsError(
            f"{path} exists and is not an exported model; choose another name, or remove it"
        )
    model = copy.deepcopy(model).eval()
    content = chosen.convert(model)
    difference = largest_difference(model, chosen.read(content), chosen.shapes)
    if not difference < chosen.tolerance:
        raise ValueError(
            f"the export differs from the model by {difference:.1e} on average, "
            f"and {chosen.tolerance:.0e} is allowed; {path} was not written"
        )
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)
    return difference


def _format_of(path: Path, model: nn.Module) -> Format:
    match path.suffix.lower():
        case ".pt":
            return Format(to_script, read_script, is_pytorch_export)
        case ".pt2":
            return Format(to_program, read_program, is_pytorch_export)
        case ".onnx":
            from torchsal.exporting.onnx_format import is_onnx_export, read_onnx, to_onnx

            # Rounding to 8 bits turns the least difference between two runtimes into a whole level.
            tolerance = 2e-2 if any(isinstance(part, Int8Linear) for part in model.modules()) else 1e-3
            # Another runtime's resizing could differ only where it shrinks a lot.
            return Format(to_onnx, read_onnx, is_onnx_export, tolerance, (*CHECK_SHAPES, (1, 1201, 1603)))
    raise ValueError(
        f"expected a file ending in .pt (TorchScript), .pt2 (torch.export) or .onnx (ONNX), got {path}"
    )
