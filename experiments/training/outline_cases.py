"""What the refiner learns from: parts of photos, their mattes, and coarse logits with many kinds of error."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import torchsal
from experiments.training import mattes
from experiments.training.mattes import SIDE
from torchsal._ops.resampling import resize
from torchsal.data.pairs import Pair
from torchsal.nn.refiner.outlines import area_resize

CELLS = 144  # along each side of a network's logits, whose errors are the real ones here
# The cells of those logits that a case spans. In a narrower one, a real photo would be too blurred.
SPANS = {"photo": (112, 112, 80, 80, 56), "composite": (112, 80, 56, 32, 20)}
# The odds of drawing a case of each kind with real, misplaced and right logits.
ANY = {"photo": (7, 1, 2), "composite": (2.5, 3, 4.5), "thin": (0, 0, 20)}
SHARP = {"photo": (24, 0, 0), "composite": (7, 0, 3), "thin": (0, 0, 10)}
# By kind and span: uint8 (N,4,SIDE,SIDE), and the logits.
type Cases = dict[tuple[str, int], tuple[Tensor, Tensor]]


@torch.no_grad()
def make_cases(pairs: Sequence[Pair], models: Sequence[nn.Module], upside_down: float) -> Cases:
    """Four cases from each photo, with the errors of one of the models.

    A model that was trained on these photos errs on them as on new ones only when it sees them upside down.
    That is so for the share ``upside_down`` of the cases that show the photo itself.
    """
    cases = defaultdict(list)
    others = [torchsal.read_image(pair.image) for pair in pairs[-30:]]
    for pair in pairs:
        photo, mask = torchsal.read_image(pair.image), torchsal.read_mask(pair.mask).float()
        model = random.choice(models)
        upright, turned = (
            resize(model.explain(photo[None].flip(dims))["coarse"].flip(dims), CELLS, CELLS)[0]
            for dims in ([], [2])
        )
        for kind in ["photo", "composite", "composite", random.choice(["photo", "thin", "thin"])]:
            span = random.choice(SPANS.get(kind, [1]))
            logits = turned if kind == "photo" and random.random() < upside_down else upright
            part, part_logits = _around_outline(torch.cat([photo, mask]), logits, span)
            scene = part if kind == "photo" else _composed(part, kind, others)
            cases[kind, span].append(
                (resize(scene[None], SIDE, SIDE)[0].mul(255).round().byte(), part_logits)
            )
        others[random.randrange(len(others))] = photo
    return {key: tuple(map(torch.stack, zip(*each, strict=True))) for key, each in cases.items()}


def draw_batch(cases: Cases, count: int, sharp: bool) -> tuple[Tensor, Tensor, Tensor, int, bool]:
    """Images, mattes and logits; the whole photo's side; and whether the logits are right."""
    odds = SHARP if sharp else ANY
    kind, span = random.choices(list(cases), [len(cases[key][0]) * sum(odds[key[0]]) for key in cases])[0]
    chosen = torch.randint(len(cases[kind, span][0]), (count,))
    turns, flip = random.randrange(4), random.choice([[], [3]])
    scenes, logits = (part[chosen].rot90(turns, (2, 3)).flip(flip).contiguous() for part in cases[kind, span])
    scenes = scenes / 255
    if kind == "composite":  # something behind the object has its colours, as a shadow or a second one may
        twins = scenes.rot90(random.randint(1, 3), (2, 3)).roll(random.randint(-60, 60), 3)
        behind = twins[:, 3:] * (1 - scenes[:, 3:]) * (torch.rand(count, 1, 1, 1) < 0.35)
        scenes[:, :3].lerp_(twins[:, :3], behind)
    if kind == "thin" and random.random() < 0.6:  # barely visible, or not at all
        photos = cases["photo", SPANS["photo"][-1]][0]
        ground = 0.5 + (photos[torch.randint(len(photos), (count,)), :3] / 255 - 0.5) * random.choice(
            [0, 0.2, 1]
        )
        noise = torch.randn(ground.shape) * random.choice([0, 0.01, 0.03])
        scenes[:, :3] = (ground + noise + scenes[:, 3:] * random.gauss(0, 0.03) * random.randrange(3)).clamp(
            0, 1
        )
    if kind == "composite" and random.random() < 0.25:  # out of focus
        small = round(SIDE / _log_uniform(3, 16))
        scenes = F.interpolate(resize(scenes, small, small), SIDE, mode="bicubic").clamp(0, 1)
    images, alpha = scenes.split([3, 1], 1)
    if kind != "thin" and sharp and random.random() < 0.5:
        images = _with_highlights(images, alpha, cases["thin", 1][0])
    side = (
        _log_uniform(SIDE, 2400)
        if kind == "thin"
        else max(SIDE * CELLS / span * _log_uniform(0.7, 1.5), SIDE)
    )
    source = random.choices(["real", "misplaced", "right"], odds[kind])[0]
    if source == "real" and sharp:
        size = round(span * _log_uniform(0.75, 1.15))
        logits = resize(logits, size, size)
    elif source == "real":
        size = round(span * random.choice([1, 1, 1, 1, _log_uniform(0.25, 1), SIDE / span]))
        logits = resize(logits, size, size) * _log_uniform(0.6, 1.3)
    elif source == "misplaced":
        logits = _misplaced_logits(alpha, round(SIDE / side * _log_uniform(50, 200)))
    else:
        stride = (
            2 ** random.randrange(6)
            if kind == "thin" or random.random() < 0.25
            else side / _log_uniform(100 if sharp else 40, 130)
        )
        logits = torch.stack([_right_logits(each, round(SIDE / stride)) for each in alpha])
    swapped = (torch.rand(count, 1, 1, 1) < 0.1).float()  # among classes, neither side is the object
    images = images[:, torch.randperm(3)] * _log_uniform(0.6, 1) if random.random() < 0.5 else images
    return images, (alpha - swapped).abs(), logits * (1 - 2 * swapped), round(side), source == "right"


def _with_highlights(images: Tensor, alpha: Tensor, thin: Tensor) -> Tensor:
    """Streaks and spots inside the object that are white, or of the background's colour, but are no holes."""
    shapes = thin[torch.randint(len(thin), (len(images), 4)), 3].amax(1, keepdim=True) / 255
    inner = (resize(resize(alpha, SIDE // 4, SIDE // 4), SIDE, SIDE) * 20 - 19).relu()
    outside = resize(torch.cat([images, torch.ones_like(alpha)], 1) * (1.001 - alpha), 6, 6)
    behind = resize(outside[:, :3] / outside[:, 3:], SIDE, SIDE)
    return images.lerp(behind.lerp(torch.ones(()), random.choice([0, 0.5, 1])), shapes * inner)


def _misplaced_logits(alpha: Tensor, size: int) -> Tensor:
    """Logits that rise over a few cells, as a network's do, and cross 0 a little off the outline."""
    cover = area_resize(alpha, size, size)[:, 0]
    ramp = mattes.blur(cover, random.uniform(1, 1.8)) * 2 - 1
    wobble = mattes.smooth_noise(len(alpha), size // random.choice([4, 8]) + 2, size)
    offset = random.uniform(0.1, 0.3) * wobble + 0.08 + 0.2 * torch.randn(len(alpha), 1, 1)
    return (ramp + offset.clamp(-0.7, 0.7))[:, None] * random.uniform(6, 13)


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


def _around_outline(scene: Tensor, logits: Tensor, span: int) -> tuple[Tensor, Tensor]:
    """``span`` x ``span`` cells of the logits near the mask's outline, and the same part of the scene."""
    cover = area_resize(scene[None, 3:], CELLS, CELLS).flatten()
    centre = divmod(int(torch.multinomial((cover * (1 - cover)).relu() + 1e-6, 1)), CELLS)
    top, left = (min(max(at - int(span * random.uniform(0.3, 0.7)), 0), CELLS - span) for at in centre)
    square = F.interpolate(scene[None], 3 * CELLS, mode="bicubic")[0].clamp(0, 1)
    part = square[:, 3 * top : 3 * (top + span), 3 * left : 3 * (left + span)]
    return part, logits[:, top : top + span, left : left + span].clone()


def _composed(part: Tensor, kind: str, others: Sequence[Tensor]) -> Tensor:
    alpha = mattes.thin_things() if kind == "thin" else mattes.crisp(part[3:])
    hairy = kind != "thin" and random.random() < 0.45
    alpha = mattes.with_hair(alpha) if hairy else alpha
    alpha = mattes.partly_blurred(alpha) if random.random() < 0.15 else alpha
    alpha = alpha.round() if kind == "thin" and random.random() < 0.5 else alpha
    foreground = mattes.surface(random.choice(others), 0.6 if hairy or kind == "thin" else 0.25)
    background = mattes.surface(random.choice(others), 0.45)
    if kind == "thin" and random.random() < 0.3:
        foreground = background + torch.randn(random.choice([1, 3]), 1, 1) * random.choice([0, 0.02, 0.06])
    return torch.cat([mattes.composite(alpha, foreground, background), alpha])


def _log_uniform(low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
