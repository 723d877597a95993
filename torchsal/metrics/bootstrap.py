"""Telling a difference between two methods from the luck of which images a set holds."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor

from torchsal.metrics.functional import summarise
from torchsal.metrics.scores import check_keys

RESAMPLES = 2000
CONFIDENCE = 0.95


class Difference(NamedTuple):
    """The second method's score less the first's, and the ends of its interval."""

    value: float
    low: float
    high: float


def paired_bootstrap(
    methods: Mapping[str, Mapping[str, Tensor]],
    keys: Iterable[str] | None = None,
    resamples: int = RESAMPLES,
    confidence: float = CONFIDENCE,
) -> dict[tuple[str, str], dict[str, Difference]]:
    """Percentile intervals of the difference in each score, for each pair of methods.

    Every method is scored on the same resamples of the images, which are the same on every call. A score
    such as ``max_f`` chooses its threshold anew on each.

    Args:
        methods: by name, the ``image_statistics`` of the same images in the same order.
        keys: the scores to compare; all by default.
        resamples: how many sets to draw, with replacement.
        confidence: the share of the resampled differences that the interval holds.
    """
    keys = check_keys(keys)
    sizes = {len(each) for statistics in methods.values() for each in statistics.values()}
    if len(sizes) != 1:
        raise ValueError(
            f"expected statistics of the same images for every method, got {sorted(sizes)} images"
        )
    if not (resamples > 0 and 0 < confidence < 1):
        raise ValueError(f"expected resamples > 0 and 0 < confidence < 1, got {resamples} and {confidence}")
    (images,) = sizes
    draws = torch.randint(images, (resamples, images), generator=torch.Generator().manual_seed(0))
    draws = torch.cat([torch.arange(images)[None], draws])  # the first row is the set itself
    counts = torch.zeros(draws.shape, dtype=torch.float64).scatter_(1, draws, 1.0, reduce="add")
    scores = {
        method: summarise({name: counts @ each.cpu() / images for name, each in statistics.items()}, keys)
        for method, statistics in methods.items()
    }
    ends = counts.new_tensor([1 - confidence, 1 + confidence]) / 2

    def interval(differences: Tensor) -> Difference:
        return Difference(differences[0].item(), *differences[1:].quantile(ends).tolist())

    return {
        (first, second): {key: interval(scores[second][key] - scores[first][key]) for key in keys}
        for first, second in combinations(methods, 2)
    }
