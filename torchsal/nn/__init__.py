"""Layers that hold parameters and call ``torchsal.functional``."""
