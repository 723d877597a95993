"""Writing a model as a file that runs without torchsal."""

import copy
import warnings
import zipfile
from collections.abc import Callable
from io import BytesIO
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from torchsal.data.atomic import atomic_write

TOLERANCE = 1e-4  # on the mean absolute difference between maps
EXAMPLE_SHAPE = (2, 150, 200)  # a batch of one would be taken for a constant
CHECK_SHAPES = ((1, 300, 400), (3, 97, 61), (1, 64, 64))


def export(model: nn.Module, path: str | PathLike[str]) -> float:
    """Write a model that maps (B,3,H,W) images to maps: ``.pt`` as TorchScript, ``.pt2`` by ``torch.export``.

    Batch, height and width stay free. The program is first read back and compared with the model on other
    shapes; if it differs, nothing is written. An existing file is replaced only if it is an export too.

    Returns:
        The largest mean difference from the model that the check found.
    """
    path = Path(path)
    convert = {".pt": _script, ".pt2": _program}.get(path.suffix.lower())
    if convert is None:
        raise ValueError(f"expected a file ending in .pt (TorchScript) or .pt2 (torch.export), got {path}")
    if path.is_file() and path.stat().st_size and not _is_export(path):  # weight files end in .pt as well
        raise FileExistsError(
            f"{path} exists and is not an exported model; choose another name, or remove it"
        )
    model = copy.deepcopy(model).eval()
    buffer = BytesIO()
    difference = _difference(model, convert(model, buffer))
    if not difference < TOLERANCE:
        raise ValueError(
            f"the export differs from the model by {difference:.1e} on average, "
            f"and {TOLERANCE:.0e} is allowed; {path} was not written"
        )
    with atomic_write(path) as temporary:
        temporary.write_bytes(buffer.getvalue())
    return difference


def _script(model: nn.Module, buffer: BytesIO) -> Callable[[Tensor], Tensor]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*torch.jit.*deprecated")
        torch.jit.save(torch.jit.script(model), buffer)
        buffer.seek(0)
        return torch.jit.load(buffer)


def _program(model: nn.Module, buffer: BytesIO) -> Callable[[Tensor], Tensor]:
    free = dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
    program = torch.export.export(model, (_scenes(model, *EXAMPLE_SHAPE),), dynamic_shapes=(free,))
    torch.export.save(program, buffer)
    buffer.seek(0)
    return torch.export.load(buffer).module()


@torch.no_grad()
def _difference(model: nn.Module, exported: Callable[[Tensor], Tensor]) -> float:
    differences = []
    for shape in CHECK_SHAPES:
        images = _scenes(model, *shape)
        expected = model(images)
        try:
            differences.append((exported(images) - expected).abs().mean())
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"the export fails on images of shape {tuple(images.shape)}: {error}") from error
    return torch.stack(differences).max().item()


def _scenes(model: nn.Module, batch: int, height: int, width: int) -> Tensor:
    """A red block on a mottled ground: the maps of plain noise would be too blank to compare."""
    generator = torch.Generator().manual_seed(0)
    ground = interpolate(torch.rand(batch, 3, 6, 6, generator=generator), (height, width), mode="bilinear")
    images = 0.4 * ground + 0.05 * torch.rand(ground.shape, generator=generator)
    images[:, 0, height // 4 : 2 * height // 3, width // 3 : 2 * width // 3] += 0.5
    return images.to(next(model.parameters(), images))


def _is_export(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith(("/constants.pkl", "/archive_format")) for name in archive.namelist())
