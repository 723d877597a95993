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
