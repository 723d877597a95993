"""Trained models on ordinary photos that are unlike DUTS: empty, badly lit, padded, or on a plain ground."""

import random
import statistics
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

import torchsal
from experiments.common.datasets import data_folder, dataset
from experiments.common.tables import table
from experiments.training import scenes
from torchsal.data import find_images

MODELS = ["compact", "deep-fast"]
MADE, SIDE, STEP = 30, 320, 4  # made scenes of each kind, their side, and the stride through DUTS-val


def _eight_bit(change: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda scene: torch.cat([(change(scene[:3]) * 255).round() / 255, scene[3:]])


def _widened(scene: Tensor) -> Tensor:
    margin = max(4 * scene.size(1) - scene.size(2), 0) // 2
    return torch.cat([pad(scene[:3], [margin, margin], value=1), pad(scene[3:], [margin, margin])])


CHANGES: dict[str, Callable[[Tensor], Tensor]] = {
    "as it is": lambda scene: scene,
    "at a sixth of the light": _eight_bit(lambda image: image / 6),
    "washed out to a third of the contrast": _eight_bit(lambda image: 0.6 + image / 3),
    "grey": _eight_bit(lambda image: image.mean(0).expand_as(image)),
    "padded with white to 4:1": _widened,
    "letterboxed to twice the height": lambda scene: pad(
        scene, [0, 0, scene.size(1) // 2, scene.size(1) // 2]
    ),
}


def mean_iou(model: nn.Module, examples: Iterable[Tensor]) -> float:
    pairs = ((model(scene[None, :3])[0, 0] >= 0.5, scene[3] > 0.5) for scene in examples)
    return statistics.mean(((found & mask).sum() / (found | mask).sum()).item() for found, mask in pairs)


def share_empty(model: nn.Module, images: Iterable[Tensor]) -> float:
    """A map is empty if under 0.5% of its pixels reach one half."""
    return statistics.mean(float((model(image[None, :3]) >= 0.5).float().mean() < 0.005) for image in images)


def share_steady(model: nn.Module, images: Iterable[Tensor]) -> float:
    """Of the photos whose masks agree to an IoU of 0.95, for two crops that lie one pixel apart."""

    def agree(image: Tensor) -> bool:
        first, second = model(torch.stack([image[:3, :, :-1], image[:3, :, 1:]])) > 0.5
        first, second = first[..., 1:], second[..., :-1]
        return bool((first & second).sum() >= 0.95 * (first | second).sum())

    return statistics.mean(map(float, map(agree, images)))


@torch.inference_mode()
def compare() -> str:
    random.seed(1)
    torch.manual_seed(1)
    models = [torchsal.create_model(name) for name in MODELS]
    photos = [torch.cat(dataset("DUTS-val")[index]) for index in range(0, len(dataset("DUTS-val")), STEP)]
    empty = {
        "Textures-val": [torchsal.read_image(path) for path in find_images(data_folder("Textures-val"))],
        "made walls, gradients and blank scans": [scenes.plain_ground(SIDE) for _ in range(MADE)],
        "DUTS-val, which has objects": photos,
    }
    made = {
        "objects on a plain ground": [
            scenes.pasted(photo, scenes.plain_ground(SIDE), 0.4, 0.9) for photo in photos[:MADE]
        ],
        "logos and text on a plain ground": [scenes.logo(scenes.plain_ground(SIDE)) for _ in range(MADE)],
    }
    rows = [
        [f"IoU, DUTS-val {name}", *(mean_iou(model, map(change, photos)) for model in models)]
        for name, change in CHANGES.items()
    ]
    rows += [[f"IoU, {name}", *(mean_iou(model, each) for model in models)] for name, each in made.items()]
    rows += [
        [f"share left empty, {name}", *(share_empty(model, each) for model in models)]
        for name, each in empty.items()
    ]
    rows.append(
        [
            "share of DUTS-val steady under a shift of one pixel",
            *(share_steady(model, photos) for model in models),
        ]
    )
    return table(["", *(f"`{name}`" for name in MODELS)], rows)
