"""Train ``compact`` from random weights, on DUTS and made scenes, with DINOv2-small as a teacher."""

import random
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

import torchsal
from experiments.common.datasets import data_folder, dataset
from experiments.training import scenes
from experiments.training.loop import kept, run
from experiments.training.teacher import COMPONENTS, SIDE, taught_photos
from experiments.training.views import random_views
from torchsal.data import find_images
from torchsal.models.compact.network import WIDTHS, Network
from torchsal.models.registry import SHIPPED

RUN = Path("runs/compact")
SIDES = [128] * 12_000 + [160] * 4500 + [192] * 4500  # of the images, at each step
PHOTOS, MADE = 25, 7  # in a batch
LR, WEIGHT_DECAY = 0.003, 0.05


def train() -> None:
    """Train, and write the weights into the package."""
    photos, taught = kept(RUN / "taught.pt", lambda: taught_photos(dataset("DUTS-train-all").pairs))
    made = kept(RUN / "made.pt", lambda: made_scenes(photos))
    torch.manual_seed(0)
    student = Student()

    def loss_at(step: int) -> Tensor:
        chosen = torch.randint(len(photos), (PHOTOS,))
        batch = torch.cat([photos[chosen], made[torch.randint(len(made), (MADE,))]])
        images, masks, features, known = random_views(
            batch, F.pad(taught[chosen], [0] * 7 + [MADE]), SIDES[step]
        )
        known[PHOTOS:] = False
        return student.loss(images, masks, features, known)

    run(student, loss_at, len(SIDES), LR, WEIGHT_DECAY, RUN / "last.pt")
    ship(student)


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

    def loss(self, images: Tensor, masks: Tensor, features: Tensor, known: Tensor) -> Tensor:
        with torch.autocast("cpu"):
            logits, cells = self.network(images)
            guess, learned = self.guess(cells), self.taught(cells)
        logits, masks = logits.float(), F.avg_pool2d(masks, 2)
        shared, total = (logits.sigmoid() * masks).sum((1, 2, 3)), (logits.sigmoid() + masks).sum((1, 2, 3))
        return (
            F.binary_cross_entropy_with_logits(logits, masks)
            + (1 - (shared + 1) / (total - shared + 1)).mean()
            + 0.3 * F.binary_cross_entropy_with_logits(guess.float(), F.avg_pool2d(masks, 8))
            + 2 * ((learned.float() - features).square().mean(1, keepdim=True) * known).mean()
        )


class _Normalised(nn.Sequential):
    """A convolution and its batch normalisation."""


def ship(student: Student) -> None:
    """Fold the batch statistics into the kernels, and store the network in half precision."""
    network = student.network.eval()
    for name, part in list(network.named_modules()):
        if isinstance(part, _Normalised):
            network.set_submodule(name, fuse_conv_bn_eval(*part))
    model = torchsal.create_model("compact", weights="untrained")
    model.network.load_state_dict(network.state_dict())
    model.network.half()
    torchsal.save_weights(model, SHIPPED / "compact.pt")


def made_scenes(photos: Tensor) -> Tensor:
    """Empty scenes, products, logos and small objects, as uint8 (N,4,SIDE,SIDE)."""
    textures = [torchsal.read_image(path) for path in find_images(data_folder("Textures-train"))]

    def whole_object() -> Tensor:
        while True:
            scene = random.choice(photos)
            mask = scene[3]
            cut_off = mask[0].any() or mask[:, [0, -1]].any() or (mask[-1].any() and random.random() > 0.3)
            if mask.any() and not cut_off:
                return scene / 255

    def background() -> Tensor:
        while (found := scenes.background(random.choice(photos) / 255)) is None:
            pass
        return found

    def texture() -> Tensor:
        return scenes.texture(random.choice(textures), SIDE)

    kinds = [
        (500, lambda: scenes.plain_ground(SIDE)),
        (2400, texture),
        (500, lambda: scenes.pasted(whole_object(), scenes.plain_ground(SIDE), 0.2, 0.9)),
        (700, lambda: scenes.logo(scenes.plain_ground(SIDE))),
        (1200, lambda: scenes.pasted(whole_object(), background(), 0.15, 0.55)),
        (200, lambda: scenes.pasted(whole_object(), texture(), 0.15, 0.7)),
    ]
    return torch.stack(
        [make().mul(255).round().clamp(0, 255).byte() for count, make in kinds for _ in range(count)]
    )
