"""A canvas for drawing made-up objects, and the shapes and colours to draw them with."""

import colorsys
import random
import string

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from experiments.training.scenes import FONTS

type Colour = tuple[int, ...]


class Sketch:
    """A transparent square. Places are x and y from -1 to 1, and widths are in the same unit.

    Args:
        side: its pixels.
        ground: the colour that the object will lie on, which some of its parts nearly or wholly share.
    """

    def __init__(self, side: int, ground: Colour) -> None:
        self.side, self.ground = side, ground
        self.image = Image.new("RGBA", (side, side))
        self.draw = ImageDraw.Draw(self.image)

    def shape(
        self, points: np.ndarray, fill: Colour | None, ink: Colour | None = None, width: float = 0
    ) -> None:
        """A polygon (N,2), with an outline if it has ``ink``."""
        if fill is not None:
            self.draw.polygon(self._pixels(points), fill)
        if ink is not None:
            self.line(np.concatenate([points, points[:2]]), ink, width)

    def line(self, points: np.ndarray, ink: Colour, width: float) -> None:
        pixels = max(round(width * self.side / 2), 1)
        self.draw.line(
            self._pixels(points), ink, pixels, "curve" if pixels > 4 and len(points) < 12 else None
        )

    def words(self, x: float, y: float, height: float, count: int, ink: Colour) -> None:
        font = ImageFont.truetype(random.choice(FONTS), max(height * self.side / 2, 3))
        letters = random.choice([string.ascii_uppercase, string.ascii_lowercase + "   "])
        self.draw.text(
            self._pixels(np.array([x, y])), "".join(random.choices(letters, k=count)), ink, font, "mm"
        )

    def picture(self, photo: Tensor, x: float, y: float, across: float, down: float) -> None:
        """A uint8 photo (3,H,W) around (x, y), reaching so far each way."""
        left, top, right, bottom = map(
            round, self._pixels(np.array([x - across, y - down, x + across, y + down]))
        )
        image = Image.fromarray(photo.permute(1, 2, 0).numpy())
        self.image.paste(image.resize((right - left + 1, bottom - top + 1)), (left, top))

    def print_on(self, other: Sketch) -> None:
        """Lay this over ``other``, but only where that is not transparent."""
        outline = other.image.getchannel("A")
        other.image.alpha_composite(self.image)
        other.image.putalpha(outline)

    def pale(self) -> Colour:
        """A colour that is hard to tell from the ground."""
        step = random.uniform(4, 25) * (-1 if sum(self.ground) > 600 else 1)
        return tuple(int(np.clip(level + step + random.gauss(0, 2), 0, 255)) for level in self.ground)

    def scene(self) -> Tensor:
        """(4,H,W) in [0,1], cropped to what is drawn."""
        return torch.from_numpy(np.array(self.image.crop(self.image.getbbox()))).permute(2, 0, 1) / 255

    def _pixels(self, points: np.ndarray) -> list[float]:
        return ((points + 1) * self.side / 2).flatten().tolist()


def any_colour() -> Colour:
    saturation = random.choice([0.05, 0.5, 1, 1]) * random.random() ** 0.5
    levels = colorsys.hsv_to_rgb(random.random(), saturation, random.random() ** 0.5)
    return tuple(round(255 * level) for level in levels)


def darker(colour: Colour, share: float) -> Colour:
    return tuple(min(round(level * share), 255) for level in colour)


def blob(
    x: float, y: float, across: float, down: float, squareness: float = 2, turn: float = 0
) -> np.ndarray:
    """An ellipse, which becomes a rectangle as ``squareness`` grows."""
    circle = np.exp(2j * np.pi * np.arange(64) / 64)
    sides = np.stack([circle.real, circle.imag])
    right, low = np.sign(sides) * np.abs(sides) ** (2 / squareness)
    return as_points((across * right + 1j * down * low) * np.exp(1j * turn) + complex(x, y))


def as_points(places: np.ndarray) -> np.ndarray:
    """Complex numbers as (N,2)."""
    return np.stack([places.real, places.imag], -1)
