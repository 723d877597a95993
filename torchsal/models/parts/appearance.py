"""What the untrained detectors compare superpixels by."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchsal.functional.superpixels.pooling import pool
from torchsal.models.parts.superpixel_detector import Nodes
from torchsal.nn import Positive


def mean_texture(gradient: Tensor, nodes: Nodes) -> Tensor:
    """The log of each superpixel's mean Sobel ``gradient`` (B,N,1). One Lab unit a pixel counts as smooth."""
    return (pool(gradient, nodes.labels, nodes.valid.size(1))[0] + 0.01).log()


class FeatureScales(Positive):
    """A learnable scale for each of ``count`` features. One whose scale is 0 or missing is left out."""

    def __init__(self, scales: Sequence[float], count: int) -> None:
        kept = [index for index, scale in enumerate(scales) if scale]
        if not kept or len(scales) > count:
            raise ValueError(f"expected up to {count} scales of features, not all 0, got {scales}")
        super().__init__([float(scales[index]) for index in kept])
        self.kept = kept

    def scale(self, features: list[Tensor]) -> Tensor:
        """Join features (B,N,C) and scale them."""
        columns = torch.cat(features, -1).unbind(-1)
        return torch.stack([columns[index] for index in self.kept], -1) * self.forward()
