"""The last stage of ``compact``, ``deep-fast`` and ``deep``, which adds products and drawings.

It starts from the weights in the package. Learning the new kinds costs accuracy on ordinary photos, so on
those the network is held to what it said before.
"""

import copy
import random
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import torchsal
from experiments.training import pool, scenes, studio
from experiments.training.deep import CHUNK, features_of
from experiments.training.loop import kept, run
from experiments.training.objective import agreement_loss, hole_loss
from experiments.training.views import random_views, reflecting
from torchsal._ops.resampling import resize
from torchsal.lightning.losses import SaliencyLoss
from torchsal.models.deep.deep import Deep
from torchsal.models.registry import SHIPPED

WEIGHT_DECAY = 0.02

type LossAt = Callable[[int], Tensor]


def train(name: str) -> None:
    """Train, and write the weights into the package."""
    model = torchsal.create_model(name, **({"size": pool.SIDE} if name == "deep" else {}))
    parts = ["network"] if name == "compact" else ["context", "detail"]
    head = nn.ModuleDict({part: model.get_submodule(part) for part in parts})
    losses = [(build.__name__, build(model), steps, lr) for build, steps, lr in STAGES[name]]
    for label, loss_at, steps, lr in losses:
        run(
            head.to(memory_format=torch.channels_last),
            loss_at,
            steps,
            lr,
            WEIGHT_DECAY,
            Path(f"runs/{name}/last{label}.pt"),
        )
    shipped = torchsal.create_model(name)
    for part in parts:
        shipped.get_submodule(part).half().load_state_dict(head[part].state_dict())
    torchsal.save_weights(shipped, SHIPPED / f"{name}.pt")


def studio_scenes() -> Tensor:
    return kept(
        pool.FOLDER / "studio.pt",
        lambda: pool.as_bytes(studio.any_scene(photos, pool.SIDE) for photos in [pool.photos()] * 4000),
    )


class Batches:
    """Views of photos, then of one or two of the other made scenes, then studio scenes."""

    def __init__(self) -> None:
        self.photos, self.textures, self.studio = pool.photos(), pool.textures(), studio_scenes()
        self.small_first = pool.small_objects_first(self.photos)

    def __call__(self, photos: int, others: int, in_studio: int, side: int) -> tuple[Tensor, Tensor]:
        chosen = [self.photos[self.small_first.multinomial(photos)], self.others(others)]
        images, masks = random_views(torch.cat(chosen), side)[:2]
        # Cropping would make a printed box look like a padded photo.
        made = resize(pool.sample(self.studio, in_studio).flip([-1] * random.randint(0, 1)) / 255, side, side)
        colours = made[:, torch.randperm(3)] if random.random() < 0.3 else made[:, :3]
        return torch.cat([reflecting(images, masks, 0.15), colours]), torch.cat([masks, made[:, 3:]])

    def others(self, count: int) -> Tensor:
        """The kinds of the earlier stages, so that they are not forgotten."""
        kinds = {
            lambda: scenes.texture(random.choice(self.textures), pool.SIDE, 0.6): 12,
            lambda: scenes.plain_ground(pool.SIDE): 2,
            lambda: scenes.blotches(pool.SIDE): 1,
            lambda: scenes.logo(scenes.plain_ground(pool.SIDE)): 3,
            lambda: pool.distant_object(self.photos): 4,
            lambda: pool.slender_object(self.photos, random.random() < 0.4): 2,
        }
        return pool.as_bytes(make() for make in random.choices(list(kinds), list(kinds.values()), k=count))


def _loss(logits: Tensor, masks: Tensor) -> Tensor:
    fine = F.adaptive_avg_pool2d(masks, logits.shape[2:])
    return SaliencyLoss()(logits, fine, logits=True) + 0.3 * hole_loss(logits, masks)


def _compact_loss(model: nn.Module) -> LossAt:
    draw = Batches()

    def loss_at(step: int) -> Tensor:
        images, masks = draw(9, 2, 5, (160, 192)[step % 2])
        return _loss(model.network(images)[0], masks)

    return loss_at


def _compact_agreement(model: nn.Module) -> LossAt:
    """The earlier network sees some photos mirrored, so this one learns the mean of both, which is better."""
    draw, before = Batches(), copy.deepcopy(model.network).requires_grad_(False)

    def loss_at(step: int) -> Tensor:
        images, masks = draw(8, 1, 3, 192)
        images[:2].lerp_(images[2:4], 0.4 * torch.rand(2, 1, 1, 1))
        logits, mirror = model.network(images)[0], [-1] * (step % 2)
        earlier = before(images[:9].flip(mirror))[0].flip(mirror)
        agreement = agreement_loss(logits[:9], earlier)
        return _loss(logits[9:], masks[9:]) + 0.3 * _loss(logits[2:8], masks[2:8]) + 4 * agreement

    return loss_at


def _fast_loss(model: Deep) -> LossAt:
    draw = Batches()

    def loss_at(step: int) -> Tensor:
        images, masks = draw(7, 1, 4, pool.SIDE)
        return _loss(model.locate(images, 0.1)[0], masks)

    return loss_at


def _fast_agreement(model: Deep) -> LossAt:
    draw, before = (
        Batches(),
        copy.deepcopy(nn.ModuleList([model.context, model.detail])).requires_grad_(False),
    )

    def loss_at(step: int) -> Tensor:
        images, masks = draw(7, 1, 3, pool.SIDE)
        images[:3].lerp_(images[3:6], 0.5 * torch.rand(3, 1, 1, 1))
        features, fine = model.backbone(images), model.fine
        logits = model.detail(model.context(features[fine:]), features[:fine], images)
        seen = [maps[:8] for maps in features]
        earlier = before[1](before[0](seen[fine:]), seen[:fine], images[:8])
        return _loss(logits[8:], masks[8:]) + 8 * agreement_loss(logits[:8], earlier)

    return loss_at


def _deep_loss(model: Deep) -> LossAt:
    draw = Batches()

    others = kept(pool.FOLDER / "others.pt", lambda: draw.others(CHUNK))
    chunks = [*draw.photos.split(CHUNK)[:3], *draw.studio.split(CHUNK)[:3], others]
    stored = [
        kept(pool.FOLDER / f"features-{index}.pt", lambda chunk=chunk: features_of(model, chunk))
        for index, chunk in enumerate(chunks)
    ]

    before = copy.deepcopy(nn.ModuleList([model.context, model.detail])).requires_grad_(False)

    def loss_at(step: int) -> Tensor:
        chosen = [(chunk, random.randrange(CHUNK)) for chunk in (0, 0, 1, 1, 2, 2, 6, 3, 4, 5)]
        mirror = [-1] * (step % 2)
        images, masks = (torch.stack([chunks[at][row] for at, row in chosen]).flip(mirror) / 255).split(
            [3, 1], 1
        )
        maps = torch.stack([stored[at][row] for at, row in chosen]).permute(0, 3, 1, 2).flip(mirror).float()
        # So few photos would be learned by heart. The earlier head says what to make of them, and of blends.
        blend = torch.rand(3, 1, 1, 1)
        images[:3], maps[:3] = images[:3].lerp(images[3:6], blend), maps[:3].lerp(maps[3:6], blend)
        parts = F.dropout2d(maps, 0.1).split(model.backbone.channels, 1)
        logits = model.detail(model.context(list(parts)), [], images)
        earlier = before[1](before[0]([part[:7] for part in parts]), [], images[:7])
        return _loss(logits[7:], masks[7:]) + 8 * agreement_loss(logits[:7], earlier)

    return loss_at


STAGES = {  # each a loss, its steps and its learning rate
    "compact": [(_compact_loss, 2800, 0.0004), (_compact_agreement, 1600, 0.0002)],
    "deep-fast": [(_fast_loss, 1300, 0.0004), (_fast_agreement, 650, 0.0003)],
    "deep": [(_deep_loss, 700, 0.0004)],
}
