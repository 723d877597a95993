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


def ours(photo: torch.Tensor, labels: np.ndarray, tolerance: float) -> torch.Tensor:
    """From the photo to the second label's probability, on the graph that ``random_walker`` builds."""
    edges, pixels, marks = grid_edges(*labels.shape), photo.view(-1, 3), torch.from_numpy(labels).flatten()
    gaps = (pixels[edges[0]] - pixels[edges[1]]).square().sum(1)
    weights = torch.exp(gaps * -BETA / (10 * photo.std(correction=0) * 3**0.5)) + 1e-10
    return sparse_harmonic_solve(
        edges, weights, (marks == 2).double()[:, None], marks > 0, tolerance=tolerance
    )


def theirs(photo: np.ndarray, labels: np.ndarray, mode: str, tolerance: float) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return random_walker(photo, labels, BETA, mode, tolerance, return_full_prob=True, channel_axis=-1)[1]


def speed_table(sides: tuple[int, ...] = (128, 512)) -> str:
    """Mean processor time over four photos, and the largest difference from SciPy's direct solve."""
    solvers = {
        "`random_walker`, direct (`bf`)": lambda photo, labels: theirs(photo, labels, "bf", 1e-3),
        "`random_walker`, default (`cg_j`)": lambda photo, labels: theirs(photo, labels, "cg_j", 1e-3),
        "ours, `tolerance=1e-3`": lambda photo, labels: ours(torch.from_numpy(photo), labels, 1e-3),
        "ours, default": lambda photo, labels: ours(torch.from_numpy(photo), labels, 1e-6),
    }
    rows = []
    for side in sides:
        images, exact = [photo / 255 for photo in photos(side, side)], None
        for name, solve in solvers.items():
            with threadpool_limits(1):
                solve(photos(32, 32)[0] / 255, seeds(32))  # the first call imports modules
                start = time.process_time()
                found = np.stack([np.asarray(solve(photo, seeds(side))).ravel() for photo in images])
                seconds = (time.process_time() - start) / len(images)
            error = "reference" if exact is None else f"{abs(found - exact).max():.0e}"
            exact = found if exact is None else exact
            rows.append([f"{side}x{side}", name, seconds, error])
    return table(["grid", "solver", "seconds", "largest error"], rows)


def memory_table(side: int = 512) -> str:
    """How far a forward and a backward pass raise the peak resident memory of a fresh process."""
    rows = []
    for tolerance in (1e-2, 1e-6, 1e-10):
        # A spawned process would inherit this one's peak.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            seconds, megabytes = pool.submit(_forward_and_backward, side, tolerance).result()
        rows.append([f"{tolerance:.0e}", f"{seconds:.2f}", f"{megabytes:.0f}"])
    return table(["tolerance", "forward and backward, seconds", "added peak memory, MB"], rows)


def _forward_and_backward(side: int, tolerance: float) -> tuple[float, float]:
    torch.set_num_threads(1)
    photo = torch.from_numpy(photos(side, side)[1] / 255).requires_grad_()
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    ours(photo, seeds(side), tolerance).square().sum().backward()
    return time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def tables() -> str:
    return f"{speed_table()}\n\n{memory_table()}"
