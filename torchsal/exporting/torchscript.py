"""TorchScript, the ``.pt`` format. PyTorch keeps it only under private names, which no other file uses."""

import warnings
from io import BytesIO
from pkgutil import resolve_name
from typing import Any
from zipfile import ZipFile

import torch
from torch import nn


def to_script(model: nn.Module) -> bytes:
    buffer = BytesIO()
    _call("torch.jit._serialization:save", _call("torch.jit._script:script", model), buffer)
    with ZipFile(buffer) as archive, ZipFile(stripped := BytesIO(), "w") as copy:
        for entry in archive.infolist():
            if not entry.filename.endswith(".debug_pkl"):  # the source, with this machine's folders
                copy.writestr(entry.filename, archive.read(entry))
    return stripped.getvalue()


def read_script(content: bytes, device: str | None = None) -> nn.Module:
    """The module on ``device``, or else on the one that it was written from."""
    return _call("torch.jit._serialization:load", BytesIO(content), device)


def _call(name: str, *arguments: Any) -> Any:
    try:
        function = resolve_name(name)
    except ImportError, AttributeError:
        raise ImportError(
            f"PyTorch {torch.__version__} can no longer write or read TorchScript (.pt) files;"
            " export the model as .pt2 instead, or use PyTorch 2.16"
        ) from None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"`torch\.jit\.", FutureWarning)
        return function(*arguments)
