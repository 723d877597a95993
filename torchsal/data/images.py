"""Reading photos and saliency maps."""

from io import BytesIO
from os import PathLike

import numpy as np
import torch
from PIL import Image, ImageCms
from torch import Tensor

from torchsal.data.decoding import decode

BACKGROUND = (255, 255, 255)  # what shows through transparent pixels
DEEP_GREY_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
GREY_TOLERANCE = 24  # lossy formats tint grey pixels by a few levels


def read_image(path: str | PathLike[str]) -> Tensor:
    """A photo as (3,H,W) float32 sRGB in [0,1]: upright, with any transparency composited on white."""
    image = decode(path)
    if image.mode in DEEP_GREY_MODES:
        grey = _deep_grey(image, path)
        if "transparency" in image.info:
            grey[np.asarray(image) == image.info["transparency"]] = 1
        return torch.from_numpy(grey).repeat(3, 1, 1)
    pixels = np.asarray(_flatten(_to_srgb(image), BACKGROUND))
    return torch.from_numpy(pixels.transpose(2, 0, 1).astype(np.float32, order="C")).div_(255)


def read_map(path: str | PathLike[str]) -> Tensor:
    """A saved grey saliency map as (1,H,W) float32 in [0,1]. Transparent pixels are 0."""
    image = decode(path)
    if image.mode in DEEP_GREY_MODES:
        return torch.from_numpy(_deep_grey(image, path))[None]
    if image.mode != "L" or image.has_transparency_data:
        image = _flatten(image, (0, 0, 0))
        if not is_grey(np.asarray(image)):
            raise ValueError(f"{path}: expected a grey saliency map, got a colour picture")
    return torch.from_numpy(np.asarray(image.convert("L"), dtype=np.float32)).div_(255)[None]


def is_grey(rgb: np.ndarray) -> bool:
    """Whether (...,3) uint8 pixels have no colour to speak of."""
    red, green, blue = np.moveaxis(rgb, -1, 0).astype(np.int16)
    return bool((np.maximum(abs(red - green), abs(green - blue)) <= GREY_TOLERANCE).all())


def _deep_grey(image: Image.Image, path: str | PathLike[str]) -> np.ndarray:
    white = 1 if image.mode == "F" else 65535
    grey = np.array(image, dtype=np.float32)
    if not (grey.min() >= 0 and grey.max() <= white * 1.001):
        raise ValueError(f"{path}: expected values from 0 to {white}, got {grey.min():g} to {grey.max():g}")
    grey /= white
    return grey.clip(max=1, out=grey)


def _to_srgb(image: Image.Image) -> Image.Image:
    if image.mode not in ("RGB", "RGBA", "CMYK") or not image.info.get("icc_profile"):
        return image
    try:
        profile = ImageCms.ImageCmsProfile(BytesIO(image.info["icc_profile"]))
        if "sRGB" in ImageCms.getProfileDescription(profile):
            return image
        mode = "RGBA" if image.has_transparency_data else "RGB"
        source = image.convert(mode) if "transparency" in image.info else image
        return (
            ImageCms.profileToProfile(source, profile, ImageCms.createProfile("sRGB"), outputMode=mode)
            or image
        )
    except (OSError, ImageCms.PyCMSError):  # viewers, too, ignore a damaged profile
        return image


def _flatten(image: Image.Image, background: tuple[int, int, int]) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    layer = image.convert("RGBA")
    canvas = Image.new("RGB", image.size, background)
    canvas.paste(layer, mask=layer)
    return canvas
