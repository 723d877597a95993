"""Recognising and opening the files of PyTorch's formats."""

from io import BytesIO
from os import PathLike
from pathlib import Path

from torch import nn

from torchsal.data.files.archives import checked_entries
from torchsal.exporting.package import Package
from torchsal.exporting.program import read_program
from torchsal.exporting.torchscript import read_script

# An entry that only the format's own archives have.
SCRIPT_ENTRY = "/constants.pkl"
PACKAGE_FOLDER = "/aotinductor/"
PROGRAM_ENTRY = "/archive_format"


def load_export(path: str | PathLike[str]) -> nn.Module:
    """Open a ``.pt`` or ``.pt2`` file that ``export`` wrote. It is a program, so open only one you trust.

    Args:
        path: the file. Its contents decide how it is read, and not its suffix.

    Returns:
        A module that maps images to maps. TorchScript is loaded onto the CPU, and ``to`` moves it. A ``.pt2``
        program, compiled or not, stays on the device that it was written from.
    """
    content = Path(path).read_bytes()
    try:
        entries = checked_entries(BytesIO(content))
    except ValueError as error:
        raise ValueError(
            f"{path} is damaged, or is not a .pt or .pt2 export ({error}); ONNX files open in ONNX Runtime"
        ) from None
    if any(entry.endswith(SCRIPT_ENTRY) for entry in entries):
        return read_script(content, "cpu")
    if any(PACKAGE_FOLDER in entry for entry in entries):
        return Package(content)
    if any(entry.endswith(PROGRAM_ENTRY) for entry in entries):
        return read_program(content)
    raise ValueError(f"{path} is not an exported model; weight files and checkpoints open with load_model")
