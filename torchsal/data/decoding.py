"""From a file to an upright Pillow image, within a pixel limit."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from os import PathLike
from pathlib import Path

from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

MAX_PIXELS = 250_000_000  # the largest camera sensors have 200 million
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "AVIF", "PPM", "JPEG2000")

_pillow_limit_lock = threading.Lock()


def decode(path: str | PathLike[str]) -> Image.Image:
    """The file's first frame, turned as its EXIF tag says. A file that is no sound image is a ValueError."""
    with open_image(path) as image:
        image.load()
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
    """Yield an image with only its header read. What Pillow raises in the block becomes a ValueError."""
    with Path(path).open("rb") as file:
        try:
            yield _open_within_limit(file)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise ValueError(f"{path}: larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
        except UnidentifiedImageError:
            raise ValueError(f"{path}: not an image in a supported format ({', '.join(FORMATS)})") from None
        except MemoryError:
            raise
        except Exception as error:  # Pillow's parsers raise a dozen types on damaged files
            raise ValueError(f"{path}: damaged or truncated image ({error})") from error


def _open_within_limit(file: BufferedReader) -> ImageFile.ImageFile:
    # Pillow's limit is global and below what phones produce: replace it only while a header is read.
    with _pillow_limit_lock, warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
        pillow_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            Image.init()
            image = Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
            if image.format == "TIFF":
                image.load_prepare()  # where TIFF consults the limit a second time
            return image
        finally:
            Image.MAX_IMAGE_PIXELS = pillow_limit
