"""Redraw Li's Fig. 7 and Jiang's Fig. 6 on SOD: python -m experiments.figures.precision_recall [--reuse]"""

import sys
from functools import partial

from matplotlib.figure import Figure

from experiments.accuracy.baselines import Explained
from experiments.accuracy.papers import jiang_parts, li_parts
from experiments.accuracy.rows import Row
from experiments.accuracy.scoring import Scorer
from experiments.figures.drawing import PICTURES

LI_MAPS = {"both maps": "fused", "the SVM map": "svm", "the hypergraph map": "hypergraph"}


def draw(score: Scorer, panels: dict[str, dict[str, Row]], name: str) -> None:
    """One panel of curves for each title."""
    figure = Figure(figsize=(4.2 * len(panels), 3.8), layout="constrained")
    for axis, (title, rows) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for label, row in rows.items():
            curves = score(*row, "SOD")
            axis.plot(curves["recall"], curves["precision"], label=label)
        axis.set(title=title, xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0.2, 0.9))
        axis.grid(alpha=0.3)
        axis.legend(loc="lower left")
    figure.savefig(PICTURES / name, dpi=80)


def main(score: Scorer) -> None:
    plain = {
        label: (f"{key} as printed", partial(Explained, key, "chm", preset="paper"))
        for label, key in LI_MAPS.items()
    }
    printed, default = (
        {label: parts[label] for label in LI_MAPS} for parts in (li_parts(preset="paper"), li_parts())
    )
    draw(
        score,
        {"as printed, before propagation": plain, "as printed": printed, "by default": default},
        "li-fusion.png",
    )
    draw(score, {"as printed": jiang_parts(preset="paper"), "by default": jiang_parts()}, "jiang-priors.png")


if __name__ == "__main__":
    main(Scorer(reuse="--reuse" in sys.argv))
