"""The ``torchsal`` command. Each sub-command is a module with ``main(argv) -> exit status``."""

import atexit
import gc
import sys
from argparse import ArgumentTypeError
from importlib import import_module
from types import ModuleType

from jsonargparse import ArgumentParser

from torchsal import __version__

COMMANDS = {
    "predict": "write saliency maps, masks or overlays for photos and folders",
    "evaluate": "score models or saved maps against masks",
    "fit": "train or fine-tune a model",
    "export": "write a model as ONNX, TorchScript, a torch.export program or a compiled package",
    "cutout": "cut the salient object out, on a transparent background",
    "crop": "crop to the best window of a size or aspect ratio",
    "retarget": "resize by seam carving, sparing the salient object",
}


def main(argv: list[str] | None = None) -> int:
    """Run a sub-command, and report what a user can put right as a message without a traceback."""
    argv = sys.argv[1:] if argv is None else argv
    parser = ArgumentParser(
        prog="torchsal",
        description="Salient object detection.",
        epilog="`torchsal COMMAND --help` lists a command's options.",
        version=__version__,
    )
    commands = parser.add_subcommands(dest="command")
    for name, summary in COMMANDS.items():
        commands.add_subcommand(name, ArgumentParser(), help=summary)
    command = parser.parse_args(argv[:1]).command
    try:
        return _load(f"torchsal.cli.{command}").main(argv[1:])
    except (ValueError, OSError, ImportError, ArgumentTypeError) as error:
        print(f"torchsal {command}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"torchsal {command}: interrupted", file=sys.stderr)
        return 130


def _load(name: str) -> ModuleType:
    """Import a command. The collector would spend a second on the libraries' objects, which all stay."""
    if name not in sys.modules and gc.isenabled():
        gc.disable()
        try:
            import_module(name)
            gc.freeze()
            atexit.register(gc.unfreeze)  # or triton would report its frozen objects as leaks
        finally:
            gc.enable()
    return import_module(name)
