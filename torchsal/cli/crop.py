"""``torchsal crop``"""

from torch import Tensor

from torchsal.apps import crop
from torchsal.cli.photo_commands import holds_alpha, photo_model, photo_parser, protection, run_on_photos
from torchsal.cli.sizes import parse_aspect, parse_size


def main(argv: list[str]) -> int:
    parser = photo_parser("crop", protects=True)
    shape = parser.add_mutually_exclusive_group(required=True)
    shape.add_argument("--size", type=parse_size, metavar="WxH", help="such as 640x480 or 50%%x100%%")
    shape.add_argument("--aspect", type=parse_aspect, metavar="W:H", help="the largest window of this shape")
    parser.add_argument(
        "--scale",
        action="store_true",
        help="take the largest window of --size's shape and scale it to --size",
    )
    parser.add_argument(
        "--ignore-head", action="store_true", help="hold the most saliency, even if the subject loses its top"
    )
    arguments = parser.parse_args(argv)
    protect = protection(arguments)
    settings = {"aspect": arguments.aspect, "scale": arguments.scale, "keep_head": not arguments.ignore_head}

    def render(image: Tensor, saliency: Tensor) -> Tensor:
        size = arguments.size.in_pixels(image.shape[2], image.shape[1]) if arguments.size else {}
        return crop(image, saliency, protect=protect(image), **settings, **size)

    return run_on_photos(arguments, photo_model(arguments), {"crop": render}, holds_alpha(arguments))
