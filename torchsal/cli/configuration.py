"""YAML configs with command-line overrides, for ``fit`` and ``evaluate``."""

import logging
import sys
from argparse import ArgumentError
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentParser, DefaultHelpFormatter, Namespace, get_loader, set_parsing_settings
from pytorch_lightning import Trainer

from torchsal.cli.parser import Parser, parse_path

SHIPPED = Path(str(resources.files("torchsal.configs")))


class ConfigParser(Parser):
    """A parser with --config, --option and --trainer.OPTION, for which a bad argument is a ValueError."""

    def __init__(self, command: str, description: str) -> None:
        super().__init__(
            command,
            usage="%(prog)s [options]",
            description=description,
            exit_on_error=False,
            formatter_class=DefaultHelpFormatter,
        )
        set_parsing_settings(instantiate_subclass_spec_in_any=False)
        self.lists: list[str] = []
        self.add_argument("--config", action="config", help=f"a YAML file, or one of {', '.join(_shipped())}")
        self.add_list("option", "KEY=VALUE", "a model option, such as preset=paper or hard=true")
        self.add_argument(
            "--trainer",
            type=dict[str, Any],
            default={},
            metavar=".OPTION VALUE",
            help="any option of Lightning's Trainer, such as --trainer.accelerator gpu",
        )

    def add_list(self, name: str, metavar: str, summary: str) -> None:
        """An option that may be repeated. A config may give it as a list, or as one item."""
        self.lists.append(name)
        self.add_argument(f"--{name}", action="extend", nargs="+", default=[], metavar=metavar, help=summary)

    def parse(self, argv: list[str]) -> Namespace:
        """Read the configs first, wherever they stand, so that the other arguments always override them."""
        names, overrides = _split_configs(argv)
        config = self.get_defaults()
        for path in map(_locate, names):
            with _explained(f"{path}: "):
                config = self.parse_object(self._read(path), config)
        with _explained():
            return self.parse_args(overrides, config)

    def _read(self, path: Path) -> dict[str, Any]:
        settings = get_loader("yaml")(path.read_text(encoding="utf-8-sig")) or {}
        if not isinstance(settings, dict) or "config" in settings:
            raise ValueError("expected settings as `key: value`, and no further config among them")
        for name in settings.keys() & self.lists:
            items = settings[name] if isinstance(settings[name], list) else [settings[name]]
            if any(isinstance(item, (dict, list)) for item in items):
                raise ValueError(f"expected {name} to be text or a list of texts, got {settings[name]}")
            settings[name] = [str(item) for item in items if item is not None]
        return settings


def trainer_options(config: Namespace) -> dict[str, Any]:
    """The Trainer's options, checked against its signature, with objects built from their ``class_path``."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Trainer, "trainer", instantiate=False)
    given = _expand_home(config.trainer or {})
    with _explained():
        checked = parser.instantiate(parser.parse_object({"trainer": given})).trainer
    return {"enable_progress_bar": sys.stdout.isatty()} | {key: checked[key] for key in given}


def required_path(config: Namespace, key: str) -> Path:
    """The path under ``key``, which may not be null."""
    if config[key] is None:
        raise ValueError(f"expected a folder for --{key}; in YAML, a lone ~ means null")
    return parse_path(config[key])


@contextmanager
def _explained(source: str = "") -> Iterator[None]:
    try:
        yield
    except (ArgumentError, ValueError, yaml.YAMLError) as error:
        raise ValueError(f"{source}{error}") from None


def _split_configs(argv: list[str]) -> tuple[list[str], list[str]]:
    names, others, arguments = [], [], iter(argv)
    for argument in arguments:
        option, equals, value = argument.partition("=")
        if option == "--config":
            names.append(value if equals else next(arguments, ""))
        else:
            others.append(argument)
    return names, others


def _expand_home(value: Any) -> Any:
    """Lightning's options do not say which are paths, so every text that starts as one is taken for one."""
    if isinstance(value, dict):
        return {key: _expand_home(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand_home(item) for item in value]
    return str(parse_path(value)) if isinstance(value, str) and value.startswith("~") else value


def _shipped() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def _locate(name: str) -> Path:
    path = parse_path(name)
    if path.exists() and not path.is_dir():  # a pipe will do
        return path
    # configs/omega.yaml, as a checkout has it, also works where there is no checkout.
    stem = name.removeprefix("configs/").removesuffix(".yaml")
    if stem not in _shipped():
        raise FileNotFoundError(f"no config {name!r}: expected a YAML file or one of {', '.join(_shipped())}")
    return SHIPPED / f"{stem}.yaml"
