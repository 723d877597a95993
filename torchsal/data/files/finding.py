"""Finding image files."""

from collections.abc import Iterator
from os import PathLike
from os.path import expanduser
from pathlib import Path

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"}
    | {".apng", ".dib", ".hif", ".j2c", ".j2k", ".jif", ".jpc", ".jpf", ".jpx", ".mpo"}
    | {".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
LITTER_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def expand_home(path: str | PathLike[str]) -> Path:
    """The path, with a leading ``~`` as the home folder."""
    return Path(expanduser(path))  # noqa: PTH111 (Path's own would refuse a photo named ~draft.jpg)


def find_images(folder: str | PathLike[str]) -> list[Path]:
    """List the image files in a folder and its sub-folders, in sorted order.

    Args:
        folder: where to look. Hidden files and system folders such as ``__MACOSX`` are left out.
    """
    return sorted(path for path in _walk(Path(folder), ()) if path.suffix.lower() in IMAGE_SUFFIXES)


def find_other_files(folder: str | PathLike[str]) -> list[Path]:
    """The files that ``find_images`` passes over for their suffix."""
    return sorted(path for path in _walk(Path(folder), ()) if path.suffix.lower() not in IMAGE_SUFFIXES)


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    above = (*above, folder.resolve())
    for path in folder.iterdir():
        if path.name.startswith(LITTER_PREFIXES):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:  # a link back up would never end
            yield from _walk(path, above)
