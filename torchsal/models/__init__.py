"""Whole detectors, composed from ``torchsal.nn``."""

from torchsal.models.registry import create_model, list_models, load_model
from torchsal.models.weights import save_weights

__all__ = ["create_model", "list_models", "load_model", "save_weights"]
