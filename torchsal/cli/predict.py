"""``torchsal predict``"""

from torchsal.apps import object_mask, overlay
from torchsal.apps.batch import Render
from torchsal.cli.photo_commands import map_kind, photo_model, photo_parser, run_on_photos


def main(argv: list[str]) -> int:
    parser = photo_parser("predict")
    parser.add_argument(
        "--write",
        nargs="+",
        choices=["map", "mask", "overlay"],
        default=["map"],
        help="what to write (default: map); several kinds get a sub-folder each",
    )
    arguments = parser.parse_args(argv)
    model = photo_model(arguments)
    renderers: dict[str, Render] = {
        "map": lambda image, saliency: saliency,
        "mask": lambda image, saliency: object_mask(saliency, map_kind(model)),
        "overlay": overlay,
    }
    return run_on_photos(arguments, model, {kind: renderers[kind] for kind in arguments.write})
