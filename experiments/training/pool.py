"""What the shipped models learn from: DUTS and made scenes, as uint8 (N,4,SIDE,SIDE) with the mask last."""

import random
from collections.abc import Iterable
from functools import cache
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


def as_bytes(composed: Iterable[Tensor]) -> Tensor:
    """Scenes in [0,1], stacked as the pool holds them."""
    return torch.stack([scene.mul(255).round().clamp(0, 255).byte() for scene in composed])


def small_objects_first(scenes: Tensor) -> Tensor:
    """Weights (N,) for drawing scenes. Most objects of DUTS-TR are large, and the small ones are harder."""
    areas = scenes[:, 3, ::8, ::8].float().mean((1, 2)) / 255
    return (areas.masked_fill(areas == 0, 0.15) + 0.05).rsqrt()


@cache
def textures() -> list[Tensor]:
    return [torchsal.read_image(path) for path in find_images(data_folder("Textures-train"))]


def whole_object(photos: Tensor) -> Tensor:
    """Some photo whose object is not cut off, or only at the bottom."""
    while True:
        scene = random.choice(photos)
        mask = scene[3]
        cut_off = mask[0].any() or mask[:, [0, -1]].any() or (mask[-1].any() and random.random() > 0.3)
        if mask.any() and not cut_off:
            return scene / 255


def background(photos: Tensor) -> Tensor:
    """A part of some photo that holds none of its object."""
    while (found := scenes.background(random.choice(photos) / 255)) is None:
        pass
    return found


def distant_object(photos: Tensor) -> Tensor:
    """Some photo's object, small or thin, in a part of the same photo's background."""
    while (ground := scenes.background(scene := whole_object(photos))) is None:
        pass
    return scenes.distant(scene, ground)


def slender_object(photos: Tensor, plain: bool) -> Tensor:
    """Some photo's object as a post, on a plain ground or on another photo's background."""
    return scenes.slender(whole_object(photos), scenes.plain_ground(SIDE) if plain else background(photos))


def overlapping_objects(photos: Tensor) -> Tensor:
    """Some photo with another's object in front of its own. Both count."""
    return scenes.pasted(whole_object(photos), whole_object(photos), 0.3, 0.65)


def _made_from(photos: Tensor) -> Tensor:
    patterns = textures()

    def texture() -> Tensor:
        return scenes.texture(random.choice(patterns), SIDE)

    kinds = [
        (500, lambda: scenes.plain_ground(SIDE)),
        (2400, texture),
        (500, lambda: scenes.pasted(whole_object(photos), scenes.plain_ground(SIDE), 0.2, 0.9)),
        (700, lambda: scenes.logo(scenes.plain_ground(SIDE))),
        (1200, lambda: scenes.pasted(whole_object(photos), background(photos), 0.15, 0.55)),
        (200, lambda: scenes.pasted(whole_object(photos), texture(), 0.15, 0.7)),
    ]
    return as_bytes(make() for count, make in kinds for _ in range(count))
