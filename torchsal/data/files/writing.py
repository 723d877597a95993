"""Writing 8-bit pictures, signed so that a later run knows them for its own."""

from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from torchsal.data.files.atomic import atomic_write
from torchsal.data.files.decoding import open_image

SIGNATURE = "Written by torchsal"
ALPHA_SUFFIXES = (".png", ".tif", ".tiff", ".webp")
WRITABLE_SUFFIXES = (*ALPHA_SUFFIXES, ".jpg", ".jpeg", ".bmp")
LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")


def write_image(
    image: Tensor,
    path: str | PathLike[str],
    *,
    quality: int | None = None,
    dpi: tuple[float, float] | None = None,
) -> None:
    """Write a picture as an 8-bit file, whole or not at all.

    Args:
        image: grey (1,H,W), RGB (3,H,W) or RGBA (4,H,W), as bool or as floats in [0,1].
        path: the file, whose suffix chooses PNG, JPEG, WebP, TIFF or BMP. Missing folders are made.
        quality: the quality of a JPEG or WebP file, from 1 to 100. By default JPEG has 95, and WebP is
            lossless.
        dpi: the dots per inch to record, across and down.
    """
    if image.ndim != 3 or image.shape[0] not in (1, 3, 4):
        raise ValueError(f"expected an image of shape (1, 3 or 4, H, W), got {tuple(image.shape)}")
    if not (image.is_floating_point() or image.dtype == torch.bool):
        raise TypeError(f"expected a bool image or a float image in [0,1], got {image.dtype}")
    check_format(path, len(image), quality)
    picture = Image.merge(
        {1: "L", 3: "RGB", 4: "RGBA"}[len(image)], [_band(plane) for plane in image.detach()]
    )
    kind = Image.registered_extensions()[Path(path).suffix.lower()]
    encoded = BytesIO()  # the temporary file then exists for an instant only, should the process be killed
    picture.save(encoded, kind, **_save_options(kind, quality, dpi))
    with atomic_write(path) as temporary:
        temporary.write_bytes(encoded.getbuffer())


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


def written_by_torchsal(path: str | PathLike[str]) -> bool:
    """Whether this file is from ``write_image``. A BMP file has no room to say so."""
    try:
        with open_image(path) as image:
            if image.format in ("TIFF", "WEBP"):
                return image.getexif().get(Tag.Software) == SIGNATURE
            return image.info.get("comment") in (SIGNATURE, SIGNATURE.encode())
    except ValueError, OSError:
        return False


def _save_options(kind: str, quality: int | None, dpi: tuple[float, float] | None) -> dict[str, Any]:
    text, tags = PngInfo(), Image.Exif()
    text.add_text("comment", SIGNATURE)
    tags[Tag.Software] = SIGNATURE
    if dpi:
        tags.update({Tag.XResolution: dpi[0], Tag.YResolution: dpi[1], Tag.ResolutionUnit: 2})
    options: dict[str, dict[str, Any]] = {
        "PNG": {"pnginfo": text, "compress_level": 1},  # zlib's default level is several times slower
        "JPEG": {"comment": SIGNATURE, "quality": quality or 95},
        "WEBP": {"exif": tags} | ({"quality": quality} if quality else {"lossless": True}),
        "TIFF": {"software": SIGNATURE},
    }
    return options.get(kind, {}) | ({"dpi": dpi} if dpi else {})


def _band(plane: Tensor) -> Image.Image:
    if plane.is_floating_point() and not all(value.isfinite() for value in torch.aminmax(plane)):
        raise ValueError("expected a finite image, got NaN or infinity")
    # In strips, so that a large photo is never copied whole as floats.
    strips = [strip.float().mul(255).round_().clamp_(0, 255).byte() for strip in plane.split(256)]
    return Image.fromarray(torch.cat(strips).cpu().numpy())
