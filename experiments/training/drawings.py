"""Made-up drawings, jewellery and fur, each as (4,H,W) with its opacity last."""

import random
from random import uniform

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from experiments.training.sketch import Colour, Sketch, any_colour, as_points, blob, darker


def figure(sketch: Sketch, outlined: bool) -> Tensor:
    """A body with limbs and a head. Where it is ``outlined``, many parts have the ground's own colour."""
    ink = darker(any_colour(), uniform(0, 0.4)) if outlined else None
    width, blank = 0.004 * 7 ** random.random(), random.choice([0.2, 0.6, 1]) * outlined
    palette = [any_colour() for _ in range(3)]

    def part(points: np.ndarray, colour: Colour | None = None) -> None:
        fill = colour or (sketch.ground if random.random() < blank else random.choice(palette))
        sketch.shape(points, fill, ink, width)

    across, down = uniform(0.1, 0.42), uniform(0.2, 0.4)
    for _ in range(random.randint(0, 6)):
        heading = uniform(0, 2 * np.pi)
        joint, thickness = (
            0.7 * complex(across * np.cos(heading), down * np.sin(heading)),
            uniform(0.025, 0.11),
        )
        for _ in range(random.randint(1, 2)):
            step = uniform(0.15, 0.3) * np.exp(1j * heading)
            middle = joint + step / 2
            part(blob(middle.real, middle.imag, 0.65 * abs(step), thickness, uniform(2, 9), heading))
            joint, heading = joint + step, heading + uniform(-1.8, 1.8)
    part(_lump(0, 0, across, down))
    x, y, radius = across * uniform(-0.6, 0.6) * random.randint(0, 1), -down, uniform(0.08, 0.26)
    for level in range(random.choice([0, 1, 1, 1, 2, 3])):  # a head, and whatever it wears
        y -= 0.6 * radius
        part(_lump(x, y, radius * uniform(0.8, 1.3), radius))
        for eye in (-0.4, 0.4)[: 2 * (level == 0)]:
            part(blob(x + eye * radius, y, radius / 8, radius / 7), ink or (20, 20, 20))
        y, radius = y - 0.7 * radius, radius * uniform(0.5, 0.9)
    for _ in range(random.randint(0, 5)):
        size = across * uniform(0.05, 0.3)
        spot = _lump(across * uniform(-0.5, 0.5), down * uniform(-0.6, 0.6), size, size)
        part(spot, random.choice([None, any_colour()]))
    return sketch.scene()


def person(sketch: Sketch) -> Tensor:
    """Someone standing, in clothes of any colours."""
    skin = darker((235, 185, 150), uniform(0.4, 1.08))
    shirt, trousers, dark = any_colour(), any_colour(), darker(any_colour(), 0.4)
    across, limb, waist, head = (
        uniform(0.12, 0.24),
        uniform(0.05, 0.12),
        uniform(-0.05, 0.2),
        uniform(0.09, 0.17),
    )
    for side in (-1, 1):
        foot = [side * across * uniform(0.4, 1.4), uniform(0.7, 0.9)]
        sketch.line(np.array([[side * across / 2, waist - 0.05], foot]), trousers, uniform(0.6, 1) * across)
        sketch.shape(blob(*foot, 0.5 * across, 0.04), dark)
        shoulder, lift = complex(side * 0.85 * across, -0.5), uniform(0, 1.2) ** 2
        elbow = shoulder + 0.3 * np.exp(1j * (np.pi / 2 - side * lift))
        hand = elbow + 0.28 * np.exp(1j * (np.pi / 2 - side * (lift + random.choice([0, uniform(-2, 1)]))))
        sketch.line(as_points(np.array([shoulder, elbow, hand])), random.choice([shirt, shirt, skin]), limb)
        sketch.shape(blob(hand.real, hand.imag, 0.6 * limb, 0.6 * limb), skin)
    sketch.shape(blob(0, (waist - 0.56) / 2, across, (waist + 0.56) / 2, uniform(3, 12)), shirt)
    sketch.shape(blob(0, -0.56 - 1.1 * head, 0.9 * head, head), dark)
    sketch.shape(blob(0, -0.54 - 0.85 * head, 0.8 * head, 0.9 * head), skin)
    for eye in (-0.3, 0.3):
        sketch.shape(blob(eye * head, -0.56 - head, head / 9, head / 9), (20, 20, 20))
    return sketch.scene()


def traced(scene: Tensor, ground: Colour) -> Tensor:
    """A photo's object as a line drawing or a cartoon."""
    colours = F.avg_pool2d(scene[:3], 5, 1, 2, count_include_pad=False)
    solid = F.avg_pool2d(scene[3:], 3, 1, 1) > 0.5
    grey = colours.mean(0, keepdim=True)
    limits = (
        grey[solid].quantile(torch.rand(random.randint(1, 3)).sort()[0]) if solid.any() else torch.zeros(1)
    )
    regions = (torch.bucketize(grey, limits) + 1) * solid
    blank = random.choice([0.3, 0.7, 1])
    palette = [ground if random.random() < blank else any_colour() for _ in range(len(limits) + 2)]
    fills = (torch.tensor(palette) / 255)[regions[0]].permute(2, 0, 1)
    padded, reach = F.pad(regions.float(), [1] * 4), random.choice([2, 2, 3])
    lines = (F.max_pool2d(padded, reach, 1) + F.max_pool2d(-padded, reach, 1) > 0)[
        :, : len(grey[0]), : grey.size(2)
    ]
    return torch.cat([torch.where(lines, uniform(0, 0.4) * torch.rand(3, 1, 1), fills), solid | lines])


def jewellery(sketch: Sketch) -> Tensor:
    """Loops and strands of chain, beads or wire, on which something hangs. The ground shows through them."""
    metal = random.choice([(212, 170, 60), (170, 170, 178), (190, 130, 100), any_colour()])
    metal, radius = darker(metal, uniform(0.7, 1.1)), 0.004 * 6 ** random.random()
    is_beaded = random.random() < 0.65
    for x in random.choice([[0], [0], [0], [-0.45, 0.45]]):
        across, down = uniform(0.25, 0.7) * (1 - abs(x)), uniform(0.3, 0.68)
        reach, taper = (
            random.choice([np.pi, np.pi, uniform(1.2, 2.6)]),
            random.choice([0, uniform(-0.5, 0.3)]),
        )
        angles = np.linspace(-reach, reach, int(reach * (across + down) / (1.7 * radius)))
        path = as_points(
            x + across * np.sin(angles) * (1 + taper * np.cos(angles)) + 1j * (down * np.cos(angles) - 0.2)
        )
        sketch.line(path, metal, radius * (0.8 if is_beaded else 2))
        for bead in path if is_beaded else []:
            sketch.shape(blob(*bead, radius, radius)[::6], darker(metal, uniform(0.7, 1.2)))
        if random.random() < 0.85:
            size = uniform(0.05, 0.2)
            pendant = _lump(x, down - 0.2 + 0.8 * size, size * uniform(0.5, 1.2), size)
            sketch.shape(pendant, any_colour(), metal, uniform(0.005, 0.05))
    return sketch.scene()


def furry(sketch: Sketch) -> Tensor:
    """An animal whose coat stands out in single strands."""
    coat, length, width = any_colour(), uniform(0.04, 0.18), uniform(0.002, 0.008)
    for x, y, radius in [(0, 0.1, uniform(0.3, 0.5)), (uniform(-0.4, 0.4), -0.35, uniform(0.18, 0.3))]:
        sketch.shape(blob(x, y, radius, 0.85 * radius), coat)
        for angle in np.random.default_rng(random.getrandbits(32)).uniform(
            0, 2 * np.pi, random.randint(200, 900)
        ):
            root = complex(x + radius * np.cos(angle), y + 0.85 * radius * np.sin(angle))
            tip = root + length * uniform(0.3, 1) * np.exp(1j * (angle + random.gauss(0, 0.4)))
            sketch.line(
                as_points(np.array([1.2 * root - 0.2 * tip, tip])), darker(coat, uniform(0.7, 1.15)), width
            )
    for eye in (-0.35, 0.35):
        sketch.shape(blob(x + eye * radius, y, radius / 8, radius / 8), (20, 20, 20))
    return sketch.scene()


def _lump(x: float, y: float, across: float, down: float) -> np.ndarray:
    """An ellipse, a box or a polygon, often wider at one end."""
    points = blob(0, 0, across, down, random.choice([2, 2, 3, 30]))[:: random.choice([1, 1, 1, 8, 13])]
    points[:, 0] *= 1 + random.choice([0, uniform(-0.4, 0.4)]) * points[:, 1] / down
    return points + np.array([x, y])
