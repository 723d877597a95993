"""Made-up products: bottles, cans, cartons, cups and bags, with print on them."""

import random
from random import uniform

import numpy as np
import torch
from torch import Tensor

from experiments.training.sketch import Colour, Sketch, any_colour, blob, darker
from torchsal._ops.maps import pixel_positions


def product(sketch: Sketch, photo: Tensor, squat: bool = False) -> Tensor:
    """A product (4,H,W), at times with the uint8 ``photo`` on it. A ``squat`` one nearly fills its box."""
    across, down = uniform(0.2, 0.7), uniform(0.4, 0.65)
    body = sketch.pale() if random.random() < 0.4 else any_colour()
    rim = random.choice([None, uniform(0.7, 0.95)])

    def part(points: np.ndarray, colour: Colour) -> None:
        sketch.shape(points, colour, rim and darker(colour, rim), uniform(0.003, 0.01))

    if not squat and random.random() < 0.2:  # a handle, at the side or on top
        x, y = random.choice([(across, 0), (0, -down)])
        handle = blob(x, y, uniform(0.15, 0.26), uniform(0.15, 0.3), uniform(2, 4))
        sketch.shape(handle, None, random.choice([body, any_colour()]), uniform(0.015, 0.08))
    kind = "flat" if squat else random.choice(["flat", "flat", "box", "turned", "turned"])
    if kind == "turned":
        part(_turned(across, down), body)
    elif kind == "flat":
        part(
            blob(0, 0, across, down, random.choice([4, 6, 9, 14] + [2, 30, 200, 200, 200] * (not squat))),
            body,
        )
    else:
        corners = np.array([[-across, -down], [across, -down], [across, down], [-across, down]])
        depth = np.array([uniform(0.03, 0.28), -uniform(0.02, 0.28)])
        for edge in (corners[:2], corners[1:3]):
            part(np.concatenate([edge, edge[::-1] + depth]), darker(body, uniform(0.75, 1)))
        part(corners, body)
    _print(sketch, photo, across, down, body)
    for end in (-1, 1):  # a cap and a foot
        if kind != "box" and random.random() < (0.5 if end < 0 or squat else 0.2):
            height = uniform(0.015, 0.05 if squat else 0.17)
            cap = blob(
                0,
                end * (down + 0.8 * height),
                across * uniform(0.7 if squat else 0.25, 1),
                height,
                uniform(3, 20),
            )
            part(cap, random.choice([sketch.pale(), any_colour()]))
    return _shaded(sketch.scene())


def _turned(across: float, down: float) -> np.ndarray:
    """The outline of something from a lathe."""
    heights = np.linspace(-1, 1, 40)
    knots = np.sort([-1, 1, *(uniform(-1, 1) for _ in range(3))])
    radii = np.interp(heights, knots, [random.choice([1, uniform(0.25, 1)]) for _ in knots])
    radii = np.convolve(np.pad(radii, 2, mode="edge"), np.ones(5) / 5, "valid")
    right = np.stack([across * radii / radii.max(), down * heights], 1)
    return np.concatenate([right, right[::-1] * [-1, 1]])


def _print(sketch: Sketch, photo: Tensor, across: float, down: float, body: Colour) -> None:
    label = Sketch(sketch.side, body)
    if random.random() < 0.4:
        band = blob(0, uniform(-down, down), random.choice([1, 0.8 * across]), uniform(0.03, 0.35), 50)
        label.shape(
            band, random.choice([any_colour(), sketch.ground]) if band[:, 0].max() < 0.9 else any_colour()
        )
    if random.random() < 0.45:
        label.picture(
            photo[:3], 0, down * uniform(-0.25, 0.25), across * uniform(0.5, 0.92), down * uniform(0.3, 0.7)
        )
    elif random.random() < 0.6:
        radius = min(across, down) * uniform(0.2, 0.75)
        label.shape(
            blob(0, down * uniform(-0.4, 0.4), radius, radius, random.choice([1, 2, 2, 8])), any_colour()
        )
    for _ in range(random.randint(0, 3)):
        ink = random.choice([any_colour(), (20, 20, 20), (250, 250, 250)])
        y, height, is_legible = down * uniform(-0.9, 0.8), 0.04 * 5 ** random.random(), random.random() < 0.75
        for row in range(random.randint(1, 1 + int(0.16 / height))):
            reach, at = across * uniform(0.4, 0.85), y + 1.2 * row * height
            if is_legible:
                label.words(0, at, height, int(3 * reach / height) + 1, ink)
            elif at < 0.95 * down:
                label.line(np.array([[-0.7 * across, at], [reach, at]]), ink, height / 2)
    label.print_on(sketch)


def _shaded(scene: Tensor) -> Tensor:
    """Light from one side, and at times a gleam."""
    down, across = pixel_positions(scene[None])[0]
    shade = 1 - random.choice([0, 0.1, 0.6]) * random.random() * (across - uniform(-0.4, 0.4)).square()
    shade = shade - random.choice([0, 0.1]) * random.random() * (down + 0.5)
    gleam = (-(((across - uniform(-0.4, 0.4)) / uniform(0.02, 0.1)) ** random.choice([2, 8]))).exp()
    scene[:3] = (scene[:3] * shade).lerp(torch.ones(()), gleam * random.choice([0, 0, uniform(0, 0.7)]))
    return scene
