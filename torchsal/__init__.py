"""Differentiable salient-object-detection layers for PyTorch."""

from torchsal import functional, nn
from torchsal.models import create_model, list_models, load_model, save_weights

__all__ = ["create_model", "functional", "list_models", "load_model", "nn", "save_weights"]
