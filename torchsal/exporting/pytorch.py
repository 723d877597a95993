"""PyTorch's own two formats."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import torch
from torch import nn

from torchsal.exporting.check import EXAMPLE_SHAPE, Program, scenes


def to_script(model: nn.Module) -> bytes:
    buffer = BytesIO()
    with _without_deprecation_warning():
        torch.jit.save(torch.jit.script(model), buffer)
    return buffer.getvalue()


def read_script(content: bytes) -> Program:
    with _without_deprecation_warning():
        return torch.jit.load(BytesIO(content))


def to_program(model: nn.Module) -> bytes:
    buffer, free = BytesIO(), dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
    program = torch.export.export(model, (scenes(model, *EXAMPLE_SHAPE),), dynamic_shapes=(free,))
    torch.export.save(program, buffer)
    return buffer.getvalue()


def read_program(content: bytes) -> Program:
    return torch.export.load(BytesIO(content)).module()


def is_pytorch_export(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith(("/constants.pkl", "/archive_format")) for name in archive.namelist())


@contextmanager
def _without_deprecation_warning() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*torch.jit.*deprecated")
        yield
