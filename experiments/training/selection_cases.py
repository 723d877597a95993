"""Photos with several objects to choose from, and what the frozen models make of them."""

import random
from collections.abc import Iterable, Iterator, Sequence

import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import pad

import torchsal
from experiments.training import drawings, pool
from experiments.training.products import product
from experiments.training.scenes import around_object, plain_ground, texture
from experiments.training.sketch import Sketch, any_colour
from torchsal._ops.resampling import resize
from torchsal.apps.selection.evidence import gather_evidence
from torchsal.data import Pair, SaliencyDataset

MOST_OBJECTS = 4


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


def groups(count: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Like ``scenes``, for a row of like things that overlap: real objects, drawn people or products."""
    photos, textures = pool.photos(), pool.textures()
    for _ in range(count):
        height, width = random.choice([(300, 400), (300, 400), (360, 360)])
        ground = random.choice(
            [
                pool.background(photos),
                pool.background(photos),
                texture(random.choice(textures), 224),
                plain_ground(224),
            ]
        )
        image, objects = (
            resize(ground[None, :3], height, width)[0],
            torch.zeros(0, height, width, dtype=torch.bool),
        )
        things, tall = (
            _of_one_kind(photos, random.randint(2, MOST_OBJECTS)),
            random.uniform(0.45, 0.92) * height,
        )
        widths = torch.tensor([thing.size(2) / thing.size(1) for thing in things])
        lefts = (widths * random.uniform(0.5, 0.95)).cumsum(0).roll(1).index_fill(0, torch.tensor(0), 0)
        tall = min(tall, 0.95 * width / float((lefts + widths).max()))
        start = random.uniform(0, width - tall * float((lefts + widths).max()))
        foot = random.uniform(tall, height)
        for index in torch.randperm(len(things)).tolist():
            size = tall * random.uniform(0.88, 1)
            layer = resize(things[index][None], max(int(size), 1), max(int(size * widths[index]), 1))[0]
            left, top = int(start + tall * lefts[index]), int(foot - size - random.random() * (tall - size))
            layer = pad(layer, [left, width - left - layer.size(2), top, height - top - layer.size(1)])
            image, cover = image.lerp(layer[:3], layer[3:]).clamp(0, 1), layer[3:] > 0.5
            objects = torch.cat([objects & ~cover, cover])
        if len(objects := objects[objects.float().mean((1, 2)) > 0.003]):
            yield image, objects


@torch.no_grad()
def training_cases(made: Iterable[tuple[Tensor, Tensor]]) -> list[dict[str, Tensor]]:
    """Each scene with its objects, its evidence from ``deep``, and a weaker prior as of other models."""
    deep, weaker = torchsal.create_model("deep"), torchsal.create_model("compact")
    cases = []
    for image, objects in made:
        evidence = gather_evidence(deep, image[None])
        case = {"image": image[None], "prior": evidence.prior, "features": evidence.features}
        case["weak_prior"] = gather_evidence(weaker, image[None]).prior
        cases.append({name: maps.half() for name, maps in case.items()} | {"objects": objects})
    return cases


def _of_one_kind(photos: Tensor, count: int) -> list[Tensor]:
    def real() -> Tensor:
        while True:  # the pool's photos are square, so most objects are a third too narrow
            thing = around_object(pool.whole_object(photos), 0)
            if thing.size(1) > 0.9 * thing.size(2) and len(separate(thing[3:] > 0.5)) == 1:
                return thing

    kind, first = random.random(), real()
    if kind < 0.25:
        tints = 1 + 0.15 * torch.randn(count, 3, 1, 1)
        return [torch.cat([first[:3] * tint, first[3:]]).flip([-1] * random.randint(0, 1)) for tint in tints]
    if kind < 0.55:
        return [real() for _ in range(count)]
    sketches = [Sketch(500, any_colour()) for _ in range(count)]
    if kind < 0.85:
        return [drawings.person(sketch) for sketch in sketches]
    if kind < 0.92:
        return [drawings.figure(sketch, outlined=False) for sketch in sketches]
    return [product(sketch, random.choice(photos)) for sketch in sketches]


def _paste(image: Tensor, other: Tensor, shape: Tensor, draw: random.Random) -> tuple[Tensor, Tensor]:
    rows, columns = ndimage.find_objects(shape.int().numpy())[0]
    layer = torch.cat([other, shape[None].float()])[:, rows, columns]
    zoom = draw.uniform(0.18, 0.7) * min(image.size(1) / layer.size(1), image.size(2) / layer.size(2))
    height, width = (max(2, round(side * zoom)) for side in layer.shape[1:])
    top, left = draw.randint(0, image.size(1) - height), draw.randint(0, image.size(2) - width)
    canvas = torch.zeros(4, *image.shape[1:])
    canvas[:, top : top + height, left : left + width] = resize(layer[None], height, width)[0]
    return image.lerp(canvas[:3], canvas[3:]).clamp(0, 1), canvas[3:] > 0.5
