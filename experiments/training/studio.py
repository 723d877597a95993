"""Products and drawings on plain grounds, and the pictures that are easily taken for them.

Each is a scene (4,H,W) in [0,1], with its opacity last.
"""

import io
import random
from random import uniform

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from experiments.training import drawings, pool, scenes
from experiments.training.products import product
from experiments.training.sketch import Sketch, any_colour
from torchsal._ops.resampling import enlarge, resample_window, resize
from torchsal.models.parts.framing import content_window

KINDS = {  # and how often each is drawn
    "product": 28,
    "tight": 10,
    "outlined": 12,
    "traced": 8,
    "jewellery": 8,
    "furry": 2,
    "object": 12,
    "small": 20,
    "padded": 14,
}


def any_scene(photos: Tensor, side: int) -> Tensor:
    """A scene of any kind, as a detector's working copy shows it."""
    made = scene(random.choices(list(KINDS), list(KINDS.values()))[0], photos, 2 * side)[None]
    return resample_window(made, *content_window(made[:, :3]), side, side)[0]


def scene(kind: str, photos: Tensor, side: int) -> Tensor:
    """A scene whose long side is ``side``. Real objects and prints come from the uint8 ``photos``."""
    colour = random.choice([(255,) * 3] * 4 + [(random.randint(215, 255),) * 3, any_colour(), any_colour()])
    if kind == "padded":
        return _saved(_padded(random.choice(photos) / 255, side))
    thing = _thing(kind, Sketch(round(1.3 * side), colour), photos)
    if kind == "tight":
        size, margin = _fitted(thing, side, side), random.choice([1, 1, uniform(0.93, 1)])
    else:
        size = [side, round(side * random.choice([1, uniform(0.6, 1)]))][:: random.choice([1, -1])]
        margin = uniform(0.15, 0.6) if kind == "small" else uniform(0.45, 0.97)
    ground = (torch.tensor(colour) / 255).view(3, 1, 1).expand(3, *size)
    if kind == "small" or (kind == "product" and random.random() < 0.12):
        behind = (
            pool.background(photos)
            if random.random() < 0.5
            else scenes.texture(random.choice(pool.textures()), side)
        )
        ground = enlarge(behind[None, :3], *size)[0]
    elif kind in ("product", "object", "furry") and random.random() < 0.35:
        wall = enlarge(scenes.plain_ground(64)[None, :3], *size)[0]
        ground = ground + (wall - wall.mean((1, 2), keepdim=True)) * uniform(0.1, 0.7)
    layer = _placed(thing, size, margin)
    if kind in ("product", "object") and random.random() < 0.45:
        ground = _under(layer, ground)
    return _saved(torch.cat([ground * (1 - layer[3:]) + layer[:3], layer[3:]]).clamp(0, 1))


def _thing(kind: str, sketch: Sketch, photos: Tensor) -> Tensor:
    match kind:
        case "small" if random.random() < 0.6:
            return drawings.person(sketch)
        case "outlined" | "small":
            return drawings.figure(sketch, outlined=kind == "outlined" and random.random() < 0.85)
        case "traced":
            return drawings.traced(scenes.around_object(pool.whole_object(photos), 0.05), sketch.ground)
        case "jewellery":
            return drawings.jewellery(sketch)
        case "furry":
            return drawings.furry(sketch)
        case "product" | "tight" if kind == "product" or random.random() < 0.8:
            return product(sketch, random.choice(photos), squat=kind == "tight" and random.random() < 0.6)
    thing = scenes.around_object(pool.whole_object(photos), 0)
    thing[:3].lerp_(
        torch.tensor(sketch.pale()).view(3, 1, 1) / 255, random.choice([0, 0, uniform(0.4, 0.85)])
    )
    return thing


def _fitted(thing: Tensor, height: float, width: float) -> list[int]:
    scale = min(height / thing.size(1), width / thing.size(2))
    return [max(round(length * scale), 2) for length in thing.shape[1:]]


def _placed(thing: Tensor, size: list[int], share: float) -> Tensor:
    """A layer of that size, with colours weighted by their opacity, of which ``thing`` spans ``share``."""
    thing = torch.cat([thing[:3] * thing[3:], thing[3:]]).flip([-1] * random.randint(0, 1))[None]
    if share < 0.9 and random.random() < 0.2:
        angle, reach = torch.tensor(uniform(-0.6, 0.6)), max(thing.shape[2:]) * 1.3
        across, down = reach / thing.size(3), reach / thing.size(2)
        turn = [[angle.cos() * across, -angle.sin() * across, 0], [angle.sin() * down, angle.cos() * down, 0]]
        grid = F.affine_grid(torch.tensor([turn]), [1, 4, int(reach), int(reach)], align_corners=False)
        thing = scenes.around_object(F.grid_sample(thing, grid, align_corners=False)[0], 0)[None]
    thing = resize(thing, *_fitted(thing[0], size[0] * share, size[1] * share))[0]
    return _with_margins(thing, size, 0)


def _with_margins(maps: Tensor, size: list[int], value: float) -> Tensor:
    down, across = (max(size[dim] - maps.size(dim + 1), 0) for dim in (0, 1))
    top, left = (round(spare * random.choice([0.5, random.betavariate(2, 2)])) for spare in (down, across))
    return F.pad(maps, [left, size[1] - maps.size(2) - left, top, size[0] - maps.size(1) - top], value=value)


def _under(layer: Tensor, ground: Tensor) -> Tensor:
    """The ground with the layer's shadow on it, or its reflection."""
    height, foot = layer.size(1), int(layer[3].amax(1).nonzero().max())
    if random.random() < 0.2:
        rows = torch.arange(height)
        fading = ((1 - (rows - foot) / (height * uniform(0.05, 0.25))).clamp(0, 1) * (rows > foot)).view(
            -1, 1
        )
        mirrored = layer[:, (2 * foot - rows).clamp(0, height - 1)] * fading * uniform(0.1, 0.45)
        return ground * (1 - mirrored[3:]) + mirrored[:3]
    squash, lean = random.choice([(1, 0), (uniform(3, 12), uniform(-3, 3))])
    base = 2 * foot / height - 1
    cast = [[uniform(0.85, 1), lean, uniform(-0.05, 0.05) - lean * base], [0, squash, base * (1 - squash)]]
    cast[1][2] -= uniform(0, 0.04) * squash
    grid = F.affine_grid(torch.tensor([cast]), [1, 1, 96, 96], align_corners=False)
    shadow, blur = F.grid_sample(layer[None, 3:], grid, align_corners=False), random.choice([1, 3, 3, 5, 7])
    shadow = F.avg_pool2d(F.avg_pool2d(shadow, blur, 1, blur // 2), blur, 1, blur // 2)
    return ground * (1 - uniform(0.1, 0.7) * enlarge(shadow, *layer.shape[1:])[0])


def _padded(photo: Tensor, side: int) -> Tensor:
    """A photo with bars on two sides or on all. It is not a product, so only its own object counts."""
    size = [round(side * uniform(0.6, 1)) for _ in range(2)]
    shares = [uniform(0.45, 0.95), random.choice([1, uniform(0.5, 0.95)])][:: random.choice([1, -1])]
    photo = resize(photo[None], round(size[0] * shares[0]), round(size[1] * shares[1]))[0]
    layer = _with_margins(torch.cat([photo, torch.ones_like(photo[:1])]), size, 0)
    bars = torch.tensor(random.choice([(0, 0, 0), (255,) * 3, (255,) * 3, (128,) * 3, any_colour()])) / 255
    return torch.cat([layer[:3] + bars.view(3, 1, 1) * (1 - layer[4:]), layer[3:4]])


def _saved(scene: Tensor) -> Tensor:
    """Half the scenes go through a JPEG file, and some of those through a camera's noise."""
    if random.random() < 0.5:
        return scene
    noisy = scene[:3] + torch.randn_like(scene[:1]) * random.choice([0, 0, uniform(0, 0.012)])
    file = io.BytesIO()
    levels = noisy.clamp(0, 1).mul(255).round().byte().permute(1, 2, 0).numpy()
    Image.fromarray(levels).save(file, "JPEG", quality=random.randint(65, 95))
    return torch.cat([torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1) / 255, scene[3:]])
