"""Time the sparse harmonic solve beside scikit-image's ``random_walker``, and measure its memory."""

import multiprocessing
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch
from skimage.segmentation import random_walker
from threadpoolctl import threadpool_limits

from experiments.common.tables import table
from experiments.common.timing import photos
from torchsal.functional import grid_edges, sparse_harmonic_solve

BETA = 130  # random_walker's default


def seeds(side: int) -> np.ndarray:
    """1 along the border and 2 on a small central square."""
    labels = np.ones((side, side), int)
    labels[1:-1, 1:-1] = 0
    centre = slice(side * 15 // 32, side * 17 // 32)
    labels[centre, centre] = 2
    return labels


def ours(photo: torch.Tensor, labels: np.ndarray) -> torch.Tensor:
    """From the photo to the second label's probability, on the graph that ``random_walker`` builds."""
    edges, pixels, marks = grid_edges(*labels.shape), photo.view(-1, 3), torch.from_numpy(labels).flatten()
    gaps = (pixels[edges[0]] - pixels[edges[1]]).square().sum(1)
    weights = torch.exp(gaps * -BETA / (10 * photo.std(correction=0) * 3**0.5)) + 1e-10
    return sparse_harmonic_solve(edges, weights, (marks == 2).double()[:, None], marks > 0)


def theirs(photo: np.ndarray, labels: np.ndarray, mode: str, tolerance: float) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return random_walker(photo, labels, BETA, mode, tolerance, return_full_prob=True, channel_axis=-1)[1]


def beside_random_walker(side: int = 512) -> str:
    """Mean processor time over two photos, and the largest difference from SciPy's direct solve."""
    solvers = {
        "`random_walker`, direct (`bf`)": lambda photo, labels: theirs(photo, labels, "bf", 1e-3),
        "`random_walker`, default (`cg_j`)": lambda photo, labels: theirs(photo, labels, "cg_j", 1e-3),
        "`sparse_harmonic_solve`": lambda photo, labels: ours(torch.from_numpy(photo), labels),
    }
    rows, images, exact = [], [photo / 255 for photo in photos(side, side)[:2]], None
    for name, solve in solvers.items():
        with threadpool_limits(1):
            solve(photos(32, 32)[0] / 255, seeds(32))  # the first call imports modules
            start = time.process_time()
            found = np.stack([np.asarray(solve(photo, seeds(side))).ravel() for photo in images])
            seconds = (time.process_time() - start) / len(images)
        rows.append([name, f"{seconds:.2f}", "" if exact is None else f"{abs(found - exact).max():.0e}"])
        exact = found if exact is None else exact
    return table(["", "seconds", "largest error"], rows)


def growth(sides: tuple[int, ...] = (1000, 2000)) -> str:
    """Processor time, and how far the solve raises the peak resident memory of a fresh process."""
    rows = []
    for side in sides:
        # A spawned process would inherit this one's peak.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            seconds, gigabytes = pool.submit(_solve_once, side).result()
        rows.append([f"{side}x{side}", f"{seconds:.1f}", f"{gigabytes:.2f}"])
    return table(["pixels", "seconds", "peak GB"], rows)


def _solve_once(side: int) -> tuple[float, float]:
    torch.set_num_threads(1)
    ours(torch.from_numpy(photos(32, 32)[0] / 255), seeds(32))
    photo = torch.from_numpy(photos(side, side)[1] / 255)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    ours(photo, seeds(side))
    seconds = time.process_time() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e9
