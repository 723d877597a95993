"""What a picture can be read from."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOBase
from os import PathLike
from pathlib import Path
from typing import IO

from PIL import Image

type Source = str | PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image


def name_of(source: Source) -> str:
    """What a message calls it."""
    if isinstance(source, (str, PathLike)):
        return str(source)
    name = getattr(source, "filename", None) or getattr(source, "name", None)
    return name if isinstance(name, str) else "the given image"


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes] | Image.Image]:
    """A file of our own at its start, or else a Pillow image. A file of the caller's stays open."""
    if isinstance(source, Image.Image):
        if getattr(source, "tile", None) and getattr(source, "fp", None) is None:
            raise ValueError(f"{name_of(source)}: the PIL image was closed before it was loaded")
        source = _undecoded_file(source) or source
    if isinstance(source, (str, PathLike)):
        with Path(source).open("rb") as file:
            yield file
    elif isinstance(source, Image.Image):
        yield source
    elif isinstance(source, (bytes, bytearray, memoryview)):
        yield BytesIO(source)
    elif hasattr(source, "read") and not isinstance(source, TextIOBase):
        if getattr(source, "seekable", bool)():  # as Pillow does, so that a buffer can be read once written
            source.seek(0)
        yield BytesIO(source.read())
    else:
        raise TypeError(
            f"expected a path, bytes, an open binary file or a PIL image, got {type(source).__name__}"
        )


def _undecoded_file(image: Image.Image) -> IO[bytes] | None:
    """The file under a PNG or TIFF fresh from ``Image.open``, whose depth or bands Pillow could misread."""
    is_fresh = image.format in ("PNG", "TIFF") and getattr(image, "tile", None) and image.tell() == 0
    return getattr(image, "fp", None) if is_fresh else None
