"""Writing 8-bit pictures."""

import struct
from io import BytesIO, TextIOBase
from os import PathLike
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
import torch
from PIL import Image, PngImagePlugin
from PIL.ExifTags import Base as Tag
from torch import Tensor

from torchsal.data.files.atomic import atomic_write

ALPHA_SUFFIXES = (".png", ".tif", ".tiff", ".webp")
WRITABLE_SUFFIXES = (*ALPHA_SUFFIXES, ".jpg", ".jpeg", ".bmp")
LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")
STRIP = 32  # rows converted at a time
PNG_HEADER = 33  # the bytes of its signature and first chunk


def write_image(
    image: Tensor,
    path: str | PathLike[str] | IO[bytes],
    *,
    suffix: str | None = None,
    quality: int | None = None,
    dpi: tuple[float, float] | None = None,
) -> None:
    """Write a picture as an 8-bit file, whole or not at all.

    Args:
        image: grey (1,H,W), RGB (3,H,W) or RGBA (4,H,W), as bool or as floats in [0,1].
        path: the file, whose suffix chooses PNG, JPEG, WebP, TIFF or BMP. Missing folders are made. An
            open binary file will do too, and stays open.
        suffix: the format of an open file, such as ``".jpg"``. By default it is that of its name, or PNG.
        quality: the quality of a JPEG or WebP file, from 1 to 100. By default JPEG has 95, and WebP is
            lossless.
        dpi: the dots per inch to record, across and down.
    """
    if image.ndim != 3 or image.shape[0] not in (1, 3, 4):
        raise ValueError(f"expected an image of shape (1, 3 or 4, H, W), got {tuple(image.shape)}")
    if not (image.is_floating_point() or image.dtype == torch.bool):
        raise TypeError(f"expected a bool image or a float image in [0,1], got {image.dtype}")
    name = _name(path, suffix)
    check_format(name, len(image), quality)
    # In memory, so that the temporary file exists for an instant only, should the process be killed.
    encoded = _encode(
        _to_bytes(image.detach()), Image.registered_extensions()[name.suffix.lower()], quality, dpi
    )
    if isinstance(path, (str, PathLike)):
        with atomic_write(path) as temporary:
            temporary.write_bytes(encoded)
    else:
        path.write(encoded)


def check_format(path: str | PathLike[str], channels: int, quality: int | None) -> None:
    """Require a suffix whose format takes so many channels, and a quality if one is given."""
    suffix = Path(path).suffix.lower()
    allowed = ALPHA_SUFFIXES if channels == 4 else WRITABLE_SUFFIXES
    if suffix not in allowed:
        raise ValueError(f"cannot write {channels} channels to {path}; expected one of {', '.join(allowed)}")
    if quality is not None and not 1 <= quality <= 100:
        raise ValueError(f"expected a quality from 1 to 100, got {quality}")
    if quality is not None and suffix not in LOSSY_SUFFIXES:
        raise ValueError(f"only JPEG and WebP have a quality, and {path} is neither")


def _name(target: str | PathLike[str] | IO[bytes], suffix: str | None) -> Path:
    """A name whose suffix is the format to write."""
    if isinstance(target, (str, PathLike)):
        if suffix:
            raise ValueError(f"a suffix is for an open file, and the name of {target} decides its format")
        return Path(target)
    if not hasattr(target, "write") or isinstance(target, TextIOBase):
        raise TypeError(f"expected a path or a file opened in binary mode, got {type(target).__name__}")
    suffix = suffix or Path(str(getattr(target, "name", ""))).suffix or ".png"
    return Path(f"file.{suffix.removeprefix('.')}")


def _save_options(kind: str, quality: int | None, dpi: tuple[float, float] | None) -> dict[str, Any]:
    options: dict[str, Any] = {
        "JPEG": {"quality": quality or 95},
        "WEBP": {"quality": quality} if quality else {"lossless": True},
    }.get(kind, {})
    if dpi and kind == "WEBP":
        options["exif"] = Image.Exif()
        options["exif"].update({Tag.XResolution: dpi[0], Tag.YResolution: dpi[1], Tag.ResolutionUnit: 2})
    return options | ({"dpi": dpi} if dpi else {})


def _to_bytes(image: Tensor) -> np.ndarray:
    """(H,W,C) uint8. In strips, so that a large photo is never copied whole as floats."""
    pixels = np.empty((*image.shape[1:], len(image)), np.uint8)
    for top in range(0, len(pixels), STRIP):
        strip = image[:, top : top + STRIP].float().cpu()
        if not all(value.isfinite() for value in torch.aminmax(strip)):
            raise ValueError("expected a finite image, got NaN or infinity")
        for channel, plane in enumerate(strip.mul(255).round_().clamp_(0, 255).numpy()):
            pixels[top : top + STRIP, :, channel] = plane
    return pixels


def _encode(pixels: np.ndarray, kind: str, quality: int | None, dpi: tuple[float, float] | None) -> bytes:
    if kind == "PNG":
        return _png(pixels, dpi)
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    picture.save(encoded := BytesIO(), kind, **_save_options(kind, quality, dpi))
    return encoded.getvalue()


def _png(pixels: np.ndarray, dpi: tuple[float, float] | None) -> bytes:
    """Pillow tries five filters on every row, which takes four times as long and saves nothing."""
    encoded = bytes(imagecodecs.png_encode(pixels, level=1, filter=imagecodecs.PNG.FILTER.SUB))
    if not dpi:
        return encoded
    per_metre = struct.pack(">IIB", *(round(dots / 0.0254) for dots in dpi), 1)
    PngImagePlugin.putchunk(chunk := BytesIO(), b"pHYs", per_metre)
    return encoded[:PNG_HEADER] + chunk.getvalue() + encoded[PNG_HEADER:]
