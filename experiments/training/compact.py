"""Train ``compact`` from random weights, on DUTS and made scenes, with DINOv2-small as a teacher.

The first stage is on small images. The second is on larger ones, and has more small objects, more empty
scenes, lettering in the background, and objects whose colour does not give them away.
"""

import copy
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
from experiments.training.views import Views, disguised, random_views
from torchsal.models.compact.network import WIDTHS, Network
from torchsal.models.registry import SHIPPED

RUN = Path("runs/compact")
FIRST_SIDES = [128] * 12_000 + [160] * 4500 + [192] * 4500  # of the images, at each step
SECOND_SIDES = [160] * 4800 + [192] * 3500 + [208] * 2450
FINISH = 8300  # the step of the second stage from which it is nearer to how the network is used
FIRST_LR, SECOND_LR, WEIGHT_DECAY = 0.003, 0.0013, 0.05


def train() -> None:
    """Train, and write the weights into the package."""
    lessons = Lessons()
    torch.manual_seed(0)
    student = Student()

    def first_loss(step: int) -> Tensor:
        views = lessons.plain(FIRST_SIDES[step])
        with torch.autocast("cpu"):
            outputs = student(views.images)
        return _loss(views, 2, *outputs)

    def second_loss(step: int) -> Tensor:
        student.train(step < FINISH)
        disguise, teacher = (1, 2) if step < FINISH else (0.3, 0.6)
        halves = [lessons.hard(SECOND_SIDES[step], disguise) for _ in range(2)]
        return sum(_loss(views, teacher, *student(views.images)) for views in halves) / 2

    run(student, first_loss, len(FIRST_SIDES), FIRST_LR, WEIGHT_DECAY, RUN / "first.pt")
    run(student, second_loss, len(SECOND_SIDES), SECOND_LR, WEIGHT_DECAY, RUN / "second.pt")
    model = torchsal.create_model("compact", weights="untrained")
    model.network.half().load_state_dict(student.folded().state_dict())
    torchsal.save_weights(model, SHIPPED / "compact.pt")


class Lessons:
    """Batches of views, with the teacher's features of the photos among them."""

    def __init__(self) -> None:
        self.photos, self.made, self.textures = pool.photos(), pool.made(), pool.textures()
        self.weights = pool.small_objects_first(self.photos)
        self.features = kept(RUN / "teacher.pt", lambda: principal_features(self.photos[:, :3]))

    def plain(self, side: int) -> Views:
        return self._views(torch.randint(len(self.photos), (25,)), pool.sample(self.made, 7), side)

    def hard(self, side: int, disguise: float) -> Views:
        """``disguise`` is the chance that the batch goes through ``disguised``."""
        fresh = [self._empty_scene()] + [self._lettered_scene() for _ in range(random.random() < 0.3)]
        others = torch.cat([pool.sample(self.made, 3 - len(fresh)), torch.stack(fresh).mul(255).byte()])
        views = self._views(self.weights.multinomial(13), others, side)
        if random.random() >= disguise:
            return views
        return views._replace(images=disguised(views.images, views.masks))

    def _views(self, chosen: Tensor, others: Tensor, side: int) -> Views:
        features = F.pad(self.features[chosen], [0] * 7 + [len(others)])
        views = random_views(torch.cat([self.photos[chosen], others]), side, features)
        views.known[len(chosen) :] = False
        return views

    def _lettered_scene(self) -> Tensor:
        scene = pool.whole_object(self.photos)
        if random.random() < 0.5:
            scene = scenes.pasted(scene, scenes.plain_ground(pool.SIDE), 0.4, 0.9)
        return scenes.lettered(scene)

    def _empty_scene(self) -> Tensor:
        kind = random.random()
        if kind < 0.6:
            return scenes.texture(random.choice(self.textures), pool.SIDE, random.choice([0.3, 0.8]))
        return scenes.blotches(pool.SIDE) if kind < 0.75 else pool.background(self.photos)


class Student(nn.Module):
    """The network with batch normalisation, and two heads that only training uses."""

    def __init__(self) -> None:
        super().__init__()
        self.network = Network()
        for layers in [part for part in self.network.modules() if isinstance(part, nn.Sequential)]:
            for index, layer in enumerate(layers):
                if isinstance(layer, nn.Conv2d):
                    layers[index] = _Normalised(layer, nn.BatchNorm2d(layer.out_channels, momentum=0.03))
        self.taught, self.guess = nn.Conv2d(WIDTHS[-1], COMPONENTS, 1), nn.Conv2d(WIDTHS[-1], 1, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, cells = self.network(images)
        return logits, self.guess(cells), self.taught(cells)

    def folded(self) -> Network:
        """The network as it ships, with the batch statistics inside its kernels."""
        network = copy.deepcopy(self.network).eval()
        for name, part in list(network.named_modules()):
            if isinstance(part, _Normalised):
                network.set_submodule(name, fuse_conv_bn_eval(*part))
        return network


def _loss(views: Views, teacher: float, logits: Tensor, guess: Tensor, learned: Tensor) -> Tensor:
    missed = (learned.float() - views.features).square().mean(1, keepdim=True) * views.known
    return mask_loss(logits, guess, views.masks) + teacher * missed.mean()


class _Normalised(nn.Sequential):
    """A convolution and its batch normalisation."""
