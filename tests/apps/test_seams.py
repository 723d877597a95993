from itertools import pairwise, product

import numpy as np
import pytest

from torchsal.apps.seams import carve_seams, cheapest_seam


def forward_energy(grey, penalty, seam):
    def at(y, x):
        return grey[y, np.clip(x, 0, grey.shape[1] - 1)]

    cost = sum(penalty[y, x] + abs(at(y, x + 1) - at(y, x - 1)) for y, x in enumerate(seam))
    steps = enumerate(pairwise(seam), start=1)
    return cost + sum(abs(at(y - 1, x) - at(y, above)) for y, (above, x) in steps if above != x)


@pytest.mark.parametrize("shape", [(1, 4), (4, 1), (4, 2), (5, 4)])
def test_the_seam_is_the_cheapest_of_all(shape):
    height, width = shape
    seams = [seam for seam in product(range(width), repeat=height) if (abs(np.diff(seam)) <= 1).all()]
    for seed in range(10):
        grey, penalty = np.random.default_rng(seed).random((2, *shape))
        found = tuple(cheapest_seam(grey, penalty))
        assert found in seams
        least = min(forward_energy(grey, penalty, seam) for seam in seams)
        assert forward_energy(grey, penalty, found) == pytest.approx(least)


def test_every_pixel_is_removed_once_or_kept():
    removed = []
    for seam, kept in carve_seams(*np.random.default_rng(0).random((2, 6, 9))):
        removed.append(seam)
        assert (np.sort(np.column_stack([kept, *removed])) == np.arange(9)).all()
        assert (np.diff(kept) > 0).all()
    assert len(removed) == 8
