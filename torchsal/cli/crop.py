"""``torchsal crop``"""

from torch import Tensor

from torchsal.apps import crop
from torchsal.cli.photo_commands import photo_parser, run_on_photos
from torchsal.cli.sizes import parse_aspect, parse_size


def main(argv: list[str]) -> int:
    parser = photo_parser("crop")
    shape = parser.add_mutually_exclusive_group(required=True)
    shape.add_argument("--size", type=parse_size, metavar="WxH", help="such as 640x480 or 50%%x100%%")
    shape.add_argument("--aspect", type=parse_aspect, metavar="W:H", help="the largest window of this shape")
    parser.add_argument(
        "--scale",
        action="store_true",
        help="take the largest window of --size's shape and scale it to --size",
    )
    arguments = parser.parse_args(argv)

    def render(image: Tensor, saliency: Tensor) -> Tensor:
        size = arguments.size.in_pixels(image.shape[2], image.shape[1]) if arguments.size else {}
        return crop(image, saliency, aspect=arguments.aspect, scale=arguments.scale, **size)

    return run_on_photos(arguments, {"crop": render})
