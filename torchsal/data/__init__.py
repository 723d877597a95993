"""Image and mask files. Data sets are imported from their own modules, which load torchvision."""

from torchsal.data.files import atomic_write, find_images
from torchsal.data.images import read_image, read_map, write_image
from torchsal.data.masks import read_mask

__all__ = ["atomic_write", "find_images", "read_image", "read_map", "read_mask", "write_image"]
