"""TIFF files of more than 8 bits or with separate planes, which Pillow misreads and tifffile does not."""

from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageFile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, RESUNIT, TiffFile

from torchsal.data.files.samples import to_fractions, to_picture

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
        self.tile = [ImageFile._Tile("tifffile", None, 0, f"RGB;{min(page.bitspersample, 16)}")]
        if "XResolution" in page.tags and page.resolutionunit != RESUNIT.NONE:
            self.info["dpi"] = page.get_resolution(RESUNIT.INCH)
        self.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))

    def load(self) -> Any:
        if self.tile:
            picture = self._decode()
            self.im, self._mode, self.tile = picture.im, picture.mode, []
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
        has_alpha = samples.shape[-1] > count and page.extrasamples[:1] != (EXTRASAMPLE.UNSPECIFIED,)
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
    page = TiffFile(file).pages.first
    is_planar = page.planarconfig == PLANARCONFIG.SEPARATE and page.samplesperpixel > 1
    is_deep = isinstance(page.bitspersample, int) and page.bitspersample > 8
    return DeepTiff(file, page) if page.photometric in COLOURS and (is_deep or is_planar) else None


def _grey(levels: np.ndarray, white: int) -> Image.Image:
    if levels.dtype.kind == "f":
        return Image.fromarray(levels.astype(np.float32))
    # A mask's small labels are often stored in wide or signed integers, and must stay as they are.
    if white >= 32767 and levels.max() <= (65535 if white >= 65535 else 255):
        return Image.fromarray(levels.astype(np.int32))
    return Image.fromarray(np.rint(to_fractions(levels, white) * 65535).astype(np.uint16))
