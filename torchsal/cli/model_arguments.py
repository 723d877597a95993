"""The arguments that choose a model, shared by the commands."""

import ast
from argparse import ArgumentTypeError
from typing import Any

import torch
from jsonargparse import Namespace
from torch import nn

from torchsal.cli.parser import Parser, argument_type, parse_path
from torchsal.models import create_model, list_models, load_model
from torchsal.models.registry import DEFAULT_MODEL


def add_model_arguments(parser: Parser) -> None:
    """Add --model, --weights, --option and --device."""
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model", metavar="NAME", help=f"{', '.join(list_models())} (default: {DEFAULT_MODEL})"
    )
    group.add_argument(
        "--weights",
        metavar="FILE|tuned",
        help="a weight file or checkpoint, which names its own model; or 'tuned', with chm or submodular",
    )
    group.add_argument(
        "--option",
        type=parse_option,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a model option, such as preset=paper or hard=true; may be repeated",
    )
    group.add_argument("--device", type=parse_device, default="cpu", help="such as cuda (default: cpu)")


def model_from_arguments(arguments: Namespace) -> nn.Module:
    """The model that the arguments of ``add_model_arguments`` describe, on its device."""
    model = build_model(arguments.model, arguments.weights, dict(arguments.option))
    return model.to(arguments.device)


def build_model(name: str | None, weights: str | None, options: dict[str, Any]) -> nn.Module:
    """A model by name, by weight file, or by both. An option that it does not take is a ValueError."""
    is_file = weights not in (None, "tuned", "untrained")
    try:
        if name is None and is_file:
            return load_model(parse_path(weights), **options)
        return create_model(
            name or DEFAULT_MODEL, weights=parse_path(weights) if is_file else weights, **options
        )
    except TypeError as error:
        if not options:
            raise
        raise ValueError(f"the model does not accept the options {options}: {error}") from None


@argument_type
def parse_option(text: str) -> tuple[str, Any]:
    """Split KEY=VALUE. The value is a Python literal, true or false, or else text."""
    key, equals, value = text.partition("=")
    if not (equals and key.isidentifier() and value):
        raise ArgumentTypeError(f"expected KEY=VALUE, such as preset=paper, got {text!r}")
    if value.lower() in ("true", "false"):
        return key, value.lower() == "true"
    try:
        return key, ast.literal_eval(value)
    except ValueError, SyntaxError, TypeError:
        return key, value


@argument_type
def parse_device(text: str) -> torch.device:
    """A device that this machine has."""
    try:
        return torch.zeros(1, device=text).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ArgumentTypeError(f"cannot use {text!r}: {str(error).splitlines()[0]}") from None
