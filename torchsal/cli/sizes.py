"""Sizes and aspect ratios as people type them."""

import re
from argparse import ArgumentTypeError
from fractions import Fraction
from typing import NamedTuple

from torchsal.apps.checks import check_output_size
from torchsal.cli.parser import argument_type

_NUMBER = r"(\d{1,9}(?:\.\d{1,18})?|\.\d{1,18})"
_BY = r"\s*[xX\N{MULTIPLICATION SIGN}]\s*"
_SIDE = rf"(?:(\d{{1,9}})|{_NUMBER}%)"


class Size(NamedTuple):
    """Each side is a number of pixels (int) or a share of the photo's side (Fraction)."""

    width: int | Fraction
    height: int | Fraction

    def in_pixels(self, photo_width: int, photo_height: int) -> dict[str, int]:
        """``width`` and ``height`` for a photo of this size."""
        return {"width": _pixels(self.width, photo_width), "height": _pixels(self.height, photo_height)}


@argument_type
def parse_size(text: str) -> Size:
    """WIDTHxHEIGHT, each in pixels or per cent.

    >>> parse_size("50%x300").in_pixels(400, 900)
    {'width': 200, 'height': 300}
    """
    match = re.fullmatch(_SIDE + _BY + _SIDE, text.strip())
    if match:
        sides = match.group(1, 2), match.group(3, 4)
        size = Size(*(int(pixels) if pixels else Fraction(percent) / 100 for pixels, percent in sides))
        if size.width and size.height:
            try:
                check_output_size(**size.in_pixels(1, 1))
            except ValueError as error:
                raise ArgumentTypeError(str(error)) from None
            return size
    raise ArgumentTypeError(f"expected WIDTHxHEIGHT above 0, such as 640x480 or 50%x100%, got {text!r}")


@argument_type
def parse_aspect(text: str) -> float:
    """Width over height, as 16:9, 16/9, 16x9 or 1.78."""
    match = re.fullmatch(rf"{_NUMBER}(?:(?:\s*[:/]\s*|{_BY}){_NUMBER})?", text.strip())
    if match:
        width, height = map(float, match.groups(default="1"))
        if width and height:
            return width / height
    raise ArgumentTypeError(f"expected an aspect ratio above 0, such as 16:9 or 1.5, got {text!r}")


@argument_type
def parse_margin(text: str) -> int | float:
    """Pixels as an int, or per cent as a float share."""
    if match := re.fullmatch(_SIDE, text.strip()):
        return int(match[1]) if match[1] else float(match[2]) / 100
    raise ArgumentTypeError(f"expected pixels or per cent, such as 20 or 5%, got {text!r}")


def _pixels(side: int | Fraction, photo_side: int) -> int:
    return side if isinstance(side, int) else max(1, round(side * photo_side))
