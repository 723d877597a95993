"""What fitting the papers' constants does in domains unlike DUTS: cars in a studio, and polyps."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from torch import nn

import torchsal
from experiments.accuracy.scoring import Scorer
from experiments.common.datasets import data_folder
from experiments.common.tables import table
from experiments.train_shipped import CONFIGS
from torchsal.cli import fit

KEYS = ["max_f", "mae"]
SETS = {  # what a fit is given, by the unseen set that scores it
    "Cars": {"train": "Cars-val"},
    "Polyps": {"train": "Polyps-train", "val": "Polyps-val"},
}


def compare(score: Scorer) -> str:
    def row(label: str, build: Callable[[str], nn.Module]) -> list[object]:
        found = [score(label, partial(build, unseen), unseen) for unseen in SETS]
        return [label, *(each[key] for each in found for key in KEYS)]

    rows = [
        row("`chm`", lambda _: torchsal.create_model("chm")),
        row("`omega`", partial(fitted, "omega")),
        row("`omega`, with ω_e alone", partial(fitted, "omega", extra="--train.parameters=omega_e")),
        row("`submodular` as printed", lambda _: torchsal.create_model("submodular", preset="paper")),
        row("`theta`", partial(fitted, "theta")),
    ]
    return table(["", *(f"{unseen} {key}" for unseen in SETS for key in KEYS)], rows)


def fitted(config: str, unseen: str, extra: str = "--seed=0") -> nn.Module:
    data = [f"--data.{part}={data_folder(name)}" for part, name in SETS[unseen].items()]
    with TemporaryDirectory() as out:
        fit.main([f"--config={CONFIGS / config}.yaml", f"--out={out}", *data, extra])
        return torchsal.load_model(Path(out) / "weights.pt")
