"""Every model and public layer, with inputs of any size to time it on."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

import torchsal
from experiments.common.timing import photo_batch
from torchsal import functional
from torchsal import nn as layers
from torchsal.functional.superpixels.slic import slic_labels


class Size(NamedTuple):
    batch: int = 1
    height: int = 300
    width: int = 400
    side: int = 14  # a graph has side^2 nodes


class Subject(NamedTuple):
    name: str
    module: nn.Module
    inputs: Callable[[Size], tuple[Tensor, ...]]


class Group(NamedTuple):
    """Modules that take the same kind of input."""

    sizes: dict[str, Size]  # the usual one first, and the largest last
    members: dict[str, tuple[Callable[[], nn.Module], Callable[[Size], tuple[Tensor, ...]]]]

    def subjects(self, only: str | None) -> Iterator[Subject]:
        """Each is built when its turn comes."""
        for name, (build, inputs) in self.members.items():
            if only in (None, name):
                yield Subject(name, build(), inputs)


@cache
def images(size: Size) -> Tensor:
    return photo_batch(size.batch, size.height, size.width)


def nodes(size: Size) -> Tensor:
    """Colours (B,N,3) of a coarse grid over the photos."""
    return nn.functional.adaptive_avg_pool2d(images(size), size.side).flatten(2).mT.contiguous()


def graph(size: Size) -> Tensor:
    return torch.exp(-(50 * torch.cdist(nodes(size), nodes(size)).square()).clamp(max=20))


def top_row(size: Size) -> Tensor:
    return (torch.arange(size.side**2) < size.side).repeat(size.batch, 1)


def activations(size: Size, channels: int) -> Tensor:
    """Random projections of each of the photos' 16x16 patches."""
    kernels = torch.randn(channels, 3, 16, 16, generator=torch.Generator().manual_seed(0)) / 16
    return nn.functional.conv2d(images(size) - 0.5, kernels, stride=16, padding=4)


class SparseOnGrid(layers.SparseHarmonicSolve):
    """With the edges built in, so that its first input takes a gradient, as every other layer's does."""

    def forward(self, weights: Tensor, values: Tensor, labeled: Tensor) -> Tensor:
        side = round(values.size(1) ** 0.5)
        return super().forward(functional.grid_edges(side, side), weights, values, labeled)


def _samples(size: Size) -> tuple[Tensor, ...]:
    return nodes(size), 1 - 2 * top_row(size).float(), nodes(size)[..., 0]


def _hyperedges(size: Size) -> tuple[Tensor, ...]:
    return layers.HypergraphIncidence()(nodes(size)).detach(), graph(size), top_row(size).float()


def _edge_list(size: Size) -> tuple[Tensor, ...]:
    colours, (first, second) = nodes(size), functional.grid_edges(size.side, size.side)
    weights = (-50 * (colours[:, first] - colours[:, second]).square().sum(-1)).exp() + 1e-10
    return weights, colours, top_row(size)


def _photos(size: Size) -> tuple[Tensor, ...]:
    return (images(size),)


def _features(size: Size) -> tuple[Tensor, ...]:
    return (activations(size, 256),)


PHOTO_SIZES = {"400x300": Size(), "64x64": Size(1, 64, 64), "12 MP": Size(1, 3000, 4000)}
MODELS = Group(
    PHOTO_SIZES,
    {
        name + "".join(f",{key}={value}" for key, value in options.items()): (
            partial(torchsal.create_model, name, **options),
            _photos,
        )
        for name in torchsal.list_models()
        for options in ([{}, {"precision": "int8"}] if name == "deep" else [{}])
    },
)
IMAGE_LAYERS = Group(
    PHOTO_SIZES,
    {
        "HarmonicRefiner": (layers.HarmonicRefiner, lambda size: (activations(size, 1), images(size))),
        "SLIC": (lambda: layers.SLIC(grid=(15, 20)), _photos),
        "SuperpixelPool": (
            lambda: layers.SuperpixelPool(count=300),
            lambda size: (images(size), slic_labels(images(size), (15, 20))),
        ),
    },
)
FEATURE_LAYERS = Group(
    {f"{side}x{side}": Size(1, 16 * side, 16 * side) for side in (16, 4, 128)},
    {
        "SaliencyContext": (lambda: layers.SaliencyContext(256), _features),
        "LSSVM2d": (layers.LSSVM2d, _features),
        "HypergraphSaliency2d": (layers.HypergraphSaliency2d, _features),
        "FacilityLocation2d": (layers.FacilityLocation2d, _features),
    },
)
GRAPH_LAYERS = Group(
    {f"{side**2} nodes": Size(side=side) for side in (14, 44)},
    {
        "LSSVM": (lambda: layers.LSSVM(kernel="rbf"), _samples),
        "MeanShift": (layers.MeanShift, lambda size: (nodes(size),)),
        "HypergraphIncidence": (layers.HypergraphIncidence, lambda size: (nodes(size),)),
        "HyperedgeSaliency": (layers.HyperedgeSaliency, _hyperedges),
        "HarmonicSolve": (layers.HarmonicSolve, lambda size: (graph(size), nodes(size), top_row(size))),
        "SparseHarmonicSolve": (SparseOnGrid, _edge_list),
        "HarmonicProfits": (layers.HarmonicProfits, lambda size: (graph(size), nodes(size)[..., 0])),
        "FacilityLocation": (layers.FacilityLocation, lambda size: (graph(size),)),
    },
)
EAGER_ONLY = ("SparseHarmonicSolve",)
NO_INPUT_GRADIENT = ("deep,precision=int8",)
