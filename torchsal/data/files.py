"""Finding image files."""

from collections.abc import Iterator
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
    return sorted(_walk(Path(folder), ()))


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    above = (*above, folder.resolve())
    for path in folder.iterdir():
        if path.name.startswith(LITTER_PREFIXES):
            continue
        if not path.is_dir():
            if path.suffix.lower() in IMAGE_SUFFIXES:
                yield path
        elif path.resolve() not in above:  # a link back up would never end
            yield from _walk(path, above)
