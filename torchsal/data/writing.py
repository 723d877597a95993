"""Writing 8-bit pictures, signed so that a later run knows them for its own."""

from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from torchsal.data.atomic import atomic_write
from torchsal.data.decoding import open_image

SIGNATURE = "Written by torchsal"
ALPHA_SUFFIXES = (".png", ".tif", ".tiff", ".webp")
WRITABLE_SUFFIXES = (*ALPHA_SUFFIXES, ".jpg", ".jpeg", ".bmp")
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    ".png": {"compress_level": 1},  # zlib's default level is several times slower
    ".jpg": {"quality": 95},
    ".jpeg": {"quality": 95},
    ".webp": {"lossless": True},
}


def write_image(image: Tensor, path: str | PathLike[str]) -> None:
    """Write (C,H,W) grey, RGB or RGBA, bool or float in [0,1], as 8 bits in the format of the suffix."""
    if image.ndim != 3 or image.shape[0] not in (1, 3, 4):
        raise ValueError(f"expected an image of shape (1, 3 or 4, H, W), got {tuple(image.shape)}")
    if not (image.is_floating_point() or image.dtype == torch.bool):
        raise TypeError(f"expected a bool image or a float image in [0,1], got {image.dtype}")
    suffix = Path(path).suffix.lower()
    allowed = ALPHA_SUFFIXES if len(image) == 4 else WRITABLE_SUFFIXES
    if suffix not in allowed:
        raise ValueError(
            f"cannot write {len(image)} channels to {path}; expected one of {', '.join(allowed)}"
        )
    picture = Image.merge(
        {1: "L", 3: "RGB", 4: "RGBA"}[len(image)], [_band(plane) for plane in image.detach()]
    )
    text = PngInfo()
    text.add_text("comment", SIGNATURE)
    encoded = BytesIO()  # the temporary file then exists for an instant only, should the process be killed
    picture.save(
        encoded,
        Image.registered_extensions()[suffix],
        pnginfo=text,
        comment=SIGNATURE,
        **SAVE_OPTIONS.get(suffix, {}),
    )
    with atomic_write(path) as temporary:
        temporary.write_bytes(encoded.getbuffer())


def written_by_torchsal(path: str | PathLike[str]) -> bool:
    """Whether this is a PNG or JPEG file from ``write_image``."""
    try:
        with open_image(path) as image:
            return image.info.get("comment") in (SIGNATURE, SIGNATURE.encode())
    except (ValueError, OSError):
        return False


def _band(plane: Tensor) -> Image.Image:
    # In strips, so that a large photo is never copied whole as floats.
    strips = [strip.float().mul(255).round_().clamp_(0, 255).byte() for strip in plane.split(256)]
    return Image.fromarray(torch.cat(strips).cpu().numpy())
