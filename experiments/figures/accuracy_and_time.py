"""Plot each model's accuracy against its time: python -m experiments.figures.accuracy_and_time [--reuse]"""

import sys
from functools import partial

import torch
from matplotlib.figure import Figure

from experiments.accuracy.rows import every_model
from experiments.accuracy.scoring import Scorer
from experiments.common.timing import best_of, median_seconds, photo_batch, yardstick
from experiments.figures.drawing import PICTURES

# Each panel's set and score, and the peers' time in Y and value; docs/results.md gives their sources.
PANELS = {
    ("ECSSD", "max_f"): {
        "MB+": (0.11, 0.683),
        "GMR": (0.48, 0.668),
        "RBD": (0.62, 0.669),
        "RC": (1.0, 0.685),
    },
    ("DUTS-TE", "max_f_of_mean_pr"): {"U2-Netp": (4.6, 0.852), "U2-Net": (10.9, 0.873)},
}


@torch.inference_mode()
def time_in_y(model: torch.nn.Module) -> float:
    seconds, unit = best_of(
        partial(median_seconds, partial(model, photo_batch()), 0.2, 1), yardstick, rounds=2
    )
    return seconds / unit


def main(score: Scorer) -> None:
    torch.set_num_threads(1)
    rows = [row for row in every_model() if "svm" not in row[0] and "tuned" not in row[0]]  # for legibility
    times = [time_in_y(build()) for _, build in rows]
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    for axis, ((data, key), peers) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        ours = {
            row[0].replace("`", ""): (time, score(*row, data)[key])
            for row, time in zip(rows, times, strict=True)
        }
        for label, points, marker in (("torchsal", ours, "o"), ("peers", peers, "s")):
            axis.scatter(*zip(*points.values(), strict=True), marker=marker, label=label)
            for name, point in points.items():
                side, offset = (
                    ("right", -5) if name in ("fused-fast", "GMR", "deep-labelfree") else ("left", 5)
                )
                axis.annotate(name, point, (offset, -3), textcoords="offset points", fontsize=9, ha=side)
        axis.set(title=data, xscale="log", xlim=(0.012, 30), xlabel="time for one photo, in Y", ylabel=key)
        axis.xaxis.set_major_formatter("{x:g}")
        axis.grid(alpha=0.3)
        axis.legend(loc="lower right")
    figure.savefig(PICTURES / "accuracy-and-time.png", dpi=90)


if __name__ == "__main__":
    main(Scorer(reuse="--reuse" in sys.argv))
