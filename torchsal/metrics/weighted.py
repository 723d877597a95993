"""The weighted F-measure (Margolin et al., CVPR 2014)."""

import numpy as np
from scipy import ndimage
from torch import Tensor

from torchsal.metrics.comparison import Comparison
from torchsal.metrics.levels import EPS

SIGMA, RADIUS = 5.0, 3  # of the Gaussian through which neighbouring errors excuse one another
HALF_DISTANCE = 5.0  # a false alarm counts 1 on the object, 1.5 this many pixels away and 2 far from it


def weighted_f(batch: Comparison) -> Tensor:
    """(B,), the F-measure of errors weighted by their place. An empty mask scores 0."""
    pairs = zip(batch.images, batch.values, strict=True)
    return batch.values.new_tensor([_score(*image, values) for image, values in pairs])


def _score(levels: Tensor, mask: Tensor, ignored: Tensor | None, values: Tensor) -> float:
    grey, inside, value = levels.cpu().numpy(), mask.cpu().numpy(), values.cpu().numpy()
    if not inside.any():
        return 0.0
    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)

    # Misses matter only on the object, so they are blurred only around it.
    box = tuple(_span(inside, across) for across in (1, 0))
    miss = (1 - value).take(grey.take(nearest[0][box] * np.intp(grey.shape[1]) + nearest[1][box]))
    outside = ~inside
    if ignored is not None:  # as if they lay beyond the image's edge
        counted = ~ignored.cpu().numpy()
        miss *= counted[box]
        outside &= counted
    blurred = ndimage.gaussian_filter(miss, SIGMA, radius=RADIUS, mode="constant")
    recall = 1 - np.minimum(miss, blurred)[inside[box]].mean()

    rows, columns = (np.arange(side, dtype=np.float32) for side in grey.shape)
    down, across = nearest.astype(np.float32)
    distance = np.sqrt((down - rows[:, None]) ** 2 + (across - columns) ** 2)
    importance = (2 - np.exp2(distance / -HALF_DISTANCE)) * outside
    false_alarms = (value.take(grey) * importance).sum()

    hits = recall * np.count_nonzero(inside)
    precision = hits / (hits + false_alarms + EPS)
    return float(2 * precision * recall / (precision + recall + EPS))


def _span(inside: np.ndarray, across: int) -> slice:
    where = np.flatnonzero(inside.any(across))
    return slice(max(where[0] - RADIUS, 0), where[-1] + RADIUS + 1)
