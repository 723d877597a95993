"""YAML configs with command-line overrides, for ``fit`` and ``evaluate``."""

import logging
import sys
from argparse import ArgumentError
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml
from jsonargparse import ArgumentParser, DefaultHelpFormatter, Namespace, get_loader
from pytorch_lightning import Trainer

from torchsal.cli.parser import Parser, parse_path
from torchsal.data.labelled_sets import LabelledSet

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
        self.lists: dict[str, bool] = {}
        self.add_argument("--config", action="config", help=f"a YAML file, or one of {', '.join(_shipped())}")
        self.add_list("option", "KEY=VALUE", "a model option, such as preset=paper or hard=true")
        self.add_argument(
            "--trainer",
            type=dict[str, Any],
            default={},
            metavar=".OPTION VALUE",
            help="any option of Lightning's Trainer, such as --trainer.accelerator gpu",
        )

    def add_list(self, name: str, metavar: str, summary: str, replaces: bool = False) -> None:
        """An option that may be repeated. A config may give it as a list, or as one item.

        The command line adds to a config's items, or ``replaces`` them.
        """
        self.lists[name] = replaces
        self.add_argument(f"--{name}", action="extend", nargs="+", default=[], metavar=metavar, help=summary)

    def parse(self, argv: list[str]) -> Namespace:
        """Read the configs first, wherever they stand, so that the other arguments always override them."""
        names, overrides = _split_configs(argv)
        config = self.get_defaults()
        for path in map(_locate, names):
            with _explained(f"{path}: "):
                earlier = {key: dict(value) for key, value in config.items() if isinstance(value, dict)}
                config = self.parse_object(_read(path), config)
                for key, value in earlier.items():  # such as trainer, of which a config may set just a part
                    config[key] = value | (config[key] or {})
                for name in self.lists:
                    config[name] = _texts(name, config[name])
        configured = {name: len(config[name]) for name, replaces in self.lists.items() if replaces}
        with _explained():
            config = self.parse_args(overrides, config)
        for key, default in self.get_defaults().items():
            if config.get(key) is None and not isinstance(default, (dict, type(None))):
                raise ValueError(
                    f"expected a value for {key}, got null, which is also what a lone ~ means in YAML"
                )
        for name, count in configured.items():
            items = config[name][count:] or config[name]
            while "null" in items:  # which unsets any other option too
                items = items[items.index("null") + 1 :]
            config[name] = items
        return config


def trainer_options(config: Namespace) -> dict[str, Any]:
    """The Trainer's options, checked against its signature, with objects built from their ``class_path``."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Trainer, "trainer", instantiate=False)
    given = _expand_home(config.trainer or {})
    with _explained():
        parsed = parser.parse_object({"trainer": given})
        _check_only_lightning(parsed.trainer, "trainer")
        checked = parser.instantiate(parsed).trainer
    return {"enable_progress_bar": sys.stdout.isatty()} | {key: checked[key] for key in given}


def parse_set(text: str, **defaults: Any) -> LabelledSet:
    """A data set whose folders are checked as any other path is."""
    found = LabelledSet.parse(text, **defaults)
    for folder in filter(None, (found.folder, found.masks)):
        parse_path(str(folder))
    return found


@contextmanager
def _explained(source: str = "") -> Iterator[None]:
    try:
        yield
    except (ArgumentError, ValueError, yaml.YAMLError) as error:
        raise ValueError(f"{source}{error}") from None


def _read(path: Path) -> dict[str, Any]:
    settings = get_loader("yaml")(path.read_text(encoding="utf-8-sig")) or {}
    if not isinstance(settings, dict) or "config" in settings:
        raise ValueError("expected settings as `key: value`, and no further config among them")
    return settings


def _texts(name: str, value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, (dict, list, Namespace)) for item in items):
        raise ValueError(f"expected {name} to be text or a list of texts, got {value}")
    return [str(item) for item in items if item is not None]


def _split_configs(argv: list[str]) -> tuple[list[str], list[str]]:
    names, overrides, arguments = [], [], iter(argv)
    for argument in arguments:
        option, equals, value = argument.partition("=")
        if option == "--config":
            names.append(value if equals else next(arguments, ""))
        else:
            overrides.append(argument)
    return names, overrides


def _expand_home(value: Any) -> Any:
    """Lightning's options do not say which are paths, so every text that starts as one is taken for one."""
    if isinstance(value, dict):
        return {key: _expand_home(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand_home(item) for item in value]
    return str(parse_path(value)) if isinstance(value, str) and (value[:1] == "~" or value == "-") else value


def _check_only_lightning(value: Any, key: str) -> None:
    """A slot typed only as callable, such as LambdaCallback's, would take any class or function at all."""
    if isinstance(value, Namespace) and "class_path" in (value := vars(value)):
        bases = getattr(resolve_name(value["class_path"]), "__mro__", ())
        if not any(base.__module__.startswith(("pytorch_lightning.", "lightning_fabric.")) for base in bases):
            raise ValueError(
                f"{key}: a config builds only Lightning's kinds of object, not {value['class_path']}"
            )
    if callable(value):
        raise ValueError(
            f"{key}: a config cannot name a function; pass it to torchsal.lightning.fit in Python"
        )
    if isinstance(value, (dict, list, tuple)):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check_only_lightning(item, f"{key}.{name}")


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
