"""The solvers beside other libraries, on problems of the sizes that the detectors pose."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import chain

import numpy as np
import scipy.linalg
import torch
from sklearn.cluster import MeanShift
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from experiments.benchmarks.lazy_greedy import lazy_greedy
from experiments.benchmarks.subjects import Size, graph, nodes, top_row
from experiments.common.tables import earlier_rows, table
from experiments.common.timing import best_of, median_seconds, milliseconds, photo_batch
from torchsal import functional
from torchsal.nn import SLIC

type Contest = tuple[str, str, Callable[[], object], str, Callable[[], object]]

HEADER = ["", "problem", "other library", "its ms", "our speed-up"]


def mean_shift_contests() -> Iterator[Contest]:
    points = nodes(Size())[0]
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
        affinity, values, labeled = graph(Size(batch)), nodes(Size(batch)), top_row(Size(batch))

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
    def in_numpy(profits: np.ndarray) -> list[list[int]]:
        return [lazy_greedy(profit, 0.0, 16) for profit in profits]

    def in_submodlib(profits: np.ndarray) -> None:
        from submodlib import FacilityLocationFunction

        for profit in profits:
            objective = FacilityLocationFunction(len(profit), "dense", False, sijs=profit)
            objective.maximize(16, "LazyGreedy", show_progress=False)

    peers = {"the paper's lazy evaluation in NumPy": in_numpy}
    if find_spec("submodlib"):
        peers["submodlib (C++), lazy"] = in_submodlib
    for batch in (1, 32):
        profits = functional.harmonic_profits(graph(Size(batch)), nodes(Size(batch))[..., 0], 0.05, 3.0)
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
    from torch_scatter import scatter

    image = photo_batch()
    labels = SLIC()(image).labels
    for reduce in ("mean", "max"):
        ours = partial(functional.pool, image, labels, 300, reduce)
        peer = partial(scatter, image.flatten(2), labels.view(1, 1, -1), 2, dim_size=300, reduce=reduce)
        yield "pool", f"{reduce} of 400x300 over 300 regions", ours, "torch-scatter", peer


def solvers(only: str | None) -> str:
    rows = _race(chain(mean_shift_contests(), svm_contests(), harmonic_contests(), facility_contests()), only)
    if only is None and not find_spec("submodlib"):
        rows += earlier_rows("performance.md", "solvers", "submodlib")
    return table(HEADER, rows)


def pooling(only: str | None) -> str:
    return table(HEADER, _race(pooling_contests(), only))


@torch.inference_mode()
def _race(contests: Iterator[Contest], only: str | None) -> list[list[str]]:
    rows = []
    for name, problem, ours, peer_name, peer in contests:
        if only in (None, name):
            with threadpool_limits(1):
                own, other = best_of(*(partial(median_seconds, call, 0.1, 0) for call in (ours, peer)))
            cells = [peer_name, milliseconds(other), f"{other / own:.1f}x"]
            rows.append([f"`{name}`", problem, *cells])
    return rows
