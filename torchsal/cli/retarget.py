"""``torchsal retarget``"""

from torch import Tensor

from torchsal.apps import retarget
from torchsal.cli.photo_commands import holds_alpha, photo_model, photo_parser, protection, run_on_photos
from torchsal.cli.sizes import parse_size


def main(argv: list[str]) -> int:
    parser = photo_parser("retarget", protects=True)
    parser.add_argument(
        "--size", required=True, type=parse_size, metavar="WxH", help="such as 640x480 or 50%%x100%%"
    )
    arguments = parser.parse_args(argv)
    protect = protection(arguments)

    def render(image: Tensor, saliency: Tensor) -> Tensor:
        size = arguments.size.in_pixels(image.shape[2], image.shape[1])
        return retarget(image, saliency, protect=protect(image), **size)

    return run_on_photos(arguments, photo_model(arguments), {"retarget": render}, holds_alpha(arguments))
