"""YAML configs with command-line overrides, for ``fit`` and ``evaluate``."""

import argparse
import logging
import sys
from importlib import resources
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentParser, Namespace
from pytorch_lightning import Trainer

SHIPPED = Path(str(resources.files("torchsal.configs")))


def make_parser(command: str, description: str) -> ArgumentParser:
    """A parser with --config and --trainer.OPTION."""
    parser = ArgumentParser(
        prog=f"torchsal {command}", usage="%(prog)s [options]", description=description, exit_on_error=False
    )
    parser.add_argument("--config", action="config", help=f"a YAML file, or one of {', '.join(_shipped())}")
    parser.add_argument(
        "--trainer",
        type=dict[str, Any],
        default={},
        metavar=".OPTION VALUE",
        help="any option of Lightning's Trainer, such as --trainer.accelerator gpu or --trainer.devices 2",
    )
    return parser


def parse(parser: ArgumentParser, argv: list[str]) -> Namespace:
    """Read the configs first, wherever they stand, so that the other arguments always override them."""
    finder = argparse.ArgumentParser(parser.prog, add_help=False, allow_abbrev=False)
    finder.add_argument("--config", action="append", default=[])
    found, overrides = finder.parse_known_args(argv)
    try:
        return parser.parse_args([*(f"--config={_locate(name)}" for name in found.config), *overrides])
    except argparse.ArgumentError as error:
        raise ValueError(str(error)) from None


def trainer_options(config: Namespace) -> dict[str, Any]:
    """The Trainer's options, checked against its signature, with objects built from their ``class_path``."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Trainer, "trainer", instantiate=False)
    try:
        checked = parser.instantiate(parser.parse_object({"trainer": config.trainer})).trainer
    except argparse.ArgumentError as error:
        raise ValueError(str(error)) from None
    return {"enable_progress_bar": sys.stdout.isatty()} | {key: checked[key] for key in config.trainer}


def _shipped() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def _locate(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    # configs/omega.yaml, as a checkout has it, also works where there is no checkout.
    stem = name.removeprefix("configs/").removesuffix(".yaml")
    if stem not in _shipped():
        raise FileNotFoundError(f"no config {name!r}: expected a YAML file or one of {', '.join(_shipped())}")
    return SHIPPED / f"{stem}.yaml"
