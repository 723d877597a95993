"""``torchsal export``"""

import argparse
from pathlib import Path

from torchsal.cli import COMMANDS
from torchsal.cli.model_arguments import add_model_arguments, model_from_arguments
from torchsal.exporting import export


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="torchsal export", description=COMMANDS["export"])
    parser.add_argument(
        "--out", required=True, type=Path, metavar="FILE", help=".pt for TorchScript, .pt2 for torch.export"
    )
    add_model_arguments(parser)
    arguments = parser.parse_args(argv)
    difference = export(model_from_arguments(arguments), arguments.out)
    print(f"wrote {arguments.out}; mean difference from the eager model: {difference:.1e}")
    return 0
