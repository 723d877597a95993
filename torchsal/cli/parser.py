"""The parser of every command, and the argument types that they share."""

from argparse import ArgumentTypeError, HelpFormatter
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentParser

from torchsal.cli import COMMANDS
from torchsal.data.files.finding import expand_home


class Parser(ArgumentParser):
    """The arguments of ``torchsal COMMAND``. Bad ones end the program with status 2."""

    def __init__(self, command: str, **settings: Any) -> None:
        settings = {"description": COMMANDS[command], "formatter_class": HelpFormatter, **settings}
        super().__init__(prog=f"torchsal {command}", allow_abbrev=False, **settings)


def argument_type(parse: Callable[[str], Any]) -> Callable[[Any], Any]:
    """Make a function of text usable as a ``type``, which jsonargparse calls again on its own result."""

    @wraps(parse)
    def parse_text(value: Any) -> Any:
        return parse(value) if isinstance(value, str) else value

    return parse_text


@argument_type
def parse_path(text: str) -> Path:
    """A file or folder. A shell leaves ``~`` unexpanded in ``--out=~/maps``, and YAML always does."""
    if text in ("", "-"):
        raise ArgumentTypeError(
            f"expected a file or folder, got {text!r}; standard streams are not supported"
        )
    return expand_home(text)
