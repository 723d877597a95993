"""Reading a mask as its author meant it, however it was saved."""

from os import PathLike

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from torchsal.data.files.decoding import decode, open_image
from torchsal.data.files.images import DEEP_GREY_MODES, is_grey

MAX_LABELS = 32  # a mask with more levels or colours than this is graded or lossy
HIGHEST_CLASS = 20  # in Pascal VOC, whose grey masks use 255 for "void"
BLACK = 32  # the brightest level that still counts as black
VOC_VOID = (224, 224, 192)  # the outline that Pascal VOC draws around objects


def read_mask(path: str | PathLike[str]) -> Tensor:
    """Read a mask as its author meant it, however it was saved.

    The object is what lies above 128 in a mask from 0 to 255, any label but 0 in a mask of labels, any colour
    but black in a colour mask, and the visible part of a shape on a transparent background.

    Args:
        path: the image file.

    Returns:
        An upright bool tensor (1,H,W), which is true on the object.

    Raises:
        ValueError: if the file does not show which pixels are the object.
    """
    return read_labels(path)[0]


def read_labels(path: str | PathLike[str], ignore: int | None = None) -> tuple[Tensor, Tensor | None]:
    """A mask as ``read_mask`` gives it, and its unlabelled pixels (1,H,W) bool, or None without ``ignore``.

    Args:
        path: the mask's file.
        ignore: the grey level that marks those pixels, such as 128 or 255; in a colour palette, the index.
            Pascal VOC's void colour counts as 255. They play no part in telling what the foreground is.
    """
    image = decode(path)
    try:
        ignored = None if ignore is None else _take_out(image, ignore)
        foreground = _foreground(image)
        if not foreground.any() and image.mode not in DEEP_GREY_MODES and _has_16_bits(path):
            raise ValueError(
                "cannot tell if it is empty, as only the top 8 of its 16 bits of colour are read"
            )
    except ValueError as error:
        raise ValueError(f"{path}: {error}; save it as white on black") from None
    if ignored is None:
        return torch.from_numpy(foreground)[None], None
    return torch.from_numpy(foreground & ~ignored)[None], torch.from_numpy(ignored)[None]


def _take_out(image: Image.Image, level: int) -> np.ndarray:
    """Find the pixels of this level, and paint them over with one that has a label."""
    if image.format == "JPEG":
        raise ValueError(f"JPEG does not keep the level {level} exact, so expected a lossless format")
    if image.mode in ("L", *DEEP_GREY_MODES):
        ignored = np.asarray(image) == level
    else:
        rgb = np.asarray(image.convert("RGBA"))[..., :3]
        if image.mode == "P" and not is_grey(rgb):
            ignored = np.asarray(image) == level
        else:
            ignored = (rgb == level).all(-1) | ((rgb == VOC_VOID).all(-1) & (level == 255))
    if ignored.any() and not ignored.all():
        row, column = divmod(int(ignored.argmin()), image.width)
        labelled = image.crop((column, row, column + 1, row + 1)).resize(image.size, Image.Resampling.NEAREST)
        image.paste(labelled, mask=Image.fromarray(ignored))
    return ignored


def _has_16_bits(path: str | PathLike[str]) -> bool:
    with open_image(path) as image:
        return ";16" in str(image.tile)


def _foreground(image: Image.Image) -> np.ndarray:
    if image.mode in DEEP_GREY_MODES:
        levels = np.asarray(image)
        if not np.isfinite(levels).all():
            raise ValueError("the mask holds NaN or infinity")
        if image.mode == "F" and levels.max() <= 1:
            return levels > 0.5
        return _from_grey(levels / 257 if levels.max() > 255 else levels)
    lossy = image.format == "JPEG"
    if image.mode in ("1", "L") and not image.has_transparency_data:
        return _from_grey(np.asarray(image.convert("L")), lossy)
    rgba = np.array(image.convert("RGBA"))
    rgb, alpha = rgba[..., :3], rgba[..., 3]
    if alpha.min() < alpha.max() or not alpha.any():
        visible = _from_grey(alpha)
        shown = rgb[visible]
        if not (shown.size and is_grey(shown) and np.ptp(shown) > 128):  # else white on black, with a margin
            return visible
        rgb[~visible] = 0
    return _from_grey(rgb[..., 1], lossy) if is_grey(rgb) else _from_colours(rgb, image)


def _from_grey(levels: np.ndarray, lossy: bool = False) -> np.ndarray:
    if lossy and BLACK < levels.max() < 192:  # ringing lifts a mid-grey object over 128 in places
        return _above_half(levels)
    if levels.max() > 128:
        dim = levels[(levels > 0) & (levels < 255)]
        if (dim <= HIGHEST_CLASS).all() and 10 * dim.size > np.count_nonzero(levels):
            raise ValueError(f"cannot tell whether the label {dim.max():g} or 255 is the object")
        return levels > 128
    labels = np.unique(levels)
    if len(labels) > MAX_LABELS:
        return _above_half(levels)
    if len(labels) > 1 and labels[0] > 0:
        raise ValueError(f"cannot tell which of the labels {labels.tolist()} is the background, as none is 0")
    return levels > 0


def _from_colours(rgb: np.ndarray, image: Image.Image) -> np.ndarray:
    brightness = rgb.max(axis=-1)
    if brightness.min() > BLACK:
        if image.mode == "P":
            return np.asarray(image) > 0
        if np.ptp(rgb, axis=(0, 1)).any():
            raise ValueError("cannot tell which colour is the background, as none is black")
    if image.mode == "P" or Image.fromarray(rgb).getcolors(MAX_LABELS):
        return (brightness > BLACK) & (rgb != VOC_VOID).any(axis=-1)
    return _above_half(rgb.sum(axis=-1, dtype=np.uint16))  # the sum holds up where two colours blend


def _above_half(levels: np.ndarray) -> np.ndarray:
    """Above half the object's usual level, which ringing and soft edges do not move."""
    return levels > np.median(levels[levels > levels.max() / 2]) / 2
