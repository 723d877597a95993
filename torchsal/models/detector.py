"""What every detector shares: checking, the working size, and the way back to the input's size."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from torchsal._ops.checks import check_images
from torchsal._ops.linalg import at_least_float32
from torchsal._ops.maps import contrast_gate
from torchsal._ops.resampling import enlarge, resize
from torchsal._ops.runtime import is_onnx
from torchsal.models.weights.upgrade import FORMAT_VERSION


class Detector(nn.Module):
    """The base class of a model that works on a square copy of the image, whatever its aspect ratio.

    Its ``forward(images)`` starts with ``working_copy`` and ends with ``finish``. The commands then run
    photos of different sizes as one batch.

    Args:
        size: the side of that copy.
        precision: ``"bfloat16"`` makes ``in_precision`` an autocast.
    """

    map_kind = "fine"  # how to cut the map; see apps.matte
    _version = FORMAT_VERSION  # PyTorch marks a state dict with this

    def __init__(self, size: int, precision: str = "float32") -> None:
        super().__init__()
        self.size, self.autocasts = size, precision == "bfloat16"

    def in_precision(self, images: Tensor) -> AbstractContextManager[object]:
        """The context in which the model's network runs. TorchScript and ONNX keep to float32."""
        if self.autocasts and not is_onnx():
            return torch.autocast(images.device.type, torch.bfloat16)
        return nullcontext()

    def working_copy(self, images: Tensor) -> Tensor:
        """Check the images and shrink them, in float32 or float64."""
        check_images(images)
        return resize(at_least_float32(images), self.size, self.size).clamp(0, 1)

    def finish(self, maps: Tensor, working: Tensor, images: Tensor) -> Tensor:
        """Bring (B,1,h,w) maps to the size and dtype of ``images``. A flat image gets zeros."""
        return sized_like(maps * contrast_gate(working), images)

    def maps_of(self, images: Sequence[Tensor]) -> list[Tensor]:
        """The maps (1,H,W) of images (3,H,W) of any sizes, from one batch of their working copies."""
        working = torch.cat([self.working_copy(image[None]) for image in images])
        pairs = zip(self.small_maps(working), images, strict=True)
        return [sized_like(small[None], image)[0] for small, image in pairs]

    def small_maps(self, working: Tensor) -> Tensor:
        """The maps as ``finish`` gets them. Override this where they are not of the working size."""
        return self(working)


def sized_like(maps: Tensor, images: Tensor) -> Tensor:
    return enlarge(maps, images.size(-2), images.size(-1)).clamp_(0, 1).to(images.dtype)
