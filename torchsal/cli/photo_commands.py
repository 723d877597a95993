"""What the commands that turn photos into pictures share."""

import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from jsonargparse import Namespace

from torchsal.apps.batch import Render, process_files
from torchsal.apps.faces import WithFaces
from torchsal.cli.model_arguments import add_model_arguments, model_from_arguments
from torchsal.cli.parser import Parser, parse_path


def photo_parser(command: str) -> Parser:
    """A parser for inputs, an output and a model."""
    parser = Parser(command)
    parser.add_argument(
        "inputs", nargs="+", type=parse_path, metavar="INPUT", help="photos, or folders of them"
    )
    parser.add_argument(
        "--out",
        required=True,
        type=parse_path,
        metavar="DIR",
        help="the output folder, or a file for one photo",
    )
    parser.add_argument("--overwrite", action="store_true", help="also replace files not written by torchsal")
    parser.add_argument("--quiet", action="store_true", help="print failures only")
    parser.add_argument("--faces", action="store_true", help="detect faces, for the submodular model's prior")
    add_model_arguments(parser)
    return parser


def run_on_photos(arguments: Namespace, renderers: Mapping[str, Render], spare: Sequence[Path] = ()) -> int:
    """Process the photos, list the failures, and return the exit status."""
    model = model_from_arguments(arguments)
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as tidily as on Ctrl-C
    try:
        outcomes = process_files(
            WithFaces(model) if arguments.faces else model,
            arguments.inputs,
            arguments.out,
            renderers,
            overwrite=arguments.overwrite,
            spare=spare,
            progress=not arguments.quiet,
        )
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
    failures = [failure for failure in outcomes.values() if failure]
    for failure in failures:
        print(f"failed: {failure}", file=sys.stderr)
    if not arguments.quiet:
        print(f"{len(outcomes) - len(failures)} of {len(outcomes)} photos written to {arguments.out}")
    return 1 if failures else 0
