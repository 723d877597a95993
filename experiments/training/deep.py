"""Train the head of ``deep`` on its frozen backbone's stored features, from DUTS and made scenes.

It learns from smaller images than it is used on, which is cheaper and teaches it small objects.
"""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

import torchsal
from experiments.training import pool
from experiments.training.heads import head_of, ship
from experiments.training.loop import kept, run
from experiments.training.objective import mask_loss
from experiments.training.views import random_views
from torchsal.models.deep.deep import Deep

STEPS, BATCH, LR, WEIGHT_DECAY = 2000, 16, 0.003, 0.05
WITHOUT_BLOCK = 0.75  # the share of the steps before the context block joins, as it doubles their cost
CHUNK, CHUNKS = 500, 14  # of the scenes whose DINOv2 features are stored, at 0.6 MB each
type Batch = tuple[Tensor, Tensor, list[Tensor]]  # images, masks and features


def train() -> None:
    """Train, and write the weights into the package."""
    torch.manual_seed(0)
    model = torchsal.create_model("deep", weights="untrained", size=pool.SIDE)
    head, draw = head_of(model), stored_batches(model)

    def loss_at(step: int) -> Tensor:
        images, masks, features = draw()
        cells = model.context.attend(features[model.fine :])
        guess = model.context.guess(cells)
        if step >= WITHOUT_BLOCK * STEPS:
            cells = model.context.block(cells, guess)
        return mask_loss(model.detail(cells, features[: model.fine], images), guess, masks)

    run(head, loss_at, STEPS, LR, WEIGHT_DECAY, Path("runs/deep/last.pt"))
    ship("deep", head, dropout=0.15)


def stored_batches(model: Deep) -> Callable[[], Batch]:
    """One view of each scene, whose features are computed once. Mirroring and dropout vary them."""
    scenes, chunks = stored_features(model)
    weights = pool.small_objects_first(scenes)

    def draw() -> Batch:
        chosen = weights.multinomial(BATCH)
        features = torch.stack([chunks[index // CHUNK][index % CHUNK] for index in chosen.tolist()])
        mirror = [-1] * torch.randint(2, ()).item()
        images, masks = (scenes[chosen].flip(mirror) / 255).split([3, 1], 1)
        features = F.dropout2d(features.permute(0, 3, 1, 2).flip(mirror).float(), 0.1)
        return images, masks, list(features.split(model.backbone.channels, 1))

    return draw


@torch.no_grad()
def features_of(model: Deep, scenes: Tensor) -> Tensor:
    """The backbone's features (N,16,16,C) of uint8 scenes, in half precision."""
    maps = (torch.cat(model.backbone(part[:, :3] / 255), 1) for part in scenes.split(2))
    return torch.cat([each.half().permute(0, 2, 3, 1) for each in maps]).contiguous()


def stored_features(model: Deep) -> tuple[Tensor, list[Tensor]]:
    """The scenes, and their features in chunks (CHUNK,16,16,C)."""
    scenes = kept(Path("runs/deep/views.pt"), _mixed_views)[: CHUNK * CHUNKS]
    return scenes, [
        kept(Path(f"runs/deep/features-{index}.pt"), lambda part=part: features_of(model, part))
        for index, part in enumerate(scenes.split(CHUNK))
    ]


def _mixed_views() -> Tensor:
    """The photos and some made scenes, shuffled. A third are cropped and lit anew."""
    photos, made = pool.photos(), pool.made()
    scenes = torch.cat([photos, made[torch.randperm(len(made))[:1500]]])
    scenes = scenes[torch.randperm(len(scenes))]
    for part in scenes[::3].split(50):
        part.copy_(torch.cat(random_views(part, pool.SIDE)[:2], 1).mul(255).round())
    return scenes
