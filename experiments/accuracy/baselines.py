"""Detectors that the papers' methods must beat, most of them made from a part of those methods."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

import torchsal
from torchsal.functional import pairwise_saliency, unpool
from torchsal.functional.maps import enlarge, pixel_positions, stretch
from torchsal.models.superpixel_detector import Nodes


def blob(positions: Tensor, dim: int) -> Tensor:
    """A Gaussian whose sigma is a quarter of each side."""
    return torch.exp(-8 * positions.square().sum(dim))


class CentreBlob(nn.Module):
    """A map that ignores the image."""

    def forward(self, images: Tensor) -> Tensor:
        return blob(pixel_positions(images), 1).unsqueeze(1)


class PriorAlone(nn.Module):
    """The smoothed prior map of ``submodular``."""

    def __init__(self) -> None:
        super().__init__()
        self.model = torchsal.create_model("submodular")

    def forward(self, images: Tensor) -> Tensor:
        found = self.model.explain(images)
        prior = stretch(found["prior"], found["valid"]).unsqueeze(-1)
        return enlarge(unpool(prior, found["labels"]), *images.shape[-2:]).clamp(0, 1)


def propagated(seed: Callable[[Nodes, Tensor], Tensor]) -> nn.Module:
    """``chm``, with ``seed(nodes, contacts)`` propagated in place of its fused map."""
    model = torchsal.create_model("chm")
    model.propagate.register_forward_pre_hook(
        lambda _, given: (stretch(seed(given[1], given[2]), given[1].valid), *given[1:])
    )
    return model


def propagated_blob() -> nn.Module:
    return propagated(lambda nodes, _: blob(nodes.position, -1))


def propagated_border() -> nn.Module:
    return propagated(lambda nodes, _: (nodes.sides.sum(1) == 0).float())


def propagated_pairwise() -> nn.Module:
    return propagated(lambda nodes, contacts: pairwise_saliency(nodes.colour, contacts > 0))
