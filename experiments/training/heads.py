"""Train the heads of ``deep`` and ``deep-fast`` on their frozen backbones, from DUTS and made scenes.

They learn from smaller images than they are used on, which is cheaper and teaches them small objects.
"""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import torchsal
from experiments.training import pool
from experiments.training.loop import kept, run
from experiments.training.objective import mask_loss
from experiments.training.views import random_views
from torchsal.models.deep.deep import Deep
from torchsal.models.registry import SHIPPED
from torchsal.nn import Positive

BATCH, LR, WEIGHT_DECAY = 16, 0.003, 0.05
STEPS = {"deep": 2000, "deep-fast": 3400}
DROPOUT = {"deep": 0.15, "deep-fast": 0.2}  # for those who fine-tune them, often on few photos
WITHOUT_BLOCK = 0.75  # the share of the steps before the context block joins, as it doubles their cost
GAIN = 1.4  # the refiner doubts a good head more than it need
CHUNK, CHUNKS = 500, 14  # of the scenes whose DINOv2 features are stored, at 0.6 MB each
Batch = tuple[Tensor, Tensor, list[Tensor]]  # images, masks and features


def train(name: str) -> None:
    """Train, and write the weights into the package."""
    torch.manual_seed(0)
    model = torchsal.create_model(name, weights="untrained", size=pool.SIDE, block=True)
    head = nn.ModuleDict({"context": model.context, "detail": model.detail})
    head.to(memory_format=torch.channels_last)
    draw = (stored_batches if name == "deep" else fresh_batches)(model)

    def loss_at(step: int) -> Tensor:
        images, masks, features = draw()
        cells = model.context.attend(features[model.fine :])
        guess = model.context.guess(cells)
        if step >= WITHOUT_BLOCK * STEPS[name]:
            cells = model.context.block(cells, guess)
        return mask_loss(model.detail(cells, features[: model.fine], images), guess, masks)

    run(head, loss_at, STEPS[name], LR, WEIGHT_DECAY, Path("runs") / name / "last.pt")
    shipped = torchsal.create_model(name, weights="untrained", refine=True, dropout=DROPOUT[name])
    for key, part in head.items():  # deep-fast leaves the block out, which gained it nothing on DUTS-val
        shipped.get_submodule(key).half().load_state_dict(part.state_dict(), strict=False)
    shipped.refiner.gain = Positive(GAIN)
    torchsal.save_weights(shipped, SHIPPED / f"{name}.pt")


def fresh_batches(model: Deep) -> Callable[[], Batch]:
    """New views at each step, for a cheap backbone."""
    photos, made = pool.photos(), pool.made()
    weights = pool.small_objects_first(photos)

    @torch.no_grad()
    def draw() -> Batch:
        scenes = torch.cat([photos[weights.multinomial(BATCH - 3)], pool.sample(made, 3)])
        images, masks = random_views(scenes, pool.SIDE)[:2]
        return (
            images,
            masks,
            [torch.cat(maps) for maps in zip(*map(model.backbone, images.split(2)), strict=True)],
        )

    return draw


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
def stored_features(model: Deep) -> tuple[Tensor, list[Tensor]]:
    """The scenes, and their features in chunks (CHUNK,16,16,C)."""

    def features(scenes: Tensor) -> Tensor:
        maps = (torch.cat(model.backbone(part[:, :3] / 255), 1) for part in scenes.split(2))
        return torch.cat([each.half().permute(0, 2, 3, 1) for each in maps]).contiguous()

    scenes = kept(Path("runs/deep/views.pt"), _mixed_views)[: CHUNK * CHUNKS]
    return scenes, [
        kept(Path(f"runs/deep/features-{index}.pt"), lambda part=part: features(part))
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
