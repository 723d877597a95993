"""Differentiable salient-object-detection layers for PyTorch.

``create_model`` builds a whole detector, and ``torchsal.nn`` holds the layers. The packages ``apps``,
``data``, ``lightning`` and ``metrics`` are imported by name, as in ``from torchsal import apps``.
"""

import os

from torchsal import functional, nn
from torchsal.data import read_image, read_map, read_mask, write_image
from torchsal.exporting import export, load_export
from torchsal.models import create_model, list_models, load_model, save_weights

# oneDNN and PyTorch each keep 1,024 kernels, one for each shape. With photos of many sizes, those come and go
# among the large tensors, and the heap never stops growing. Both read these at the first convolution.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")

__version__ = "0.3.0"

__all__ = [
    "create_model",
    "export",
    "functional",
    "list_models",
    "load_export",
    "load_model",
    "nn",
    "read_image",
    "read_map",
    "read_mask",
    "save_weights",
    "write_image",
]
