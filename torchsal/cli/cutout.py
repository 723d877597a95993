"""``torchsal cutout``"""

from argparse import ArgumentTypeError

import torch
from PIL import ImageColor
from torch import Tensor

from torchsal.apps import cutout, flatten, trim
from torchsal.cli.parser import argument_type
from torchsal.cli.photo_commands import holds_alpha, map_kind, photo_model, photo_parser, run_on_photos
from torchsal.cli.sizes import parse_margin

MARGIN = 0.05


def main(argv: list[str]) -> int:
    parser = photo_parser("cutout")
    parser.add_argument("--hard-edge", action="store_true", help="make every pixel opaque or transparent")
    parser.add_argument(
        "--background", type=parse_colour, metavar="COLOUR", help="in place of transparency: white, '#e0e8ff'"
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
    model = photo_model(arguments)

    def render(image: Tensor, saliency: Tensor) -> Tensor:
        picture = cutout(image, saliency, map_kind(model), hard_edge=arguments.hard_edge, dtype=torch.float16)
        if arguments.trim:
            picture = trim(picture, MARGIN if arguments.margin is None else arguments.margin)
        if not arguments.background:
            return picture
        for strip in picture.split(256, 1):  # in place, as a large photo leaves no room for another copy
            strip[:3] = flatten(strip, arguments.background)
        return picture[:3]

    return run_on_photos(arguments, model, {"cutout": render}, keep_alpha=True)


@argument_type
def parse_colour(text: str) -> tuple[float, ...]:
    """Red, green and blue in [0,1], from a CSS colour or from R,G,B up to 255.

    >>> parse_colour("red") == parse_colour("#f00") == parse_colour("255,0,0") == (1, 0, 0)
    True
    """
    try:
        levels = ImageColor.getrgb(f"rgb({text})" if text[:1].isdigit() and "," in text else text)
    except ValueError:
        levels = None
    if levels is None or len(levels) != 3 or max(levels) > 255:
        raise ArgumentTypeError(
            f"expected an opaque colour, such as white, '#e0e8ff' or 0,80,255, got {text!r}"
        )
    return tuple(level / 255 for level in levels)
