"""Writing a model as a file that runs without torchsal."""

from torchsal.exporting.writing import export

__all__ = ["export"]
