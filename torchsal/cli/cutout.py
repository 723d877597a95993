"""``torchsal cutout``"""

from argparse import ArgumentTypeError
from pathlib import Path

import torch
from PIL import ImageColor
from torch import Tensor

from torchsal.apps import cutout, flatten, trim
from torchsal.apps.backgrounds import blurred_background, covering
from torchsal.cli.parser import argument_type, parse_path
from torchsal.cli.photo_commands import holds_alpha, map_kind, photo_model, photo_parser, run_on_photos
from torchsal.cli.sizes import parse_margin
from torchsal.data import read_image

MARGIN = 0.05
BLUR = "blur"


def main(argv: list[str]) -> int:
    parser = photo_parser("cutout")
    parser.add_argument("--hard-edge", action="store_true", help="make every pixel opaque or transparent")
    parser.add_argument(
        "--background",
        type=parse_background,
        metavar="COLOUR|blur|FILE",
        help="in place of transparency: white or '#e0e8ff', the photo's own background blurred, or a picture",
    )
    parser.add_argument("--trim", action="store_true", help="crop to the object, with a margin")
    parser.add_argument(
        "--margin", type=parse_margin, help="of --trim, in pixels or per cent of the object (default: 5%%)"
    )
    arguments = parser.parse_args(argv)
    if arguments.margin is not None and not arguments.trim:
        raise ValueError("--margin needs --trim")
    if not (arguments.background or holds_alpha(arguments)):
        raise ValueError("this format has no transparency; give a --background, or write PNG, WebP or TIFF")
    files = [arguments.background] if isinstance(arguments.background, Path) else []
    scenery = [read_image(path) for path in files]
    model = photo_model(arguments)

    def render(image: Tensor, saliency: Tensor) -> Tensor:
        picture = cutout(image, saliency, map_kind(model), hard_edge=arguments.hard_edge, dtype=torch.float16)
        if arguments.background == BLUR:  # before trimming, which goes by the alpha alone
            _lay_on(picture, blurred_background(flatten(image), picture[3:]))
        if arguments.trim:
            picture = trim(picture, MARGIN if arguments.margin is None else arguments.margin)
        if scenery:
            _lay_on(picture, covering(scenery[0], *picture.shape[1:]))
        elif isinstance(arguments.background, tuple):
            _lay_on(picture, picture.new_tensor(arguments.background).view(3, 1, 1).expand_as(picture[:3]))
        return picture[:3] if arguments.background else picture

    return run_on_photos(arguments, model, {"cutout": render}, keep_alpha=True, spare=files)


def _lay_on(picture: Tensor, background: Tensor) -> None:
    """In place and strip by strip, as a large photo leaves no room for another copy."""
    for strip, behind in zip(picture.split(256, 1), background.split(256, 1), strict=True):
        strip[:3] = flatten(strip, behind)


@argument_type
def parse_background(text: str) -> tuple[float, ...] | str | Path:
    """``blur``; red, green and blue in [0,1], from a CSS colour or from R,G,B up to 255; or else a file.

    >>> parse_background("red") == parse_background("#f00") == parse_background("255,0,0") == (1, 0, 0)
    True
    """
    if text == BLUR:
        return text
    try:
        levels = ImageColor.getrgb(f"rgb({text})" if text[:1].isdigit() and "," in text else text)
    except ValueError:
        levels = None
    if levels is not None and len(levels) == 3 and max(levels) <= 255:
        return tuple(level / 255 for level in levels)
    if text and parse_path(text).is_file():
        return parse_path(text)
    raise ArgumentTypeError(
        f"expected blur, a picture's file or an opaque colour (white, '#e0e8ff', 0,80,255), got {text!r}"
    )
