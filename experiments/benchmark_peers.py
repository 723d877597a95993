"""The solvers and SLIC beside other libraries, on problems of the sizes that the detectors pose."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import scipy.linalg
import torch
from skimage import segmentation
from sklearn.cluster import MeanShift
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from experiments.benchmark_modules import graph, milliseconds, nodes, top_row
from experiments.datasets import dataset
from experiments.lazy_greedy import lazy_greedy
from experiments.tables import table
from experiments.timing import median_seconds, photo_batch
from torchsal import functional
from torchsal.nn import SLIC

Contest = tuple[str, str, Callable[[], object], str, Callable[[], object]]


def mean_shift_contests() -> Iterator[Contest]:
    points = nodes(1)[0]
    peer = MeanShift(bandwidth=0.1, max_iter=10)
    yield (
        "mean_shift",
        "196 points, 10 steps",
        lambda: functional.mean_shift(points, 0.1, 10),
        "scikit-learn (flat kernel)",
        lambda: peer.fit(points.numpy()),
    )


def svm_contests() -> Iterator[Contest]:
    features, labels = torch.rand(52, 25, 192), 2 * (torch.arange(25) == 0).float() - 1
    weights = torch.where(labels > 0, 0.5, 0.01)
    yield (
        "ls_svm",
        "52 windows of 25 patches",
        lambda: functional.ls_svm(features, labels, weights, 0.1),
        "scikit-learn `Ridge`",
        lambda: [Ridge(10).fit(window, labels.numpy(), weights.numpy()) for window in features.numpy()],
    )


def harmonic_contests() -> Iterator[Contest]:
    for batch in (1, 32):
        affinity, values, labeled = graph(batch), nodes(batch), top_row(batch)

        def peer(affinity=affinity, values=values, labeled=labeled) -> None:
            for weights, known, fixed in zip(
                affinity.double().numpy(), values.numpy(), labeled.numpy(), strict=True
            ):
                rows = (np.diag(weights.sum(1)) - weights)[~fixed]
                scipy.linalg.solve(rows[:, ~fixed], -rows[:, fixed] @ known[fixed], assume_a="pos")

        yield (
            "harmonic_solve",
            f"{batch} x 196 nodes",
            partial(functional.harmonic_solve, affinity, values, labeled),
            "SciPy",
            peer,
        )


def facility_contests() -> Iterator[Contest]:
    from submodlib import FacilityLocationFunction

    def in_numpy(profits: np.ndarray) -> list[list[int]]:
        return [lazy_greedy(profit, 0.0, 16) for profit in profits]

    def in_submodlib(profits: np.ndarray) -> None:
        for profit in profits:
            objective = FacilityLocationFunction(len(profit), "dense", False, sijs=profit)
            objective.maximize(16, "LazyGreedy", show_progress=False)

    peers = {"the paper's lazy evaluation in NumPy": in_numpy, "submodlib (C++), lazy": in_submodlib}
    for batch in (1, 32):
        profits = functional.harmonic_profits(graph(batch), nodes(batch)[..., 0], 0.05, 3.0)
        ours = partial(functional.facility_location, profits, 0.0, 16)
        if list(map(sorted, in_numpy(profits.numpy()))) != [row.nonzero()[:, 0].tolist() for row in ours()]:
            raise AssertionError("lazy evaluation opened other sites")
        for name, peer in peers.items():
            yield (
                "facility_location",
                f"{batch} x 16 of 196 sites",
                ours,
                name,
                partial(peer, profits.numpy()),
            )


def pooling_contests() -> Iterator[Contest]:
    if find_spec("torch_scatter"):
        from torch_scatter import scatter_mean

        image = photo_batch()
        labels = SLIC()(image).labels
        peer = partial(scatter_mean, image.flatten(2), labels.view(1, 1, -1), 2, dim_size=300)
        yield (
            "pool",
            "400x300, 300 regions",
            partial(functional.pool, image, labels, 300),
            "torch-scatter",
            peer,
        )


@torch.inference_mode()
def solvers(only: str | None) -> str:
    rows = []
    for contests in (
        mean_shift_contests,
        svm_contests,
        harmonic_contests,
        facility_contests,
        pooling_contests,
    ):
        for name, problem, ours, peer_name, peer in contests():
            if only in (None, name):
                with threadpool_limits(1):
                    own, other = median_seconds(ours, 0.3), median_seconds(peer, 0.3)
                rows.append(
                    [
                        f"`{name}`",
                        problem,
                        milliseconds(own),
                        peer_name,
                        milliseconds(other),
                        f"{other / own:.1f}",
                    ]
                )
    return table(["", "problem", "ms", "peer", "its ms", "times as fast"], rows)


@torch.inference_mode()
def slic_accuracy(only: str | None) -> str:
    """Achievable segmentation accuracy: the share of pixels that agree with their superpixel's majority."""
    methods = {
        "`SLIC(300)`": lambda image: SLIC(300)(image[None]).labels,
        "scikit-image, asked for 390 to end with as many": lambda image: torch.from_numpy(
            segmentation.slic(image.permute(1, 2, 0).numpy(), 390, 10)
        )[None],
    }
    rows = []
    for name, segment in methods.items() if only in (None, "SLIC") else ():
        found = []
        for image, mask in dataset("SOD"):
            labels = segment(image)
            share, areas = functional.pool(mask[None].float(), labels, int(labels.max()) + 1)
            found.append(
                [(areas > 0).sum(), (torch.maximum(share, 1 - share)[..., 0] * areas).sum() / areas.sum()]
            )
        count, accuracy = np.mean(found, 0)
        rows.append([name, f"{count:.0f}", f"{accuracy:.4f}"])
    return table(["", "superpixels", "achievable accuracy"], rows)
