"""Presets of the untrained detectors' constants."""

from dataclasses import fields, replace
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
    return replace(paper if preset == "paper" else default, **options)
