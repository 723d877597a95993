"""What the refiner learns from: parts of photos, their masks, and logits with many kinds of error."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from experiments.training import mattes
from experiments.training.mattes import SIDE
from torchsal._ops.resampling import resize
from torchsal.nn.refiner.colours import area_resize

IGNORED = 255
# The odds of each source of logits, for each kind of scene with one object.
SOURCES = {
    "photo": {"blurred": 14, "sharp": 22, "vit": 5, "cnn": 3, "misplaced": 1, "right": 6},
    "composite": {"blurred": 13, "sharp": 2, "misplaced": 5, "shifted": 16, "right": 25},
    "thin": {"right": 24},
}
CELLS = {"blurred": [144, 144, 144, 72], "sharp": [96, 128, 128, 176, 256], "vit": [16], "cnn": [40]}


class Example(NamedTuple):
    photo: Tensor  # uint8 (3,H,W)
    labels: Tensor  # uint8 (1,H,W): each pixel's class, with 0 for the background of an object
    logits: dict[str, Tensor]  # (C,h,w), by network


class Batch(NamedTuple):
    images: Tensor  # uint8 (B,G,SIDE,SIDE)
    truth: Tensor  # uint8 (B,1,SIDE,SIDE): labels, or 255 times a matte
    logits: Tensor
    side: float  # of the whole photos that these are parts of
    trusted: bool  # whether the logits are right, as far as their cells allow


def draw_objects(examples: Sequence[Example], count: int) -> Batch:
    """Scenes with one object and its matte."""
    kind = _choose({kind: sum(odds.values()) for kind, odds in SOURCES.items()})
    source = _choose(SOURCES[kind])
    cells = random.choice(CELLS.get(source, [144]))
    least = 0.2 if source == "right" else 0.35  # in a smaller part, a real mask would be too rough
    span = round(cells * (min(_log_uniform(least, 1.2), 1) if kind == "photo" else _log_uniform(0.11, 0.5)))
    side = _log_uniform(SIDE, 2400) if kind == "thin" else SIDE * cells / span
    scenes, real = [], []
    for photo, labels, logits in _drawn(examples, source if source in CELLS else "sharp", count):
        logits = resize(_of_object(logits)[None], cells, cells)[0]
        part, mask, logits = _around_outline(photo, labels, logits, span)
        mask = (mask > 0).float()
        scenes.append(
            _at_side(torch.cat([part / 255, mask]))
            if kind == "photo"
            else _composed(part / 255, mask, kind, examples)
        )
        real.append(logits)
    images, alpha = _disturbed(torch.stack(scenes), kind, examples).split([3, 1], 1)
    if source == "misplaced":
        logits = _misplaced_logits(alpha, round(SIDE / side * _log_uniform(50, 200)))
    elif source == "shifted":
        size = round(SIDE / _log_uniform(3, 10))
        logits = torch.stack([_shifted_logits(each, size) for each in alpha])
    elif source == "right":
        regular = kind == "thin" or random.random() < 0.25
        stride = 2 ** random.randrange(6) if regular else side / _log_uniform(40, 100)
        logits = torch.stack([_right_logits(each, round(SIDE / stride)) for each in alpha])
    else:
        logits = _rescaled(torch.stack(real))
    swapped = (torch.rand(count, 1, 1, 1) < 0.1).float()
    truth = (alpha - swapped).abs().mul(255).round().byte()
    return _augmented(Batch(images, truth, logits * (1 - 2 * swapped), side, source == "right"), 0.7)


def draw_classes(objects: Sequence[Example], streets: Sequence[Example], count: int) -> Batch:
    """Scenes with classes: streets, objects of several kinds, or mosaics."""
    kind = _choose({"streets": 8, "objects": 7, "mosaics": 5})
    if kind == "mosaics":
        images, shares = map(torch.stack, zip(*(_mosaic(objects) for _ in range(count)), strict=True))
        trusted = random.random() < 0.5
        stride = random.choice([1, 2, 4, 4, 8, 8, 12, 16, 16, 32] if trusted else [4, 8, 12, 16, 24])
        logits = _mosaic_logits(shares, SIDE // stride, trusted)
        labels = shares.max(1, keepdim=True)[1].byte()
        return _augmented(Batch(images, labels, logits, _log_uniform(SIDE, 1200), trusted), 1)
    examples = streets if kind == "streets" else objects
    source = _choose({"vit": 3, "cnn": 3} | ({} if kind == "streets" else {"sharp": 1, "blurred": 1}))
    cells = random.choice(CELLS[source]) if kind == "objects" else examples[0].logits[source].size(1)
    span = round(cells * min(_log_uniform(0.5, 1.15), 1))
    parts = []
    for photo, labels, logits in _drawn(examples, source, count):
        if len(logits) == 1:
            logits = resize(torch.cat([-logits, logits])[None] / 2, cells, cells)[0]
            labels = labels.clamp(max=1)
        part, labels, logits = _around_outline(photo, labels, logits, span)
        parts.append(
            (_at_side(part / 255), F.interpolate(labels[None], SIDE, mode="nearest-exact")[0], logits)
        )
    images, labels, logits = map(torch.stack, zip(*parts, strict=True))
    return _augmented(Batch(images, labels, _rescaled(logits), 1.15 * SIDE * cells / span, False), 0.4)


def _drawn(examples: Sequence[Example], network: str, count: int) -> list[tuple[Tensor, Tensor, Tensor]]:
    chosen = random.choices([each for each in examples if network in each.logits], k=count)
    return [(photo, labels, logits[network].float()) for photo, labels, logits in chosen]


def _of_object(logits: Tensor) -> Tensor:
    return logits if len(logits) == 1 else logits[1:].logsumexp(0, keepdim=True) - logits[:1]


def _rescaled(logits: Tensor) -> Tensor:
    """Networks differ in how sure they are."""
    return logits * (_log_uniform(0.7, 1.4) if random.random() < 0.75 else _log_uniform(0.2, 3))


def _augmented(batch: Batch, turned: float) -> Batch:
    """Flipped, turned by the chance ``turned``, and with another guide: grey, faint, or of many bands."""
    images, turns, flip = (
        batch.images,
        random.randrange(4) * (random.random() < turned),
        random.choice([[], [3]]),
    )
    if random.random() < 0.4:
        images = images[:, torch.randperm(3)] ** _log_uniform(0.6, 1.5)
    if random.random() < 0.3:
        images = images.lerp(torch.rand(len(images), 3, 1, 1), torch.rand(len(images), 1, 1, 1) * 0.65)
    guide = _choose({"colour": 17, "grey": 2, "bands": 1})
    if guide == "grey":
        images = images.mean(1, keepdim=True)
    elif guide == "bands":
        mixing = (2 * torch.randn(random.choice([2, 4, 6]), 3)).softmax(1)
        images = torch.einsum("gc,bchw->bghw", mixing, images)
        other = random.choice([images.roll(1, 0).mean(1), 1 - images[:, 0], torch.rand(())])
        images[:, random.randrange(len(mixing))] = other
    parts = images.mul(255).round().byte(), batch.truth, batch.logits
    return Batch(*(part.rot90(turns, (2, 3)).flip(flip).contiguous() for part in parts), *batch[3:])


def _disturbed(scenes: Tensor, kind: str, examples: Sequence[Example]) -> Tensor:
    """Scenes (B,4,SIDE,SIDE) in which colour misleads."""
    count = len(scenes)
    if kind == "composite":  # something behind the object has its colours, as a shadow or a second one may
        twins = scenes.rot90(random.randint(1, 3), (2, 3)).roll(random.randint(-60, 60), 3)
        behind = twins[:, 3:] * (1 - scenes[:, 3:]) * (torch.rand(count, 1, 1, 1) < 0.25)
        scenes[:, :3].lerp_(twins[:, :3], behind)
        if random.random() < 0.28:  # out of focus
            small = round(SIDE / _log_uniform(3, 16))
            scenes = F.interpolate(resize(scenes, small, small), SIDE, mode="bicubic").clamp(0, 1)
    if kind == "thin" and random.random() < 0.6:  # barely visible, or not at all
        ground = torch.stack([_surface(examples, 0) for _ in range(count)])
        ground = 0.5 + (ground - 0.5) * random.choice([0, 0.2, 1])
        noise = torch.randn(ground.shape) * random.choice([0, 0.01, 0.03])
        scenes[:, :3] = (ground + noise + scenes[:, 3:] * random.gauss(0, 0.03) * random.randrange(3)).clamp(
            0, 1
        )
    if kind != "thin" and random.random() < 0.2:
        scenes[:, :3] = _with_highlights(scenes[:, :3], scenes[:, 3:])
    return scenes


def _with_highlights(images: Tensor, alpha: Tensor) -> Tensor:
    """Streaks and spots inside the object that are white, or of the background's colour, but are no holes."""
    shapes = torch.stack([mattes.thin_things().maximum(mattes.thin_things()) for _ in images])
    inner = (resize(resize(alpha, SIDE // 4, SIDE // 4), SIDE, SIDE) * 20 - 19).relu()
    behind = torch.stack([*map(mattes.local_colour, images, 1 - alpha, strict=True)])
    return images.lerp(behind.lerp(torch.ones(()), random.choice([0, 0.5, 1])), shapes * inner).clamp(0, 1)


def _misplaced_logits(alpha: Tensor, size: int) -> Tensor:
    """Logits that rise over a few cells, as a network's do, and cross 0 a little off the outline."""
    cover = area_resize(alpha, size, size)[:, 0]
    ramp = mattes.blur(cover, random.uniform(1, 1.8)) * 2 - 1
    wobble = mattes.smooth_noise(len(alpha), size // random.choice([4, 8]) + 2, size)
    offset = random.uniform(0.1, 0.3) * wobble + 0.08 + 0.2 * torch.randn(len(alpha), 1, 1)
    return (ramp + offset.clamp(-0.7, 0.7))[:, None] * random.uniform(6, 13)


def _shifted_logits(alpha: Tensor, size: int) -> Tensor:
    """Logits that are as sharp as right ones, but up to most of a cell off."""
    top, left = (8 + round(max(min(random.uniform(-0.8, 0.8) * SIDE / size, 8), -8)) for _ in range(2))
    return _right_logits(F.pad(alpha, [8] * 4, "replicate")[:, top : top + SIDE, left : left + SIDE], size)


def _right_logits(alpha: Tensor, size: int) -> Tensor:
    """The matte's means over cells, in one of the ways in which they become logits."""
    cover = area_resize(alpha[None], size, size)[0]
    high, low = random.uniform(3, 9), -_log_uniform(3, 26)
    encodings = [
        cover.logit(_log_uniform(0.001, 0.04)),
        low + (high - low) * cover,
        torch.where(cover >= random.choice([0.5, 0.5, 0.25, 0.01]), high, low),
        cover.logit(1e-11).clamp(low, high),
    ]
    return random.choices(encodings, [5, 2, 1.5, 1])[0]


def _mosaic(examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """Five surfaces, as fields, silhouettes and thin things, and each one's share (5,SIDE,SIDE)."""
    image, shares = _surface(examples, 0.4), torch.eye(5)[0].view(5, 1, 1)
    for index in range(1, 5):
        shape = _choose({"field": 3, "silhouette": 3} if index < 3 else {"silhouette": 1, "thin": 2})
        if shape == "field":
            field = mattes.smooth_noise(1, random.choice([2, 2, 3, 6])) - random.random()
            alpha = (field * 100 + 0.5).clamp(0, 1)
        elif shape == "silhouette":
            alpha = _at_side((random.choice(examples).labels > 0).float()).roll(
                random.randrange(SIDE), index % 2 + 1
            )
        else:
            alpha = mattes.thin_things()
        surface = _surface(examples, 0.4)
        image = image.lerp(surface, alpha * (1 if random.random() < 0.8 else random.random() ** 2))
        shares = shares.lerp(torch.eye(5)[index].view(5, 1, 1), alpha)
    return (image + torch.randn(1, SIDE, SIDE) * random.uniform(0, 0.2) ** 2).clamp(0, 1), shares


def _mosaic_logits(shares: Tensor, size: int, trusted: bool) -> Tensor:
    cover = area_resize(shares, size, size).clamp(0, 1)
    if trusted:
        hard = (cover == cover.amax(1, keepdim=True)).float()
        scale = _log_uniform(3, 14)
        return random.choice([scale * cover, scale * hard, (cover + math.exp(-scale)).log()])
    planes = mattes.blur(cover.flatten(0, 1), random.uniform(0.3, 1.3))
    for cells in (size, size // 3 + 1, size // 8 + 2):
        planes = planes + random.uniform(0, 0.13) * mattes.smooth_noise(len(planes), cells, size)
    return planes.view_as(cover) * _log_uniform(2, 12)


def _around_outline(
    photo: Tensor, labels: Tensor, logits: Tensor, span: int
) -> tuple[Tensor, Tensor, Tensor]:
    """``span`` x ``span`` cells of the logits near an outline, and the same part of the photo and labels."""
    edges = (labels[0, ::4, 4::4] != labels[0, ::4, :-4:4]).nonzero()
    centre = (4 * random.choice(edges)).tolist() if len(edges) else [0, 0]
    cells, pixels = [], []
    for at, length, count in zip(centre, labels.shape[1:], logits.shape[1:], strict=True):
        first = min(max(int(at * count / length - span * random.uniform(0.3, 0.7)), 0), count - span)
        cells.append(slice(first, first + span))
        pixels.append(slice(round(first * length / count), round((first + span) * length / count)))
    return photo[:, *pixels], labels[:, *pixels], logits[:, *cells]


def _composed(photo: Tensor, mask: Tensor, kind: str, examples: Sequence[Example]) -> Tensor:
    alpha = mattes.thin_things() if kind == "thin" else mattes.crisp(mask)
    hairy = kind != "thin" and random.random() < 0.45
    alpha = mattes.with_hair(alpha) if hairy else alpha
    alpha = mattes.partly_blurred(alpha) if random.random() < 0.15 else alpha
    alpha = alpha.round() if kind == "thin" and random.random() < 0.5 else alpha
    foreground = _surface(examples, 0.6 if hairy or kind == "thin" else 0.25)
    background = _surface(examples, 0.45)
    if kind != "thin" and not hairy:
        if random.random() < 0.45:  # the object's own parts, whose edges often run beside its outline
            foreground = _at_side(photo)
            if random.random() < 0.5:
                background = mattes.local_colour(foreground, 1 - alpha).lerp(
                    background, random.uniform(0.1, 0.5)
                )
        if random.random() < 0.4:
            foreground = mattes.with_rim(foreground, background, alpha)
        if random.random() < 0.3:
            background = mattes.with_shadow(background, alpha)
    if kind == "thin" and random.random() < 0.3:
        foreground = background + torch.randn(random.choice([1, 3]), 1, 1) * random.choice([0, 0.02, 0.06])
    return torch.cat([mattes.composite(alpha, foreground, background), alpha])


def _surface(examples: Sequence[Example], plain: float) -> Tensor:
    return mattes.surface(random.choice(examples).photo / 255, plain)


def _at_side(maps: Tensor) -> Tensor:
    return resize(maps[None], SIDE, SIDE)[0].clamp(0, 1)


def _choose(odds: dict[str, int]) -> str:
    return random.choices(list(odds), list(odds.values()))[0]


def _log_uniform(low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
