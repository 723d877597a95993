"""Reading and writing photos and masks, and PyTorch data sets over folders of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from torchsal.data.files.atomic import atomic_write
from torchsal.data.files.finding import find_images
from torchsal.data.files.images import read_dpi, read_image, read_map
from torchsal.data.files.writing import write_image
from torchsal.data.masks import read_mask
from torchsal.data.pairs import Pair, find_pairs

if TYPE_CHECKING:
    from torchsal.data.datasets import Augment, SaliencyDataset, TrainingDataset

__all__ = [
    "Augment",
    "Pair",
    "SaliencyDataset",
    "TrainingDataset",
    "atomic_write",
    "find_images",
    "find_pairs",
    "read_dpi",
    "read_image",
    "read_map",
    "read_mask",
    "write_image",
]


def __getattr__(name: str) -> Any:
    if name in __all__:  # the data sets load torchvision, which takes seconds
        return getattr(import_module("torchsal.data.datasets"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
