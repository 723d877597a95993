"""TIFF files of more than 8 bits, separate planes or a further band, which Pillow misreads."""

from itertools import islice
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageFile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, RESUNIT, TiffFile

from torchsal.data.files.samples import DEEP_COLOUR, UnreadableError, to_fractions, to_picture

COLOURS = {PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3, PHOTOMETRIC.SEPARATED: 4}


class DeepTiff(ImageFile.ImageFile):
    """The first page, with only its header read until ``load``. Grey keeps its depth."""

    format = "TIFF"

    def __init__(self, file: IO[bytes], page: Any) -> None:
        self.page = page
        super().__init__(file)

    def _open(self) -> None:
        page = self.page
        self._size, self._mode = (page.imagewidth, page.imagelength), "RGB"
        self.is_decoded, self.info[DEEP_COLOUR] = False, page.bitspersample > 8
        if "XResolution" in page.tags and page.resolutionunit != RESUNIT.NONE:
            self.info["dpi"] = page.get_resolution(RESUNIT.INCH)
        self.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))

    def load(self) -> Any:
        if not self.is_decoded:
            picture = self._decode()
            self.im, self._mode, self.is_decoded = picture.im, picture.mode, True
        return Image.Image.load(self)

    def _decode(self) -> Image.Image:
        page, count = self.page, COLOURS[self.page.photometric]
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (planes,H,W,samples)
        samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        white = (
            1 if samples.dtype.kind == "f" else 2 ** (page.bitspersample - (samples.dtype.kind == "i")) - 1
        )
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            samples[..., 0] = white - samples[..., 0]
        has_alpha = samples.shape[-1] > count and _has_alpha(page)
        if count == 1 and not has_alpha:
            self.info["icc_profile"] = page.iccprofile
            return _grey(samples[..., 0], white)
        colours = to_fractions(samples[..., :count], white)
        alpha = to_fractions(samples[..., count], white) if has_alpha else None
        if alpha is not None and page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
            colours = (colours / alpha[..., None].clip(min=1e-6)).clip(max=1)
        return to_picture(colours, alpha, page.iccprofile)


def open_deep_tiff(file: IO[bytes]) -> DeepTiff | None:
    """None for a palette, 1 bit, plain 8 bits and the like, which Pillow reads well."""
    page: Any = TiffFile(file).pages.first
    if page.photometric not in COLOURS:
        return None
    bands, colours = page.samplesperpixel, COLOURS[page.photometric]
    # One band beside tagged colours, such as infrared, leaves no doubt about what the picture shows.
    if bands > colours + (colours > 1 or _has_alpha(page)):
        raise UnreadableError(f"cannot tell which of its {bands} bands make the picture; save those as RGB")
    is_planar = page.planarconfig == PLANARCONFIG.SEPARATE and bands > 1
    is_deep = isinstance(page.bitspersample, int) and page.bitspersample > 8
    return (
        DeepTiff(file, page) if is_deep or is_planar or (bands > colours and not _has_alpha(page)) else None
    )


def has_further_pages(file: IO[bytes]) -> bool:
    """Thumbnails, smaller copies and transparency masks do not count."""
    file.seek(0)
    pages: Any = TiffFile(file).pages
    further = (page for page in islice(pages, 1, None) if not (page.is_reduced or page.is_mask))
    return pages.first.imagedepth > 1 or next(further, None) is not None


def _has_alpha(page: Any) -> bool:
    return page.extrasamples[:1] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))


def _grey(levels: np.ndarray, white: int) -> Image.Image:
    if levels.dtype.kind == "f":
        return Image.fromarray(levels.astype(np.float32))
    # A mask's small labels are often stored in wide or signed integers, and must stay as they are.
    if white >= 32767 and levels.max() <= (65535 if white >= 65535 else 255):
        return Image.fromarray(levels.astype(np.int32))
    return Image.fromarray(np.rint(to_fractions(levels, white) * 65535).astype(np.uint16))
