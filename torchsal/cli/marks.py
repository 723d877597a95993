"""Points and boxes as people type them."""

import re
from argparse import ArgumentTypeError

from torchsal.cli.parser import Parser, argument_type


def add_mark_arguments(parser: Parser) -> None:
    """Add --keep, --drop and --box."""
    group = parser.add_argument_group(
        "choosing the object (in pixels from the upright photo's top left; the model is then deep by default)"
    )
    for name, where in (("--keep", "on"), ("--drop", "off")):
        group.add_argument(
            name,
            type=parse_point,
            action="append",
            default=[],
            metavar="X,Y",
            help=f"a point {where} the object; may be repeated",
        )
    group.add_argument("--box", type=parse_box, metavar="L,T,R,B", help="a box around the object")


@argument_type
def parse_point(text: str) -> tuple[float, ...]:
    """X,Y.

    >>> parse_point("120, 45.5")
    (120.0, 45.5)
    """
    return _numbers(text, 2, "X,Y in pixels, such as 320,240")


@argument_type
def parse_box(text: str) -> tuple[float, ...]:
    """LEFT,TOP,RIGHT,BOTTOM."""
    return _numbers(text, 4, "LEFT,TOP,RIGHT,BOTTOM in pixels, such as 40,20,600,400")


def _numbers(text: str, count: int, expected: str) -> tuple[float, ...]:
    parts = text.split(",")
    if len(parts) != count or not all(re.fullmatch(r"\s*-?\d{1,9}(\.\d+)?\s*", part) for part in parts):
        raise ArgumentTypeError(f"expected {expected}, got {text!r}")
    return tuple(map(float, parts))
