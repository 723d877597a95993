"""What the shipped models learn from: DUTS and made scenes, as uint8 (N,4,SIDE,SIDE) with the mask last."""

import random
from pathlib import Path

import torch
from torch import Tensor

import torchsal
from experiments.common.datasets import data_folder, dataset
from experiments.training import scenes
from experiments.training.loop import kept
from torchsal.data import find_images
from torchsal.data.datasets import TrainingDataset

FOLDER = Path("runs/pool")
SIDE = 224


def photos() -> Tensor:
    """All of DUTS-train-all."""
    return kept(
        FOLDER / "photos.pt",
        lambda: TrainingDataset(dataset("DUTS-train-all").pairs, (SIDE, SIDE), cache=True).cached,
    )


def made() -> Tensor:
    """Empty scenes, products, logos and small objects."""
    return kept(FOLDER / "made.pt", lambda: _made_from(photos()))


def sample(scenes: Tensor, count: int) -> Tensor:
    return scenes[torch.randint(len(scenes), (count,))]


def small_objects_first(scenes: Tensor) -> Tensor:
    """Weights (N,) for drawing scenes. Most objects of DUTS-TR are large, and the small ones are harder."""
    areas = scenes[:, 3, ::8, ::8].float().mean((1, 2)) / 255
    return (areas.masked_fill(areas == 0, 0.15) + 0.05).rsqrt()


def textures() -> list[Tensor]:
    return [torchsal.read_image(path) for path in find_images(data_folder("Textures-train"))]


def _made_from(photos: Tensor) -> Tensor:
    patterns = textures()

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
        return scenes.texture(random.choice(patterns), SIDE)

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
