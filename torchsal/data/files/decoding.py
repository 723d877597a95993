"""From a file to an upright Pillow image, within a pixel limit."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

import imagecodecs
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from torchsal.data.files.jpeg import decode_unterminated
from torchsal.data.files.samples import DEEP_COLOUR, UnreadableError, to_fractions, to_picture
from torchsal.data.files.sources import Source, name_of, opened
from torchsal.extras import missing_extra

MAX_PIXELS = 250_000_000  # the largest camera sensors have 200 million
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "AVIF", "PPM", "JPEG2000")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
UNSUPPORTED = re.compile("unsupported|not supported|not implemented", re.IGNORECASE)

_pillow_limit_lock = threading.Lock()


def decode(source: Source) -> Image.Image:
    """A new image of the first frame, turned as its EXIF tag says. What is no sound image is a ValueError."""
    with _opened_image(source) as (image, file):
        image = _copy(image) if file is None else _load(image, file)
        image.getexif()  # cached from here on; the raw tags go, as Pillow fails at rewriting odd ones
        for key in ("exif", "Raw profile type exif"):
            image.info.pop(key, None)
        ImageOps.exif_transpose(image, in_place=True)
    return image


def count_pixels(source: Source) -> int:
    """Width times height, from the header alone."""
    with open_image(source) as image:
        return image.width * image.height


def note_further_frames(path: Path) -> None:
    """Log a notice for an animation or a file of several pages. A phone's MPO holds just one photo."""
    with suppress(ValueError, OSError), _opened_image(path) as (image, file):
        if image.format == "TIFF" and file:
            from torchsal.data.files.tiff import has_further_pages

            several = has_further_pages(file)
        else:
            several = image.format != "MPO" and getattr(image, "is_animated", False)
        if several:
            logging.getLogger("torchsal").warning("notice: %s: only its first frame or page is read", path)


@contextmanager
def open_image(source: Source) -> Iterator[Image.Image]:
    """Yield an image with only its header read. What a decoder raises in the block becomes a ValueError."""
    with _opened_image(source) as (image, _):
        yield image


@contextmanager
def _opened_image(source: Source) -> Iterator[tuple[Image.Image, IO[bytes] | None]]:
    name = name_of(source)
    with opened(source) as found:
        try:
            image, file = (found, None) if isinstance(found, Image.Image) else (_open(found), found)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image, file
        except Image.DecompressionBombError, Image.DecompressionBombWarning:
            raise ValueError(f"{name}: larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
        except UnidentifiedImageError:
            raise ValueError(
                f"{name}: not an image in a supported format ({', '.join(FORMATS)}, HEIC)"
            ) from None
        except UnreadableError as error:
            raise ValueError(f"{name}: {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # the parsers raise a dozen types on damaged files
            if UNSUPPORTED.search(str(error)):
                raise ValueError(f"{name}: an unsupported variant ({error}); save it as PNG") from error
            raise ValueError(f"{name}: damaged or truncated image ({error})") from error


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
    with (
        _pixel_limit(MAX_PIXELS),
        warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
    ):
        Image.init()
        return Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])


@contextmanager
def _pixel_limit(limit: int) -> Iterator[None]:
    """Pillow's limit is global and below what phones produce, so it is replaced only while in use."""
    with _pillow_limit_lock:
        pillow_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, limit
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = pillow_limit


def _load(image: Image.Image, file: IO[bytes]) -> Image.Image:
    if image.format == "PNG" and ";16B" in str(getattr(image, "tile", "")) and image.mode in ("RGB", "RGBA"):
        image.info[DEEP_COLOUR] = True
        if image.info.get("icc_profile"):  # the top 8 bits are too few to convert
            samples = to_fractions(imagecodecs.png_decode(_content(file)), 65535)
            colours = 1 if samples.shape[-1] == 2 else 3
            alpha = samples[..., colours] if samples.shape[-1] > colours else None
            picture = to_picture(samples[..., :colours], alpha, image.info["icc_profile"])
            picture.getexif().update(image.getexif())
            picture.info[DEEP_COLOUR] = True
            return picture
    try:
        _load_pixels(image)
    except OSError:
        if image.format not in ("JPEG", "MPO"):
            raise
        return decode_unterminated(_content(file), _open_with_pillow)
    if image.mode == "RGBA" and getattr(image, "codec", None) == "jp2":
        header = _content(file).partition(b"jp2c")[0]
        if b"cdef" not in header:  # the box that would call the fourth band alpha
            return image.convert("RGB")
    return image


def _load_pixels(image: Image.Image) -> None:
    # These decoders consult the limit again, and AVIF's halves it.
    limit = {"TIFF": MAX_PIXELS, "AVIF": 2 * MAX_PIXELS}.get(image.format or "")
    with _pixel_limit(limit) if limit else nullcontext():
        image.load()


def _copy(image: Image.Image) -> Image.Image:
    """The caller's own image stays as it is."""
    _load_pixels(image)
    copy = image.copy()
    copy.format = image.format
    copy.getexif()[Tag.Orientation] = image.getexif().get(Tag.Orientation, 1)
    return copy


def _content(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
