"""``torchsal predict``"""

from torchsal.apps.batch import RENDERERS
from torchsal.cli.photo_commands import photo_parser, run_on_photos


def main(argv: list[str]) -> int:
    parser = photo_parser("predict")
    parser.add_argument(
        "--write",
        nargs="+",
        choices=RENDERERS,
        default=["map"],
        help="what to write (default: map); several kinds get a sub-folder each",
    )
    arguments = parser.parse_args(argv)
    return run_on_photos(arguments, {kind: RENDERERS[kind] for kind in arguments.write})
