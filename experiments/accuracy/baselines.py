"""Detectors that the papers' methods must beat, most of them made from a part of those methods."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import torchsal
from torchsal._ops.maps import pixel_positions, stretch
from torchsal._ops.resampling import enlarge
from torchsal.functional import pairwise_saliency, unpool
from torchsal.models.li.propagation import Layout
from torchsal.models.parts.superpixel_detector import Nodes

type Seed = Callable[[Nodes, Layout], Tensor]


def blob(positions: Tensor, dim: int) -> Tensor:
    """A Gaussian whose sigma is a quarter of each side."""
    return torch.exp(-8 * positions.square().sum(dim))


class CentreBlob(nn.Module):
    """A map that ignores the image."""

    def forward(self, images: Tensor) -> Tensor:
        return blob(pixel_positions(images), 1).unsqueeze(1)


class Explained(nn.Module):
    """One of the values a superpixel that a model explains, as a map."""

    def __init__(self, key: str, name: str, **options: Any) -> None:
        super().__init__()
        self.key, self.model = key, torchsal.create_model(name, **options)

    def forward(self, images: Tensor) -> Tensor:
        found = self.model.explain(images)
        values = stretch(found[self.key], found["valid"]).unsqueeze(-1)
        return enlarge(unpool(values, found["labels"]), *images.shape[-2:]).clamp(0, 1)


def propagated(seed: Seed, **options: Any) -> nn.Module:
    """``chm``, with ``seed(nodes, layout)`` propagated in place of its fused map."""
    model = torchsal.create_model("chm", **options)
    model.propagate.register_forward_pre_hook(lambda _, given: (seed(*given[-2:]), *given[1:]))
    return model


SEEDS: dict[str, Seed] = {
    "a constant": lambda nodes, _: torch.ones_like(nodes.area),
    "eq. 6's pairwise measure": lambda nodes, layout: pairwise_saliency(nodes.colour, layout.touching > 0),
    "a centre blob": lambda nodes, _: blob(nodes.position, -1),
    "1 off the border, 0 on it": lambda nodes, _: (nodes.sides.sum(1) == 0).float(),
}
