"""A tiny model and a tiny data set. Run as a program, it is the command line with the model registered."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from pytorch_lightning import Callback

from torchsal.cli import main
from torchsal.models import register
from torchsal.nn.constrained import Fraction, Positive


class Toy(torch.nn.Module):
    def __init__(self, invert: bool = False):
        super().__init__()
        self.invert = invert
        self.mix = torch.nn.Conv2d(3, 1, 1)
        self.norm = torch.nn.BatchNorm2d(1)
        self.omega_e = Positive([1.0, 2.0])
        self.theta = Fraction(0.5)
        self.unused = Positive(1.0)
        with torch.no_grad():
            self.mix.weight.copy_(torch.tensor([0.2, 0.3, 0.1]).view(1, 3, 1, 1))
            self.mix.bias.zero_()

    def forward(self, images):
        score = self.norm(self.mix(images)) * self.omega_e().sum() - self.theta()
        return (-score if self.invert else score).sigmoid()


class KillAtStep(Callback):
    def __init__(self, step: int, name: str = "SIGKILL"):
        self.step, self.name = step, name

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.step:
            os.kill(os.getpid(), getattr(signal, self.name))


class FolderMaker:
    """Shows that it was built."""

    def __init__(self, folder: str):
        Path(folder).mkdir()

    def __call__(self, *arguments, **options):
        pass


def make_data(folder, count=7, images="images", masks="masks"):
    """Noisy photos of several sizes, each with a reddish box."""
    random = np.random.default_rng(0)
    for name in (images, masks):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for index in range(count):
        mask = np.zeros((24 + 4 * (index % 3), 32 - 6 * (index % 2)), bool)
        top, left = random.integers(2, 12, 2)
        mask[top : top + 10, left : left + 12] = True
        photo = random.integers(0, 150, (*mask.shape, 3)) + mask[..., None] * (100, 0, 0)
        Image.fromarray(photo.astype(np.uint8)).save(folder / images / f"{index}.jpg", quality=95)
        Image.fromarray(mask).save(folder / masks / f"{index}.png")
    return folder


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
    register("toy")(Toy)
    sys.exit(max(main(command) for command in json.loads(sys.argv[1])))
