"""Samples of more than 8 bits, as Pillow images."""

import numpy as np
from PIL import Image

from torchsal.data.files.profiles import to_srgb


class UnreadableError(ValueError):
    """A sound file that cannot be read all the same."""


def to_fractions(samples: np.ndarray, white: float) -> np.ndarray:
    """float32 in [0,1]. Samples beyond that range have no agreed meaning, and are refused."""
    low, high = samples.min(), samples.max()
    if not (low >= -0.001 * white and high <= 1.001 * white):
        raise UnreadableError(f"expected values from 0 to {white}, got {low:g} to {high:g}")
    fractions = samples.astype(np.float32)
    fractions /= white
    return fractions.clip(0, 1, out=fractions)


def to_picture(colours: np.ndarray, alpha: np.ndarray | None, profile: bytes | None) -> Image.Image:
    """Grey, RGB or CMYK fractions (H,W,C) as 8-bit RGB, or with ``alpha`` (H,W) as RGBA.

    The profile is applied before the rounding, which would band the shadows of a linear photo.
    """
    samples = to_srgb(np.rint(colours * 65535).astype(np.uint16), profile) if profile else colours
    if samples.dtype != np.uint8:
        samples = np.rint(colours * 255).astype(np.uint8)
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[samples.shape[-1]]
    picture = Image.frombytes(mode, samples.shape[1::-1], samples.tobytes()).convert("RGB")
    if alpha is not None:
        picture.putalpha(Image.fromarray(np.rint(alpha * 255).astype(np.uint8)))
    return picture
