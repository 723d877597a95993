"""Where a data set keeps its photos and masks."""

import re
from pathlib import Path

from torchsal.data.files.finding import LITTER_PREFIXES, find_images

# Such as ground_truth_mask (ECSSD), DUTS-TR-Mask, binarymasks (MSRA-1000), gt, pixelwiseGT-new-PNG.
MASK_FOLDER = re.compile(r"(?i:mask|truth|label|annotation|(?<![a-z])gts?(?![a-z]))|GT")
PHOTO_FOLDER = re.compile(r"image|img|photo|rgb", re.IGNORECASE)


def find_photos_and_masks(folder: Path) -> tuple[dict[Path, Path], dict[Path, Path]]:
    """A data set's photos and masks, each with its path below its own folder."""
    parts = sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith(LITTER_PREFIXES))
    photo_parts = [part for part in parts if PHOTO_FOLDER.search(part.name)]
    mask_parts = [part for part in parts if MASK_FOLDER.search(part.name)]
    alone = len(parts) == 1 and photo_parts == mask_parts
    if alone and list_files(parts[0]).keys() == set(find_images(folder)):
        return find_photos_and_masks(parts[0])  # what an archive unpacks to, such as MSRA10K_Imgs_GT
    if mask_parts:
        mask_folder = _only(mask_parts, "masks")
        masks = list_files(mask_folder)
        photo_parts = [part for part in photo_parts if part not in mask_parts]
        if photo_parts:
            return list_files(_only(photo_parts, "images")), masks
        return {path: name for path, name in list_files(folder).items() if path.parent == folder}, masks

    files = list_files(photo_parts[0] if len(photo_parts) == 1 else folder)
    masks = {path: name for path, name in files.items() if path.suffix.lower() in (".png", ".bmp")}
    photos = {path: name for path, name in files.items() if path not in masks}
    side_by_side = {path.with_suffix("") for path in photos} & {path.with_suffix("") for path in masks}
    if not side_by_side:  # else as MSRA-B and MSRA10K: a.jpg beside its mask a.png
        raise ValueError(
            f"found no masks in {folder}: expected the folders images/ and masks/, or each a.jpg beside"
            f" its mask a.png; it holds {', '.join(f'{part.name}/' for part in parts[:8]) or 'no folders'}"
        )
    return photos, masks


def list_files(folder: Path) -> dict[Path, Path]:
    """The image files in a folder, each with its path below it."""
    return {path: path.relative_to(folder) for path in find_images(folder)}


def _only(candidates: list[Path], usual_name: str) -> Path:
    candidates = [part for part in candidates if part.name.lower() == usual_name] or candidates
    if len(candidates) > 1:
        names = ", ".join(part.name for part in candidates)
        raise ValueError(f"cannot tell which of {names} in {candidates[0].parent} holds the {usual_name}")
    return candidates[0]
