"""Finding image files, and writing files safely."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

# HEIC cannot be read. It is listed so that such photos are reported, not silently passed over.
IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"}
    | {".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
LITTER_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def find_images(folder: str | PathLike[str]) -> list[Path]:
    """The image files in a folder and its sub-folders, sorted, without hidden files or system litter."""
    found = []
    for path in Path(folder).iterdir():
        if path.name.startswith(LITTER_PREFIXES):
            continue
        if path.is_dir():
            if not Path(folder).resolve().is_relative_to(path.resolve()):  # a link back up would never end
                found += find_images(path)
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            found.append(path)
    return sorted(found)


@contextmanager
def atomic_write(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a hidden temporary path with the same suffix, which becomes ``path`` if the block succeeds.

    Missing parent folders are made.
    """
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"expected a file to write, but {path} is a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
