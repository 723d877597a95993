"""Pairing photos, masks and saved maps by name, with every fault reported before any work."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from torchsal.data.files.decoding import decode, note_further_frames
from torchsal.data.files.images import read_map
from torchsal.data.files.results import NO_PHOTOS, Results
from torchsal.data.layouts import find_photos_and_masks, list_files
from torchsal.data.masks import read_labels

LISTED = 20  # faults named in one message


class Pair(NamedTuple):
    """The files of one labelled photo.

    Attributes:
        name: its file name without the suffix, after its sub-folders if the data set repeats such names.
        image: the photo, or None in a data set of masks alone.
        mask: its mask.
        maps: its saved saliency map in each of the folders that ``find_pairs`` was given.
    """

    name: str
    image: Path | None
    mask: Path
    maps: tuple[Path, ...] = ()


def find_pairs(
    folder: str | PathLike[str],
    masks: str | PathLike[str] | None = None,
    maps: Sequence[str | PathLike[str]] = (),
    need_images: bool = True,
    *,
    ignore: int | None = None,
    only: Collection[str] | None = None,
) -> list[Pair]:
    """Match a data set's photos with their masks by name, and check that every file can be read.

    Args:
        folder: the data set, such as a folder with ``images/`` and ``masks/``. If ``masks`` is given, it is
            the folder of the photos alone.
        masks: the folder of masks, for a layout that is not recognised.
        maps: folders of saved saliency maps, each with one map for every mask.
        need_images: false accepts masks that have no photo, which is enough to score saved maps.
        ignore: the grey level or palette index that marks unlabelled pixels in the masks.
        only: the names of the pairs to keep. By default, all are kept.

    Returns:
        The pairs, sorted by name.

    Raises:
        ValueError: if files are missing, duplicated, damaged or of mismatched shapes. One message lists them.
    """
    if masks is None:
        photo_files, mask_files = find_photos_and_masks(Path(folder))
    else:
        mask_files = list_files(Path(masks))
        taken = {path.absolute() for path in mask_files}
        photo_files = {p: name for p, name in list_files(Path(folder)).items() if p.absolute() not in taken}
    if not mask_files:
        raise ValueError(f"found no masks in {masks or folder}")

    job, folders = partial(_job, cache(Results)), {path.parent for path in photo_files}
    photo_files = {path: name for path, name in photo_files.items() if job(path) not in NO_PHOTOS}
    faults = [
        f"{path} is a result of torchsal's, and no true mask"
        for path in mask_files
        if masks is None and path.parent in folders and job(path)
    ]
    by_stem = len({path.stem for path in mask_files}) == len(mask_files)
    photos, truths, *saved = (
        _by_name(files, by_stem, faults)
        for files in (photo_files, mask_files, *(list_files(Path(source)) for source in maps))
    )
    faults += [f"no mask for {path}" for name, path in photos.items() if name not in truths]
    if need_images:
        faults += [f"no photo for {path}" for name, path in truths.items() if name not in photos]
    for source, found in zip(maps, saved, strict=True):
        faults += [f"no map in {source} for {path}" for name, path in truths.items() if name not in found]
    pairs = [
        Pair(name, photos.get(name), mask, tuple(found[name] for found in saved if name in found))
        for name, mask in sorted(truths.items())
        if only is None or name in only
    ]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        checked = list(pool.map(partial(_check_files, ignore=ignore), pairs))
    faults += [fault for found, _ in checked for fault in found]
    if ignore is not None and not faults and not any(has_object for _, has_object in checked):
        faults.append(f"no mask has an object once the level {ignore} is ignored")
    _refuse(faults, folder)
    return pairs


def find_photos(folder: Path) -> list[Path]:
    """The photos in a folder, each checked to be readable. Masks and torchsal's own maps are left out."""
    results, masks = cache(Results), set()
    with suppress(ValueError):  # from a folder that is no labelled set
        images, found = find_photos_and_masks(folder)
        stems = {path.stem for path in images}
        masks = {path for path in found if path.stem in stems}
    photos = [
        path for path in list_files(folder) if path not in masks and _job(results, path) not in NO_PHOTOS
    ]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        faults = list(filter(None, pool.map(_fault_of_photo, photos)))
    _refuse(faults if photos else ["it holds no photos"], folder)
    return photos


def _job(results: Callable[[Path], Results], path: Path) -> str | None:
    origin = results(path.parent).origin(path.name)
    return origin.job if origin else None


def _fault_of_photo(path: Path) -> str | None:
    note_further_frames(path)
    try:
        decode(path)
    except (ValueError, OSError) as error:
        return str(error)
    return None


def _refuse(faults: Sequence[str], folder: str | PathLike[str]) -> None:
    if faults:
        more = [f"and {len(faults) - LISTED} more"] if len(faults) > LISTED else []
        raise ValueError("\n  ".join([f"cannot use the data in {folder}:", *faults[:LISTED], *more]))


def _by_name(files: dict[Path, Path], by_stem: bool, faults: list[str]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path, relative in files.items():
        name = relative.stem if by_stem else relative.with_suffix("").as_posix()
        name = unicodedata.normalize("NFC", name)  # macOS decomposes accents
        if named.setdefault(name, path) != path:
            faults.append(f"duplicate name: {named[name]} and {path}")
    return named


def _check_files(pair: Pair, ignore: int | None) -> tuple[list[str], bool]:
    """A pair's faults, and whether its mask has an object."""
    faults, has_object = [], False

    def mask_size(path: Path) -> Sequence[int]:
        nonlocal has_object
        mask, ignored = read_labels(path, ignore)
        if ignored is not None and ignored.all():
            raise ValueError(f"{path}: every pixel has the ignored level {ignore}")
        has_object = bool(mask.any())
        return _size(mask)

    def size(read: Callable[[Path], Sequence[int]], path: Path | None) -> Sequence[int] | None:
        try:
            return None if path is None else read(path)
        except (ValueError, OSError) as error:
            faults.append(str(error))
            return None

    def mismatch(path: Path | None, found: Sequence[int], expected: Sequence[int]) -> None:
        faults.append(
            f"{path} is {found[0]}x{found[1]}, but its mask {pair.mask} is {expected[0]}x{expected[1]}"
        )

    for path in filter(None, (pair.image, pair.mask, *pair.maps)):
        note_further_frames(path)
    mask = size(mask_size, pair.mask)
    photo = size(lambda path: decode(path).size, pair.image)
    if mask and photo and not _same_shape(photo, mask):
        mismatch(pair.image, photo, mask)
    for path in pair.maps:
        # Networks write square maps for any photo, so only a map on its side is surely wrong.
        saved = size(lambda path: _size(read_map(path)), path)
        if mask and saved and _same_shape(saved[::-1], mask) and not _same_shape(saved, mask):
            mismatch(path, saved, mask)
    return faults, has_object


def _size(image: Tensor) -> tuple[int, int]:
    return image.shape[-1], image.shape[-2]


def _same_shape(first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether one size is a scaled copy of the other, to a pixel."""
    return abs(first[0] * second[1] - first[1] * second[0]) <= max(*first, *second)
