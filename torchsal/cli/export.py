"""``torchsal export``"""

from torchsal.cli.model_arguments import add_model_arguments, model_from_arguments
from torchsal.cli.parser import OVERWRITE_HELP, Parser, parse_path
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
    parser.add_argument(
        "--compile", action="store_true", help="make a .pt2 file machine code; needs a C++ compiler"
    )
    parser.add_argument("--overwrite", action="store_true", help=OVERWRITE_HELP)
    add_model_arguments(parser)
    arguments = parser.parse_args(argv)
    model, out = model_from_arguments(arguments), arguments.out
    weights = parse_path(arguments.weights or ".")
    if out.is_file() and weights.is_file() and out.samefile(weights):
        raise ValueError(f"the output {out} would replace the weights; choose another name")
    difference = export(model, out, compile=arguments.compile, overwrite=arguments.overwrite)
    print(f"wrote {arguments.out}; mean difference from the eager model: {difference:.1e}")
    return 0
