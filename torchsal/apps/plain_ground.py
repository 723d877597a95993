"""Exact outlines on a plain ground, such as a sheet of paper, a studio's wall or a green screen.

There the border is background, and so is all that it reaches through unchanged colour. This is the harmonic
solve with links that are either whole or cut, so that each region of one colour is decided as one. The
model still says which regions are the object.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import avg_pool2d

from torchsal._ops.resampling import enlarge

SIDE = 1024  # the most pixels along the copy on which regions are found
SAMPLES = 2000  # of the background, to which its colour is fitted
FAINTEST, ROUGHEST = 0.02, 0.07  # the limits of the ground's grain, as distances in RGB
PLAIN = 0.8  # the share of the background that must have the ground's colour
GRAIN = 0.05  # of an opacity, at either end
VIVID = 0.3  # the saturation from which a ground is a screen
THIN = 0.02  # of the long side: the width below which a part is a strand, and a gap a crack
CLEAR = 0.1  # how far from the ground's colour a strand must be
RARE = 0.02  # the share of an object's inside that may have the ground's colour, if the two are distinct


class Key(NamedTuple):
    """What the ground says about each pixel. All but the colour are (h,w)."""

    colour: np.ndarray  # of the ground, continued behind the object, (3,h,w)
    contrast: np.ndarray  # the distance from that colour at which a pixel is opaque
    solid: np.ndarray  # surely the object
    keyed: np.ndarray  # at least as opaque as it is far from the ground's colour
    overruled: np.ndarray  # where the model has no say


def key_out(image: Tensor, probability: Tensor, alpha: Tensor) -> None:
    """Correct the ``alpha`` (1,H,W) of an image (3,H,W) in place, if its ground is plain.

    A ``probability`` of exactly 0 or 1, which is what a user's marks give, is never overruled.
    """
    step = math.ceil(max(image.shape[1:]) / SIDE)
    small, belief = (
        avg_pool2d(maps, step, ceil_mode=True).float().cpu().numpy() for maps in (image, probability)
    )
    key = _key(small, belief[0])
    if key is None:
        return

    def full(plane: np.ndarray) -> Tensor:
        larger = enlarge(
            torch.from_numpy(plane).to(alpha)[None, None], *(step * side for side in plane.shape)
        )
        return larger[0, :, : alpha.size(1), : alpha.size(2)]

    distance = torch.zeros_like(alpha)
    for plane, ground in zip(image, key.colour, strict=True):
        distance += full(ground).sub_(plane).square_()
    opacity = distance.sqrt_().div_(full(key.contrast)).sub_(GRAIN).div_(1 - 2 * GRAIN).clamp_(0, 1)
    opacity.mul_(full(key.keyed)).clamp_(min=full(key.solid))
    corrected = opacity.clamp_(min=full(~key.overruled).mul_(alpha))
    torch.where((probability > 0) & (probability < 1), corrected, alpha, out=alpha)


def _plain_colour(image: np.ndarray, behind: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The ground's colour (3,h,w) and how far its pixels stray, if a gentle gradient explains them."""
    down, across = np.meshgrid(
        *(np.linspace(-1, 1, side, dtype="f") for side in behind.shape), indexing="ij", sparse=True
    )
    terms = np.broadcast_arrays(down**0, down, across, down * down, down * across, across * across)
    rows, columns = np.divmod(np.flatnonzero(behind)[:: behind.sum() // SAMPLES + 1], behind.shape[1])
    places, colours = np.stack([term[rows, columns] for term in terms], 1), image[:, rows, columns].T
    errors = np.linalg.norm(colours - np.median(colours, 0), axis=1)
    for _ in range(4):  # shadows drop out of the fit
        near = errors <= np.quantile(errors, 0.7)
        fit = np.linalg.lstsq(places[near], colours[near])[0]
        errors = np.linalg.norm(colours - places @ fit, axis=1)
    tolerance = max(4 * float(np.median(errors)), FAINTEST)
    if tolerance > ROUGHEST + np.ptp(fit[0]) / 10 or (errors < tolerance).mean() < PLAIN:
        return None
    return np.tensordot(fit.T, np.stack(terms), 1), tolerance


def _key(image: np.ndarray, belief: np.ndarray) -> Key | None:
    found = belief > 0.5
    ground = _plain_colour(image, ~found) if 0 < found.sum() < found.size else None
    if ground is None:
        return None
    colour, tolerance = ground
    thin = max(round(THIN * max(belief.shape) / 2), 2)  # as a radius
    distance = np.linalg.norm(image - colour, axis=0)
    contrast = np.maximum(ndimage.maximum_filter(distance, 7), 2 * tolerance)

    # `bare` is the ground where it shows, and `whole` the object's patches of one colour.
    alike = _Regions(distance < tolerance)
    bare = alike.touching(_border(found) & ~found) | (alike.where & (alike.mean(belief) < 0.5))
    whole = _flat_parts(_Regions((_steps(distance) < tolerance) & ~bare), distance, belief, tolerance)
    # JPEG leaves ripples beside an edge, which would stop the flood short of it.
    ringing = (distance < np.minimum(ndimage.maximum_filter(distance, 9) / 3, CLEAR)) & ~whole
    bare = ndimage.binary_dilation(bare, iterations=4, mask=ringing)

    bare, trusted = _with_gaps(bare, whole, found, distance, ground, thin)

    # A chain or a hair has the ground on both sides, which a shadow has not.
    strands = _Regions(
        _grown(
            (distance > np.maximum(contrast / 2, max(CLEAR, 3 * tolerance))) & ~bare & ~_thick(~bare, thin), 2
        )
    )
    solid = (_grown(whole, 1) | (_grown(whole, 3) & ~_grown(bare, 2))) & ~bare
    attached = strands.touching((found | solid) & ~bare) & ~strands.touching(_border(found) & ~found)
    kept = (found | _grown(whole, 2) | attached) & ~bare

    rim = _grown(bare, 1) & ~trusted
    keyed = _grown(kept, 2) & (bare | kept) & _grown(bare, thin) & ~trusted
    return Key(colour, contrast, solid & ~rim, keyed, bare | (rim & kept))


def _flat_parts(even: _Regions, distance: np.ndarray, belief: np.ndarray, tolerance: float) -> np.ndarray:
    """The patches of one colour that belong to the object, by the model's vote.

    Models overlook pale parts. One that touches the object needs few votes, and none if it is too high up to
    be its shadow.
    """
    found, shade, vote = belief > 0.5, even.mean(distance), even.mean(belief)
    rows = np.broadcast_to(np.arange(len(found))[:, None], found.shape)
    spread = even.mean(np.abs(distance - shade))
    pale = (shade > 5 * spread) & (shade > 1.5 * tolerance) & (shade < 2.5 * CLEAR)  # a shadow fades out
    pale &= (
        even.touching(_grown(found, 6))
        & even.touching(_thick(even.where, 4))
        & ~even.touching(_border(found))
    )
    belongs = (vote > 0.5) | (pale & ((vote > 0.15) | (even.mean(rows) < np.quantile(rows[found], 0.25))))
    return belongs & (spread < FAINTEST)


def _with_gaps(
    bare: np.ndarray,
    whole: np.ndarray,
    found: np.ndarray,
    distance: np.ndarray,
    ground: tuple[np.ndarray, float],
    thin: int,
) -> tuple[np.ndarray, np.ndarray]:
    """``bare`` with the gaps between hairs, and without the second result: where only the model can tell."""
    colour, tolerance = ground
    saturation = np.ptp(colour[:, ::8, ::8], axis=0).mean()
    tinted = distance < max(tolerance, CLEAR / 2) + saturation / 2
    if saturation > VIVID and _share(tinted & ~bare, found) < 8 * RARE:  # a screen shows through every gap
        trusted = _grown(_thick(tinted & found & ~bare, thin // 2 + 1), 3)
        bare |= tinted & _grown(bare, 3 * thin)
    elif _share(tinted, ~_grown(~found, 2 * thin)) <= RARE:  # the object has no use for that colour
        trusted = _grown(_thick(bare & found, thin), 2)
        bare |= tinted & _grown(bare, 2 * thin) & ~_grown(whole, 3)
    else:  # white may meet white with no edge between, and only the model knows where
        trusted = _grown(bare & ~_grown(~found, 3), 5)
    return bare & ~trusted, trusted


class _Regions:
    """The connected parts of a mask (h,w)."""

    def __init__(self, where: np.ndarray) -> None:
        self.where = where
        self.labels, self.count = ndimage.label(where)

    def touching(self, seeds: np.ndarray) -> np.ndarray:
        """The pixels of the parts that hold a seed."""
        chosen = np.zeros(self.count + 1, bool)
        chosen[self.labels[seeds & self.where]] = True
        return chosen[self.labels]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """At each pixel the mean over its part, or 0 outside the mask."""
        labels = self.labels.ravel()
        means = np.bincount(labels, values.ravel()) / np.bincount(labels).clip(1)
        return means[self.labels] * self.where


def _steps(plane: np.ndarray) -> np.ndarray:
    """The range of the values around each pixel."""
    return ndimage.morphological_gradient(plane, 3)


def _share(part: np.ndarray, whole: np.ndarray) -> float:
    return float(part[whole].sum() / max(whole.sum(), 1))


def _border(like: np.ndarray) -> np.ndarray:
    border = np.ones_like(like)
    border[1:-1, 1:-1] = False
    return border


def _grown(mask: np.ndarray, radius: int) -> np.ndarray:
    """By a square of that radius. Shifts that double are many times as fast as SciPy's filter."""
    mask = mask.copy()
    for view in (mask, mask.T):
        reach = 0
        while reach < radius:
            shift = min(reach + 1, radius - reach)
            view[shift:] |= view[:-shift]
            view[:-shift] |= view[shift:]
            reach += shift
    return mask


def _thick(mask: np.ndarray, radius: int) -> np.ndarray:
    """What is left of a mask without the parts that are narrower than a square of that radius."""
    return _grown(~_grown(~mask, radius), radius)
