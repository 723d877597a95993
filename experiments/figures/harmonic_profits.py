"""Redraw Jiang's Fig. 2 on two kinds of profit: python -m experiments.figures.harmonic_profits"""

import math

import torch
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score
from torch import Tensor

from experiments.figures.drawing import PICTURES
from torchsal.functional import harmonic_profits, open_facilities
from torchsal.functional.jiang.graphs import knn_affinity

POINTS = 100  # in each of three clusters


def point_sets() -> list[Tensor]:
    """Three rings, and three interleaved arcs."""
    noise = 0.04 * torch.randn(2, 3 * POINTS, 2, generator=torch.Generator().manual_seed(0))
    turn = torch.arange(POINTS) * 2 * math.pi / POINTS
    rings = [radius * torch.stack([turn.cos(), turn.sin()], 1) for radius in (0.4, 1.2, 2.0)]
    arcs = [
        torch.stack([(turn / 2).cos() + 1.3 * index, (-1) ** index * ((turn / 2).sin() - 0.15)], 1)
        for index in range(3)
    ]
    return [torch.cat(rings) + noise[0], torch.cat(arcs) + noise[1]]


def main() -> None:
    figure = Figure(figsize=(13, 5), layout="constrained")
    truth = torch.arange(3 * POINTS) // POINTS
    for axes, points in zip(figure.subplots(2, 5), point_sets(), strict=True):
        gaps = torch.cdist(points, points).double().square()
        weights = knn_affinity(gaps, torch.ones_like(gaps, dtype=torch.bool), 7)
        harmonic = harmonic_profits(weights, torch.ones(len(points)), 0.0, 1e-4)
        raw = torch.exp(-gaps / 2)
        order = open_facilities(harmonic, 0.0, 3, 0.0).order
        for step, axis in enumerate(axes[:3]):
            served = harmonic[:, order[:step]].amax(1, keepdim=True) if step else 0
            axis.scatter(*points.T, c=(harmonic - served).relu().sum(0), s=8)
            axis.scatter(*points[order[step]], s=160, facecolors="none", edgecolors="red", linewidths=2)
            axis.set_title(f"marginal gain, step {step + 1}")
        for axis, (title, profit) in zip(
            axes[3:], {"harmonic": harmonic, "raw weights": raw}.items(), strict=True
        ):
            found = open_facilities(profit, 0.0, 3, 0.0)
            regions = found.regions.argmax(-1)
            axis.scatter(*points.T, c=regions, s=8, cmap="Dark2")
            axis.scatter(*points[found.order].T, s=160, facecolors="none", edgecolors="red", linewidths=2)
            axis.set_title(f"{title}: ARI {adjusted_rand_score(truth, regions):.2f}")
        for axis in axes:
            axis.set(aspect="equal", xticks=[], yticks=[])
    figure.savefig(PICTURES / "harmonic-profits.png", dpi=70)


if __name__ == "__main__":
    main()
