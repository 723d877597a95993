"""Which photo is written where. Every clash is settled or refused before any work starts."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from torchsal.data.files.finding import IMAGE_SUFFIXES, find_images
from torchsal.data.files.writing import WRITABLE_SUFFIXES, written_by_torchsal


class Job(NamedTuple):
    """A photo, and a path for each kind of picture to be made from it."""

    source: Path
    targets: tuple[Path, ...]


def plan_jobs(
    inputs: Iterable[str | PathLike[str]],
    out: str | PathLike[str],
    kinds: Sequence[str] = ("map",),
    overwrite: bool = False,
    spare: Iterable[Path] = (),
    suffix: str | None = None,
) -> list[Job]:
    """Name the outputs for some files and folders, as ``out/<stem>.png`` with sub-folders mirrored.

    Several kinds get a sub-folder of ``out`` each. For a single picture, ``out`` may be the file itself.
    The photos, and further inputs in ``spare``, are never replaced. Another file is if torchsal wrote it, or
    with ``overwrite``. ``suffix`` names another format than ``.png``.
    """
    out = Path(out)
    photos = _find_photos([Path(path) for path in inputs], out)
    suffix = output_suffix(out, suffix)
    if _is_picture(out):
        if len(photos) * len(kinds) > 1:
            raise ValueError(f"there are several pictures to write, so expected a folder, got the file {out}")
        jobs = [Job(source, (out,)) for source in photos]
    else:
        folders = [out / kind for kind in kinds] if len(kinds) > 1 else [out]
        names = _output_names(photos, suffix)
        jobs = [Job(source, tuple(folder / name for folder in folders)) for source, name in names.items()]
    _check_targets(jobs, [*photos, *spare], overwrite)
    _check_writable(jobs)
    return jobs


def output_suffix(out: Path, suffix: str | None) -> str:
    """The suffix of every output: that of ``out`` if it names a picture, or else ``suffix`` or ``.png``."""
    chosen = out.suffix.lower() if _is_picture(out) else suffix or ".png"
    if chosen not in WRITABLE_SUFFIXES:
        raise ValueError(f"cannot write {chosen} to {out}; expected one of {', '.join(WRITABLE_SUFFIXES)}")
    if suffix and suffix[:2] != chosen[:2]:  # .jpg is .jpeg, and .tif is .tiff
        raise ValueError(f"the format {suffix} contradicts the name of {out}")
    return chosen


def _is_picture(out: Path) -> bool:
    return out.suffix.lower() in IMAGE_SUFFIXES and not out.is_dir()


def _find_photos(inputs: list[Path], out: Path) -> dict[Path, Path]:
    """Each photo, with its path from the input that named it."""
    photos: dict[Path, Path] = {}
    for path in inputs:
        if not path.exists():
            raise FileNotFoundError(f"no such file or folder: {path}")
        if not path.is_dir():
            photos.setdefault(path, Path(path.name))
            continue
        found = _without_results(find_images(path), path.resolve(), out.resolve())
        if not found:
            raise ValueError(f"no images in {path}")
        for file in found:
            photos.setdefault(file, file.relative_to(path))
    return photos


def _without_results(files: list[Path], folder: Path, out: Path) -> list[Path]:
    """Where results are kept among the photos, an earlier run's are not this run's photos."""
    if not out.is_relative_to(folder):
        return files
    ours = set(filter(written_by_torchsal, files))
    originals = {name for file in files if file not in ours for name in (file.stem, file.name)}
    results = {
        file for file in ours if file.stem in originals or (out != folder and out in file.resolve().parents)
    }
    return [file for file in files if file not in results]


def _output_names(photos: dict[Path, Path], suffix: str) -> dict[Path, Path]:
    """``a.png`` for ``a.jpg``; but ``a.jpg.png`` and ``a.png.png`` where both are photos."""
    stems = Counter(_folded(name.with_suffix(suffix)) for name in photos.values())
    names, owners = {}, dict[str, Path]()
    for source, name in photos.items():
        plain = name.with_suffix(suffix)
        names[source] = plain if stems[_folded(plain)] == 1 else name.with_name(f"{name.name}{suffix}")
        owner = owners.setdefault(_folded(names[source]), source)
        if owner != source:
            raise ValueError(f"{owner} and {source} would both be written as {plain}; run them separately")
    return names


def _check_targets(jobs: list[Job], inputs: list[Path], overwrite: bool) -> None:
    sources = {_identity(path) for path in inputs if path.exists()}
    for target in (target for job in jobs for target in job.targets):
        if not target.exists():
            continue
        if _identity(target) in sources:
            raise ValueError(f"the output {target} would replace an input; choose another output folder")
        if not (overwrite or written_by_torchsal(target)):
            raise FileExistsError(
                f"{target} exists and was not written by torchsal; choose another output, or pass --overwrite"
            )


def _check_writable(jobs: list[Job]) -> None:
    for wanted in sorted({target.absolute().parent for job in jobs for target in job.targets}):
        folder = next(path for path in (wanted, *wanted.parents) if path.exists())
        if not folder.is_dir():
            raise NotADirectoryError(f"cannot write to {wanted}: {folder} is not a folder")
        try:
            TemporaryFile(dir=folder).close()  # permissions alone do not tell, as on a read-only disk
        except OSError as error:
            raise type(error)(f"cannot write to {wanted}: {error.strerror}") from None


def _folded(name: Path) -> str:
    """A name as macOS and Windows compare it."""
    return unicodedata.normalize("NFC", str(name)).casefold()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
