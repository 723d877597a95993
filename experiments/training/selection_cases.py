"""Photos with several objects to choose from, and what the frozen models make of them."""

import random
from collections.abc import Iterator, Sequence

import torch
from scipy import ndimage
from torch import Tensor

import torchsal
from experiments.common.datasets import dataset
from torchsal._ops.resampling import resize
from torchsal.apps.selection.evidence import SIDE, gather_evidence
from torchsal.data import Pair, SaliencyDataset

MOST_OBJECTS = 4


def unseen_pairs() -> list[Pair]:
    """Training photos that the shipped heads never saw, so that their maps err as they do in use."""
    seen = {pair.mask.stem for pair in dataset("DUTS-train").pairs}
    return [pair for pair in dataset("DUTS-train-all").pairs if pair.mask.stem not in seen]


def scenes(pairs: Sequence[Pair], count: int, seed: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
    """Photos (3,H,W) with their objects' masks (K,H,W). Two in five have other photos' objects pasted in."""
    draw, photos = random.Random(seed), SaliencyDataset(pairs)
    for index in draw.sample(range(len(photos)), count):
        image, mask = photos[index]
        objects = separate(mask)
        for _ in range(draw.choice([0, 0, 0, 1, 2])):
            other, other_mask = photos[draw.randrange(len(photos))]
            for shape in separate(other_mask)[:1]:
                image, cover = _paste(image, other, shape, draw)
                objects = torch.cat([objects & ~cover, cover])
        objects = objects[objects.float().mean((1, 2)) > 0.003][-MOST_OBJECTS:]
        if len(objects):
            yield image, objects


def separate(mask: Tensor) -> Tensor:
    """The objects (K,H,W) of a mask (1,H,W), largest first. Parts that nearly touch are one object."""
    labels, count = ndimage.label(ndimage.maximum_filter(mask[0].numpy(), 7))
    objects = (torch.from_numpy(labels) == torch.arange(1, count + 1).view(-1, 1, 1)) & mask
    return objects[objects.sum((1, 2)).argsort(descending=True)[:MOST_OBJECTS]]


@torch.no_grad()
def training_cases(pairs: Sequence[Pair], count: int) -> list[dict[str, Tensor]]:
    """Each scene's evidence from ``deep``, a weaker prior to stand for other models, and its objects."""
    deep, weaker = torchsal.create_model("deep"), torchsal.create_model("deep-fast", refine=False)
    cases = []
    for image, objects in scenes(pairs, count):
        with torch.autocast("cpu"):
            case = gather_evidence(deep, image[None])._asdict()
            case["weak_prior"] = gather_evidence(weaker, image[None]).prior
        case["objects"] = resize(objects[None].float(), SIDE, SIDE)
        cases.append({name: maps[0].half() for name, maps in case.items()})
    return cases


def _paste(image: Tensor, other: Tensor, shape: Tensor, draw: random.Random) -> tuple[Tensor, Tensor]:
    rows, columns = ndimage.find_objects(shape.int().numpy())[0]
    layer = torch.cat([other, shape[None].float()])[:, rows, columns]
    zoom = draw.uniform(0.18, 0.7) * min(image.size(1) / layer.size(1), image.size(2) / layer.size(2))
    height, width = (max(2, round(side * zoom)) for side in layer.shape[1:])
    top, left = draw.randint(0, image.size(1) - height), draw.randint(0, image.size(2) - width)
    canvas = torch.zeros(4, *image.shape[1:])
    canvas[:, top : top + height, left : left + width] = resize(layer[None], height, width)[0]
    return image.lerp(canvas[:3], canvas[3:]).clamp(0, 1), canvas[3:] > 0.5
