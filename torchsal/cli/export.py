"""``torchsal export``"""

from torchsal.cli.model_arguments import add_model_arguments, model_from_arguments
from torchsal.cli.parser import Parser, parse_path
from torchsal.exporting import export


def main(argv: list[str]) -> int:
    parser = Parser("export")
    parser.add_argument(
        "--out",
        required=True,
        type=parse_path,
        metavar="FILE",
        help=".onnx for ONNX, .pt for TorchScript, .pt2 for torch.export",
    )
    add_model_arguments(parser)
    arguments = parser.parse_args(argv)
    difference = export(model_from_arguments(arguments), arguments.out)
    print(f"wrote {arguments.out}; mean difference from the eager model: {difference:.1e}")
    return 0
