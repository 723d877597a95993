"""Comparing an export with its model."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from torchsal._ops.maps import pixel_positions

type Shape = tuple[int, int, int]  # batch, height and width
type Program = Callable[[Tensor], Tensor]

EXAMPLE_SHAPE = (2, 150, 200)  # a batch of one would be taken for a constant
CHECK_SHAPES = ((1, 300, 400), (3, 97, 61), (1, 64, 64))


@torch.no_grad()
def largest_difference(model: nn.Module, exported: Program, shapes: Iterable[Shape]) -> float:
    """The mean absolute difference between the two's maps, at the shape where it is largest."""
    differences = []
    for shape in shapes:
        images = scenes(model, *shape)
        expected = model(images)
        try:
            differences.append((exported(images) - expected).abs().mean())
        except Exception as error:  # each runtime has classes of its own
            raise ValueError(f"the export fails on images of shape {tuple(images.shape)}: {error}") from error
    return torch.stack(differences).max().item()


def scenes(model: nn.Module, batch: int, height: int, width: int) -> Tensor:
    """A red ring on a faintly mottled ground. A model finds nothing in noise, and blank maps always agree."""
    generator = torch.Generator().manual_seed(0)
    ground = interpolate(torch.rand(batch, 3, 6, 6, generator=generator), (height, width), mode="bilinear")
    images = 0.6 + 0.15 * ground + 0.03 * torch.rand(ground.shape, generator=generator)
    radius = (pixel_positions(images) - 0.05).norm(dim=1, keepdim=True)
    images -= ((radius > 0.12) & (radius < 0.3)) * torch.tensor([0.0, 0.5, 0.55]).view(3, 1, 1)
    return images.to(next(model.parameters(), images))
