"""Train ``compact`` from random weights, on DUTS and made scenes, with DINOv2-small as a teacher.

Each of the two middle stages ends in the mean of its first and last weights, which does better than either.
"""

import copy
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

import torchsal
from experiments.training import pool, scenes
from experiments.training.distillation import DistillationData
from experiments.training.loop import run
from experiments.training.objective import hole_loss, mask_loss, teacher_loss
from experiments.training.teacher import COMPONENTS
from experiments.training.views import Views, random_views, reflecting
from torchsal.lightning.losses import SaliencyLoss
from torchsal.models.compact.network import WIDTHS, Network
from torchsal.models.registry import SHIPPED

RUN = Path("runs/compact")
SIDES = [128] * 12_000 + [160] * 4500 + [192] * 4500  # of the images, at each step of the first stage
WEIGHT_DECAY = 0.05
SLENDER_FROM = 3000  # a step of the third stage


def train() -> None:
    """Train, and write the weights into the package."""
    data = DistillationData()
    torch.manual_seed(0)
    student = Student()

    def stage(loss: Callable[..., Tensor], steps: int, lr: float, averaged: bool = False) -> None:
        before = copy.deepcopy(student.network)
        run(student, partial(loss, student, data), steps, lr, WEIGHT_DECAY, RUN / f"{loss.__name__}.pt")
        if averaged:
            for last, first in zip(student.network.parameters(), before.parameters(), strict=True):
                last.data.lerp_(first.data, 0.5)

    stage(from_scratch, len(SIDES), 0.003)
    student.fold_statistics()
    stage(small_and_empty, 900, 0.0005, averaged=True)
    stage(whole_objects, 5400, 0.0003, averaged=True)
    stage(slender_objects, 500, 0.0001)
    model = torchsal.create_model("compact", weights="untrained")
    model.network.half().load_state_dict(student.network.state_dict())
    torchsal.save_weights(model, SHIPPED / "compact.pt")


class Student(nn.Module):
    """The network with batch normalisation, and two heads that only training uses."""

    def __init__(self) -> None:
        super().__init__()
        self.network = Network()
        for layers in [part for part in self.network.modules() if isinstance(part, nn.Sequential)]:
            for index, layer in enumerate(layers):
                if isinstance(layer, nn.Conv2d):
                    layers[index] = _Normalised(layer, nn.BatchNorm2d(layer.out_channels))
        self.taught, self.guess = nn.Conv2d(WIDTHS[-1], COMPONENTS, 1), nn.Conv2d(WIDTHS[-1], 1, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, cells = self.network(images)
        return logits, self.guess(cells), self.taught(cells)

    def fold_statistics(self) -> None:
        """Move the batch statistics into the kernels, as the shipped network has none."""
        for name, part in list(self.network.eval().named_modules()):
            if isinstance(part, _Normalised):
                self.network.set_submodule(name, fuse_conv_bn_eval(*part))


def from_scratch(student: Student, data: DistillationData, step: int) -> Tensor:
    """The long stage, on small images."""
    chosen = torch.randint(len(data.photos), (25,))
    views = data.views(chosen, pool.sample(data.made, 7), SIDES[step])
    with torch.autocast("cpu"):
        logits, guess, learned = student(views.images)
    return mask_loss(logits, guess, views.masks) + 2 * teacher_loss(learned, views)


def small_and_empty(student: Student, data: DistillationData, step: int) -> Tensor:
    """More small objects, grey photos and empty scenes."""
    empty = [_texture(data), scenes.blotches(pool.SIDE)][: 1 + step % 2]
    photos, made = (
        data.photos[data.small_first.multinomial(12)],
        pool.sample(data.made, 4 - len(empty)),
    )
    images, masks = random_views(torch.cat([photos, pool.as_bytes(empty), made]), pool.SIDE)[:2]
    images[:2] = images[:2].mean(1, keepdim=True)
    return SaliencyLoss()(student.network(images)[0], F.avg_pool2d(masks, 2), logits=True)


def whole_objects(student: Student, data: DistillationData, step: int) -> Tensor:
    """Objects that are easy to lose a part of: glossy, overlapping, distant or slender ones."""
    photos = data.photos
    if step < SLENDER_FROM:
        fresh = [
            pool.overlapping_objects(photos),
            _texture(data) if step % 2 else pool.distant_object(photos),
        ]
    elif step % 2:
        fresh = [pool.slender_object(photos, plain=True), _texture(data)]
    else:
        fresh = [pool.slender_object(photos, plain=False), pool.overlapping_objects(photos)]
    return _loss_with_holes(student, _batch(data, [pool.distant_object(photos), *fresh], pool.SIDE))


def slender_objects(student: Student, data: DistillationData, step: int) -> Tensor:
    """At the working size, with more of the objects that the mean of two networks is least sure of."""
    fresh = [pool.slender_object(data.photos, plain) for plain in (True, False, False)]
    return _loss_with_holes(student, _batch(data, [*fresh, _texture(data)], 192))


def _texture(data: DistillationData) -> Tensor:
    return scenes.texture(random.choice(data.textures), pool.SIDE, 0.8)


def _batch(data: DistillationData, fresh: list[Tensor], side: int) -> Views:
    extra = torch.cat([pool.as_bytes(fresh), pool.sample(data.made, 2)])
    return data.views(data.small_first.multinomial(16 - len(extra)), extra, side)


def _loss_with_holes(student: Student, views: Views) -> Tensor:
    images = reflecting(views.images, views.masks, 0.3)
    images[:1] = images[:1].mean(1, keepdim=True)
    logits, guess, learned = student(images)
    return (
        mask_loss(logits, guess, views.masks) + teacher_loss(learned, views) + hole_loss(logits, views.masks)
    )


class _Normalised(nn.Sequential):
    """A convolution and its batch normalisation."""
