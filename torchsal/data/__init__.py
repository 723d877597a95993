"""Image and mask files. Data sets are imported from their own modules, which load torchvision."""

from torchsal.data.atomic import atomic_write
from torchsal.data.files import find_images
from torchsal.data.images import read_image, read_map
from torchsal.data.masks import read_mask
from torchsal.data.writing import write_image

__all__ = ["atomic_write", "find_images", "read_image", "read_map", "read_mask", "write_image"]
