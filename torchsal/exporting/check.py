"""Comparing an export with its model."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch.utils._pytree import tree_leaves

from torchsal._ops.maps import pixel_positions

type Shape = tuple[int, int, int]  # batch, height and width
type Inputs = tuple[Tensor, ...]
type Program = Callable[..., Any]

EXAMPLE_SHAPE = (2, 150, 200)  # a batch of one would be taken for a constant
CHECK_SHAPES = ((1, 300, 400), (3, 97, 61), (1, 64, 64))


class Example(NamedTuple):
    """The inputs to record a model on, and the ``dynamic_shapes`` of each."""

    inputs: Inputs
    free: tuple[Any, ...]


def photo_example(model: nn.Module) -> Example:
    return Example((scenes(model, *EXAMPLE_SHAPE),), (dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC),))


@torch.no_grad()
def given_example(model: nn.Module, inputs: Inputs) -> Example:
    """Every size but a map's channels stays free, unless the model itself fixes it."""
    if inputs[0].shape[:1] == (1,):
        doubled = tuple(torch.cat([each, each]) if each.shape[:1] == (1,) else each for each in inputs)
        with suppress(RuntimeError, ValueError, AssertionError):  # from a model that takes no other batch
            model(*(each.clone() for each in doubled))
            inputs = doubled
    free = ([dim for dim in range(each.ndim) if dim != 1 or each.ndim < 4] for each in inputs)
    return Example(inputs, tuple(dict.fromkeys(dims, torch.export.Dim.AUTO) for dims in free))


@torch.no_grad()
def largest_difference(model: nn.Module, exported: Program, cases: Iterable[Inputs]) -> float:
    """The largest mean absolute difference between the two's outputs; for values above 1, as a share."""
    differences = []
    for inputs in cases:
        outputs = tree_leaves(model(*(each.clone() for each in inputs)))
        try:
            found = tree_leaves(exported(*(each.clone() for each in inputs)))
            for wanted, got in zip(outputs, found, strict=True):
                wanted, got = (torch.as_tensor(each).cpu().double() for each in (wanted, got))
                gaps = (got.view(wanted.shape) - wanted).where(got != wanted, 0)  # a logit may be -inf
                differences.append(gaps.abs().mean() / wanted.nan_to_num(0, 0, 0).abs().mean().clamp(min=1))
        except Exception as error:  # each runtime has classes of its own
            shapes = " and ".join(str(tuple(each.shape)) for each in inputs)
            raise ValueError(f"the export fails on inputs of shape {shapes}: {error}") from error
    return torch.stack(differences).max().item()


def scenes(model: nn.Module, batch: int, height: int, width: int) -> Tensor:
    """A red ring on a faintly mottled ground. A model finds nothing in noise, and blank maps always agree."""
    generator = torch.Generator().manual_seed(0)
    ground = interpolate(torch.rand(batch, 3, 6, 6, generator=generator), (height, width), mode="bilinear")
    images = 0.6 + 0.15 * ground + 0.03 * torch.rand(ground.shape, generator=generator)
    radius = (pixel_positions(images) - 0.05).norm(dim=1, keepdim=True)
    images -= ((radius > 0.12) & (radius < 0.3)) * torch.tensor([0.0, 0.5, 0.55]).view(3, 1, 1)
    return images.to(next(model.parameters(), images))
