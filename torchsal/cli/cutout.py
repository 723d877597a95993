"""``torchsal cutout``"""

from torchsal.apps import cutout
from torchsal.cli.photo_commands import photo_parser, run_on_photos


def main(argv: list[str]) -> int:
    return run_on_photos(photo_parser("cutout").parse_args(argv), {"cutout": cutout})
