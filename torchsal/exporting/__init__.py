"""Writing a model as a file that runs without torchsal, and opening it again."""

from torchsal.exporting.loading import load_export
from torchsal.exporting.writing import export

__all__ = ["export", "load_export"]
