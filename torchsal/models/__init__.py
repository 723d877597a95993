"""Whole detectors, composed from ``torchsal.nn``."""

from importlib import import_module
from pkgutil import walk_packages

from torchsal.models.registry import create_model, list_models, load_model, register
from torchsal.models.weights import save_weights

for _module in walk_packages(__path__, f"{__name__}."):  # each model registers itself when it is imported
    import_module(_module.name)

__all__ = ["create_model", "list_models", "load_model", "register", "save_weights"]
