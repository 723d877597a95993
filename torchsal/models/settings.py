"""Presets of the untrained detectors' constants."""

from collections.abc import Sequence
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Settings = TypeVar("Settings", bound="DataclassInstance")


def choose_settings(preset: str, default: Settings, paper: Settings, options: dict[str, Any]) -> Settings:
    """The preset's constants, with any of them replaced by ``options``."""
    if preset not in ("default", "paper"):
        raise ValueError(f"expected preset to be 'default' or 'paper', got {preset!r}")
    known = [field.name for field in fields(default)]
    if unknown := [name for name in options if name not in known]:
        raise ValueError(f"unknown option {unknown[0]!r}; expected preset, hard or one of {', '.join(known)}")
    for name, value in options.items():
        check_option(name, value, getattr(default, name))
    return replace(paper if preset == "paper" else default, **options)


def check_option(name: str, value: Any, default: Any) -> None:
    """Require a value of the default's kind. A whole number may stand for a float, and 0 or 1 for a flag."""
    if isinstance(default, bool):
        fits = value in (False, True)
    elif isinstance(default, (int, float)):
        fits = isinstance(value, Integral if isinstance(default, int) else Real) and float(value) >= 0
    else:
        fits = isinstance(value, str) == isinstance(default, str) and isinstance(value, Sequence)
    if not fits:
        raise ValueError(f"expected the option {name} to be like {default!r}, got {value!r}")
