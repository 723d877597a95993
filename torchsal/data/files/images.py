"""Reading photos and saliency maps."""

from numbers import Real
from os import PathLike

import numpy as np
import torch
from PIL import Image
from PIL.ExifTags import Base as Tag
from torch import Tensor

from torchsal.data.files.decoding import decode, open_image
from torchsal.data.files.profiles import changes_colours, to_srgb
from torchsal.data.files.samples import UnreadableError, to_fractions, to_picture

BACKGROUND = (255, 255, 255)  # what shows through transparent pixels
DEEP_GREY_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
INCH = {2: 1, 3: 2.54}  # in each of EXIF's units of resolution
GREY_TOLERANCE = 24  # lossy formats tint grey pixels by a few levels


def read_image(path: str | PathLike[str], *, keep_alpha: bool = False) -> Tensor:
    """Read a photo, upright and in sRGB.

    Args:
        path: a JPEG, PNG, BMP, TIFF, WebP, GIF, AVIF, JPEG 2000 or PPM file, or HEIC with the ``heif`` extra.
        keep_alpha: return a photo that has transparent pixels as RGBA. By default it is laid on white.

    Returns:
        A float32 tensor in [0,1]: RGB (3,H,W), or RGBA (4,H,W).

    Raises:
        ValueError: if the file is damaged, is no image, or has over 250 megapixels.
    """
    image = decode(path)
    if image.mode in DEEP_GREY_MODES:
        grey = _deep_grey(image, path)
        alpha = np.asarray(image) != image.info["transparency"] if "transparency" in image.info else None
        if alpha is None and not image.info.get("icc_profile"):
            return torch.from_numpy(grey).repeat(3, 1, 1)
        image = to_picture(grey[..., None], alpha, image.info.get("icc_profile"))
    image = _to_srgb(image)
    if keep_alpha and image.has_transparency_data:
        image = image.convert("RGBA")
        keep_alpha = np.asarray(image.getchannel("A")).min() < 255
    pixels = np.asarray(image if keep_alpha and image.mode == "RGBA" else _flatten(image, BACKGROUND))
    return torch.from_numpy(pixels.transpose(2, 0, 1).astype(np.float32, order="C")).div_(255)


def read_dpi(path: str | PathLike[str]) -> tuple[float, float] | None:
    """Read a photo's resolution from its header.

    Args:
        path: the image file.

    Returns:
        The upright photo's dots per inch, across and down, or None if the file does not state them.
    """
    with open_image(path) as image:
        # Pillow would decode a whole PNG to look for tags after its pixels.
        tags = Image.Image.getexif(image)
        dpi = image.info.get("dpi")
        if dpi is None and tags.get(Tag.ResolutionUnit, 2) in INCH:
            inch = INCH[tags.get(Tag.ResolutionUnit, 2)]
            dpi = [tags.get(side, 0) for side in (Tag.XResolution, Tag.YResolution)]
            dpi = [value * inch if isinstance(value, Real) else 0 for value in dpi]
        if dpi is None or not all(1 < float(value) < 65536 for value in dpi):
            return None
        across, down = map(float, dpi)
        return (down, across) if tags.get(Tag.Orientation) in (5, 6, 7, 8) else (across, down)


def read_map(path: str | PathLike[str]) -> Tensor:
    """Read a saved saliency map.

    Args:
        path: a grey image file of 8 or 16 bits. A coloured heat map is refused.

    Returns:
        A float32 tensor (1,H,W) in [0,1], which is 0 at transparent pixels.
    """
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
    try:
        return to_fractions(np.asarray(image), 1 if image.mode == "F" else 65535)
    except UnreadableError as error:
        raise ValueError(f"{path}: {error}") from None


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    mode = {"L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    if not (isinstance(profile, bytes) and changes_colours(profile, len(mode))):
        return image
    layers = image.convert("RGBA") if image.has_transparency_data else image
    converted = Image.fromarray(to_srgb(np.atleast_3d(np.asarray(layers.convert(mode))), profile))
    if image.has_transparency_data:
        converted.putalpha(layers.getchannel("A"))
    return converted


def _flatten(image: Image.Image, background: tuple[int, int, int]) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    layer = image.convert("RGBA")
    canvas = Image.new("RGB", image.size, background)
    canvas.paste(layer, mask=layer)
    return canvas
