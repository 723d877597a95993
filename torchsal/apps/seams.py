"""Seam carving with forward energy (Rubinstein, Shamir and Avidan, 2008).

The dynamic programme goes row by row, and NumPy's calls cost a fraction of torch's on rows this short.
"""

from collections.abc import Iterator

import numpy as np


def carve_seams(grey: np.ndarray, penalty: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Remove the cheapest vertical seam from an (H,W) picture again and again, until one column is left.

    A seam costs the contrast between the pixels that it brings together, plus ``penalty`` (H,W) for each
    pixel that it removes. Yields the original columns of the seam (H,) and of the pixels left (H,W-n).
    """
    height, width = grey.shape
    rows = np.arange(height)
    columns = np.tile(np.arange(width, dtype=np.int32), (height, 1))
    for remaining in range(width - 1, 0, -1):
        seam = cheapest_seam(grey, penalty)
        removed = columns[rows, seam]
        keep = np.ones(grey.shape, dtype=bool)
        keep[rows, seam] = False
        grey, penalty, columns = (
            plane[keep].reshape(height, remaining) for plane in (grey, penalty, columns)
        )
        yield removed, columns


def cheapest_seam(grey: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """The column (H,) in each row of the cheapest 8-connected path from top to bottom."""
    height, width = grey.shape
    padded = np.concatenate([grey[:, :1], grey, grey[:, -1:]], axis=1)
    left, right = padded[:, :-2], padded[:, 2:]
    # Once a row is done, these hold the whole cost of reaching each of its pixels by a diagonal step.
    from_left, from_right = np.abs(grey[:-1] - left[1:]), np.abs(grey[:-1] - right[1:])
    total = np.full((height, width + 2), np.inf, dtype=grey.dtype)
    inner = total[:, 1:-1]
    np.add(np.abs(right - left), penalty, out=inner)

    best = np.empty(width, dtype=grey.dtype)
    steps = zip(total[:, :-2], inner, total[:, 2:], from_left, from_right, inner[1:], strict=False)
    for above_left, above, above_right, via_left, via_right, row in steps:
        via_left += above_left
        via_right += above_right
        np.minimum(via_left, via_right, out=best)
        np.minimum(best, above, out=best)
        row += best

    x = int(inner[-1].argmin())
    seam = [x]
    for y in range(height - 2, -1, -1):
        straight, leftward, rightward = inner.item(y, x), from_left.item(y, x), from_right.item(y, x)
        if leftward < straight or rightward < straight:
            x += -1 if leftward <= rightward else 1
        seam.append(x)
    return np.array(seam[::-1])
