"""From a file to an upright Pillow image, within a pixel limit."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import IO

import imagecodecs
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from torchsal.data.files.jpeg import decode_unterminated
from torchsal.data.files.samples import UnreadableError, to_fractions, to_picture
from torchsal.extras import missing_extra

MAX_PIXELS = 250_000_000  # the largest camera sensors have 200 million
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "AVIF", "PPM", "JPEG2000")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")

_pillow_limit_lock = threading.Lock()


def decode(path: str | PathLike[str]) -> Image.Image:
    """The file's first frame, turned as its EXIF tag says. A file that is no sound image is a ValueError."""
    with open_image(path) as opened:
        image = _load(opened, Path(path))
        image.getexif()  # cached from here on; the raw tags go, as Pillow fails at rewriting odd ones
        for key in ("exif", "Raw profile type exif"):
            image.info.pop(key, None)
        ImageOps.exif_transpose(image, in_place=True)
    return image


def count_pixels(path: str | PathLike[str]) -> int:
    """Width times height, from the header alone."""
    with open_image(path) as image:
        return image.width * image.height


@contextmanager
def open_image(path: str | PathLike[str]) -> Iterator[ImageFile.ImageFile]:
    """Yield an image with only its header read. What a decoder raises in the block becomes a ValueError."""
    with Path(path).open("rb") as file:
        try:
            image = _open(file)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
        except Image.DecompressionBombError, Image.DecompressionBombWarning:
            raise ValueError(f"{path}: larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
        except UnidentifiedImageError:
            raise ValueError(
                f"{path}: not an image in a supported format ({', '.join(FORMATS)}, HEIC)"
            ) from None
        except UnreadableError as error:
            raise ValueError(f"{path}: {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # the parsers raise a dozen types on damaged files
            raise ValueError(f"{path}: damaged or truncated image ({error})") from error


def _open(file: IO[bytes]) -> ImageFile.ImageFile:
    start = file.read(64)
    file.seek(0)
    if start.startswith(TIFF_SIGNATURES):
        from torchsal.data.files.tiff import (
            open_deep_tiff,  # here, to spare every start the import of tifffile
        )

        if image := open_deep_tiff(file):
            return image
    if start[4:8] == b"ftyp" and start[8:12] in HEIF_BRANDS and b"avif" not in start:
        try:
            from pillow_heif import HeifImageFile
        except ImportError:
            raise UnreadableError(missing_extra("HEIC", "pillow-heif", "heif")) from None
        return HeifImageFile(file)
    return _open_with_pillow(file)


def _open_with_pillow(file: IO[bytes]) -> ImageFile.ImageFile:
    with _our_pixel_limit(), warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
        Image.init()
        return Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])


@contextmanager
def _our_pixel_limit() -> Iterator[None]:
    """Pillow's limit is global and below what phones produce, so it is replaced only while in use."""
    with _pillow_limit_lock:
        pillow_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = pillow_limit


def _load(image: ImageFile.ImageFile, path: Path) -> Image.Image:
    is_deep_colour = image.format == "PNG" and image.tile[0].args in ("RGB;16B", "RGBA;16B")
    if is_deep_colour and image.info.get("icc_profile"):  # the top 8 bits are too few to convert
        samples = to_fractions(imagecodecs.png_decode(path.read_bytes()), 65535)
        alpha = samples[..., 3] if samples.shape[-1] == 4 else None
        picture = to_picture(samples[..., :3], alpha, image.info["icc_profile"])
        picture.getexif().update(image.getexif())
        return picture
    try:
        with _our_pixel_limit() if image.format == "TIFF" else nullcontext():  # TIFF consults it again
            image.load()
    except OSError:
        if image.format not in ("JPEG", "MPO"):
            raise
        return decode_unterminated(path.read_bytes(), _open_with_pillow)
    return image
