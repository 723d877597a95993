"""Timing, and the unit Y that makes times comparable between machines."""

import statistics
import time
from collections.abc import Callable
from functools import lru_cache, partial
from timeit import timeit

import numpy as np
import torch
from PIL import Image
from skimage import data, segmentation
from threadpoolctl import threadpool_limits
from torch import Tensor


def median_seconds(call: Callable[[], object], budget: float = 1.0, warm_up: int = 2) -> float:
    """The median wall time of ``call`` over about ``budget`` seconds."""
    for _ in range(warm_up):
        call()
    times: list[float] = []
    while not times or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"


@lru_cache(maxsize=1)
def photos(height: int = 300, width: int = 400) -> list[np.ndarray]:
    """Four uint8 photos that scikit-image ships; no model was tuned on them."""
    originals = [data.chelsea(), data.astronaut(), data.coffee(), data.rocket()]
    return [np.array(Image.fromarray(photo).resize((width, height))) for photo in originals]


def photo_batch(batch: int = 1, height: int = 300, width: int = 400) -> Tensor:
    """The same photos as (B,3,H,W) in [0,1]."""
    images = torch.from_numpy(np.stack(photos(height, width)[:batch])).permute(0, 3, 1, 2)
    return (images[torch.arange(batch) % len(images)] / 255).contiguous()


def yardstick(clock: Callable[[], float] = time.perf_counter) -> float:
    """Y in seconds: scikit-image's SLIC with 300 superpixels on a 400x300 photo, on one thread."""
    with threadpool_limits(1):
        return statistics.median(
            timeit(partial(segmentation.slic, photo, 300, 10), timer=clock, number=1) for photo in photos()
        )


def best_of(*measures: Callable[[], float], rounds: int = 3) -> list[float]:
    """Each one's lowest result. They take turns, so that a slow spell of the machine spoils a round only."""
    return np.min([[measure() for measure in measures] for _ in range(rounds)], 0).tolist()
