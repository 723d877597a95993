"""Colour profiles."""

from functools import lru_cache

import imagecodecs
import numpy as np


def to_srgb(samples: np.ndarray, profile: bytes | None) -> np.ndarray:
    """Grey, RGB or CMYK samples (H,W,C), unsigned or float, as uint8 sRGB (H,W,3).

    They come back as they are if the profile is missing, damaged or changes nothing. Its name is no guide.
    """
    if not profile or not changes_colours(profile, samples.shape[-1]):
        return samples
    return _transform(samples, profile)


@lru_cache(maxsize=16)
def changes_colours(profile: bytes, channels: int) -> bool:
    """Whether the profile fits so many channels, and moves some colour by more than one level."""
    levels = np.arange(0, 256, 17, dtype=np.uint8)
    colours = np.stack(np.meshgrid(*[levels] * channels), -1).reshape(1, -1, channels)
    try:
        converted = _transform(colours, profile)
    except imagecodecs.CmsError:  # viewers, too, ignore a damaged profile
        return False
    return channels == 4 or bool(np.abs(converted.astype(int) - colours).max() > 1)


def _transform(samples: np.ndarray, profile: bytes) -> np.ndarray:
    space = {1: "gray", 3: "rgb", 4: "cmyk"}[samples.shape[-1]]
    return imagecodecs.cms_transform(
        np.ascontiguousarray(samples[..., 0] if space == "gray" else samples),
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace=space,
        outcolorspace="rgb",
        outdtype="uint8",
        # The optimised tables are too coarse for the shadows of a linear profile.
        flags=0 if samples.dtype == np.uint8 and space != "gray" else imagecodecs.CMS.FLAGS.NOOPTIMIZE,
    )
