"""Which photo is written where. Every clash is settled or refused before any work starts."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from torchsal.data.files.finding import IMAGE_SUFFIXES, find_images
from torchsal.data.files.results import NO_PHOTOS, Origin, Results, digest
from torchsal.data.files.writing import WRITABLE_SUFFIXES


class Job(NamedTuple):
    """A photo, and a path for each kind of picture to be made from it."""

    source: Path
    targets: tuple[Path, ...]


class Plan:
    """The outputs for some files and folders, as ``out/<stem>.png`` with sub-folders mirrored.

    Several kinds get a sub-folder of ``out`` each. For a single picture, ``out`` may be the file itself.
    The photos, and further inputs in ``spare``, are never replaced. The arguments are ``process_files``'s.

    Attributes:
        jobs: what is to be done.
        skipped: the jobs that ``skip_existing`` found done.
        left_out: the earlier results among the inputs, which are not taken for photos.
    """

    def __init__(
        self,
        inputs: Iterable[str | PathLike[str]],
        out: str | PathLike[str],
        kinds: Sequence[str] = ("map",),
        overwrite: bool = False,
        spare: Iterable[Path] = (),
        suffix: str | None = None,
        skip_existing: bool = False,
    ) -> None:
        self.kinds, self.overwrite = kinds, overwrite
        self.results = cache(Results)  # by folder
        self.left_out: list[Path] = []
        photos = self._find_photos([Path(path) for path in inputs], Path(out))
        self.jobs, self.skipped = list[Job](), list[Job]()
        sources = {_identity(path) for path in (*photos, *spare) if path.exists()}
        for job in _name_outputs(photos, Path(out), kinds, output_suffix(Path(out), suffix)):
            existing = [target for target in job.targets if target.exists()]
            for target in existing:
                if _identity(target) in sources:
                    raise ValueError(f"the output {target} would replace an input; choose another folder")
            if skip_existing and len(existing) == len(kinds) and self._is_done(job):
                self.skipped.append(job)
                continue
            if existing and not overwrite:
                for target, origin in self.origins(job).items():
                    self.results(target.parent).check(target.name, origin)
            self.jobs.append(job)
        _check_writable(self.jobs)

    def origins(self, job: Job) -> dict[Path, Origin]:
        """What each of a job's targets is made by and from."""
        inputs = frozenset([digest(job.source)])
        return {target: Origin(kind, inputs) for target, kind in zip(job.targets, self.kinds, strict=True)}

    def write(self, target: Path, origin: Origin, content: bytes) -> None:
        results = self.results(target.parent)
        if not self.overwrite:  # again, for a file that has come or changed while the run went on
            results.check(target.name, origin)
        with results.writing(target.name, origin) as temporary:
            temporary.write_bytes(content)

    def _is_done(self, job: Job) -> bool:
        """A result that has been retouched since is done too."""
        return all(
            origin.covers(self.results(target.parent).last_origin(target.name))
            for target, origin in self.origins(job).items()
        )

    def _find_photos(self, inputs: list[Path], out: Path) -> dict[Path, Path]:
        """Each photo, with its path from the input that named it."""
        photos: dict[Path, Path] = {}
        for path in inputs:
            if not path.exists():
                raise FileNotFoundError(f"no such file or folder: {path}")
            if not path.is_dir():
                photos.setdefault(path, Path(path.name))
                continue
            if not (found := find_images(path)):
                raise ValueError(f"no images in {path}")
            results = self._results_among(found, path, out.resolve())
            if len(results) == len(found):  # whoever names a folder of results means them
                results.clear()
            self.left_out += sorted(results)
            for file in found:
                if file not in results:
                    photos.setdefault(file, file.relative_to(path))
        return photos

    def _results_among(self, files: list[Path], folder: Path, out: Path) -> set[Path]:
        """Those that are no photos, that are made from one of the others, or that this run would replace."""
        namesakes = defaultdict(list)
        for file in files:
            for name in {file.stem, file.name}:
                namesakes[name].append(file)
        out_is_inside, results = out.is_relative_to(folder.resolve()), set()
        for file in files:
            own = self.results(file.parent)
            if file.name not in own.entries:  # a report notes its sets' folders from above
                above = self.results(file.parent.parent).origin(f"{file.parent.name}/{file.name}")
                results |= {file} if above else set()
                continue
            sources = [other for other in namesakes[file.stem] if other != file]
            in_the_way = out_is_inside and out in file.resolve().parents
            origin = own.origin(file.name)
            if out == folder.resolve():
                in_the_way = any(other.parent == file.parent for other in sources)
                if in_the_way and origin is None:
                    raise ValueError(
                        f"{file} has changed since torchsal wrote it, and may now be a photo; "
                        "rename or delete it, or choose another --out"
                    )
            if in_the_way or (
                origin and (origin.job in NO_PHOTOS or origin.inputs & set(map(digest, sources)))
            ):
                results.add(file)
        return results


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


def _name_outputs(photos: dict[Path, Path], out: Path, kinds: Sequence[str], suffix: str) -> list[Job]:
    if _is_picture(out):
        if len(photos) * len(kinds) > 1:
            raise ValueError(f"there are several pictures to write, so expected a folder, got the file {out}")
        return [Job(source, (out,)) for source in photos]
    folders = [out / kind for kind in kinds] if len(kinds) > 1 else [out]
    names = _output_names(photos, suffix)
    return [Job(source, tuple(folder / name for folder in folders)) for source, name in names.items()]


def _output_names(photos: dict[Path, Path], suffix: str) -> dict[Path, Path]:
    """``a.png`` for ``a.jpg``; but ``a.jpg.png`` and ``a.png.png`` where both are photos."""
    stems = Counter(_folded(name.with_suffix(suffix)) for name in photos.values())
    names, owners = {}, dict[str, Path]()
    for source, name in photos.items():
        plain = name.with_suffix(suffix)
        names[source] = plain if stems[_folded(plain)] == 1 else name.with_name(f"{name.name}{suffix}")
        owner = owners.setdefault(_folded(names[source]), source)
        if owner != source:
            raise ValueError(
                f"{owner} and {source} would both be written as {plain}; give each its own --out"
            )
    return names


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
