"""Train ``compact`` from random weights, on DUTS and made scenes.

The long first stage has DINOv2-small as a teacher. The short second one is at the full working size, with
more small objects, grey photos and empty scenes. The mean of their weights does better than either.
"""

import random
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

import torchsal
from experiments.training import pool, scenes
from experiments.training.loop import kept, run
from experiments.training.objective import mask_loss
from experiments.training.teacher import COMPONENTS, principal_features
from experiments.training.views import Views, random_views
from torchsal.lightning.losses import SaliencyLoss
from torchsal.models.compact.network import WIDTHS, Network
from torchsal.models.registry import SHIPPED

RUN = Path("runs/compact")
SIDES = [128] * 12_000 + [160] * 4500 + [192] * 4500  # of the images, at each step of the first stage
PHOTOS, MADE = 25, 7  # in each of its batches
LR, WEIGHT_DECAY = 0.003, 0.05
FINISHING_STEPS, FINISHING_LR = 900, 0.0005


def train() -> None:
    """Train, and write the weights into the package."""
    model = torchsal.create_model("compact", weights="untrained")
    first = kept(RUN / "taught.pt", learn_from_teacher)
    model.network.load_state_dict(first)
    finish(model.network.to(memory_format=torch.channels_last))
    model.network.load_state_dict(
        {key: (first[key] + value) / 2 for key, value in model.network.state_dict().items()}
    )
    model.network.half()
    torchsal.save_weights(model, SHIPPED / "compact.pt")


def learn_from_teacher() -> dict[str, Tensor]:
    """The first stage. Its batch statistics end up folded into the kernels."""
    photos, made = pool.photos(), pool.made()
    taught = kept(RUN / "teacher.pt", lambda: principal_features(photos[:, :3]))
    torch.manual_seed(0)
    student = Student()

    def loss_at(step: int) -> Tensor:
        chosen = torch.randint(len(photos), (PHOTOS,))
        batch = torch.cat([photos[chosen], pool.sample(made, MADE)])
        views = random_views(batch, SIDES[step], F.pad(taught[chosen], [0] * 7 + [MADE]))
        views.known[PHOTOS:] = False
        return student.loss(views)

    run(student, loss_at, len(SIDES), LR, WEIGHT_DECAY, RUN / "first.pt")
    network = student.network.eval()
    for name, part in list(network.named_modules()):
        if isinstance(part, _Normalised):
            network.set_submodule(name, fuse_conv_bn_eval(*part))
    return network.state_dict()


def finish(network: Network) -> None:
    """The second stage."""
    photos, made, textures = pool.photos(), pool.made(), pool.textures()
    weights = pool.small_objects_first(photos)

    def loss_at(step: int) -> Tensor:
        empty = [scenes.texture(random.choice(textures), pool.SIDE, 0.8), scenes.blotches(pool.SIDE)]
        fresh = torch.stack(empty[: 1 + step % 2]).mul(255).byte()
        batch = torch.cat([photos[weights.multinomial(12)], fresh, pool.sample(made, 4 - len(fresh))])
        images, masks = random_views(batch, pool.SIDE)[:2]
        images[:2] = images[:2].mean(1, keepdim=True)
        return SaliencyLoss()(network(images)[0], F.avg_pool2d(masks, 2), logits=True)

    run(network, loss_at, FINISHING_STEPS, FINISHING_LR, WEIGHT_DECAY, RUN / "second.pt")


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

    def loss(self, views: Views) -> Tensor:
        with torch.autocast("cpu"):
            logits, cells = self.network(views.images)
            guess, learned = self.guess(cells), self.taught(cells)
        missed = (learned.float() - views.features).square().mean(1, keepdim=True) * views.known
        return mask_loss(logits, guess, views.masks) + 2 * missed.mean()


class _Normalised(nn.Sequential):
    """A convolution and its batch normalisation."""
