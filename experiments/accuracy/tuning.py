"""What fitting one of the papers' constants does in a domain unlike DUTS: cars in a studio."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

import torchsal
from experiments.accuracy.scoring import Scorer
from experiments.common.datasets import data_folder
from experiments.common.tables import table
from experiments.train_shipped import CONFIGS
from torchsal.cli import fit
from torchsal.nn import paper_parameters

KEYS = ["max_f", "mae", "voc_overlap"]


def compare(score: Scorer) -> str:
    rows, cars = [], data_folder("Cars-val")
    for config in ("omega", "theta"):
        path = CONFIGS / f"{config}.yaml"
        settings = yaml.safe_load(path.read_text())
        (constant,) = settings["train"]["parameters"]
        with TemporaryDirectory() as out:
            fit.main([f"--config={path}", f"--out={out}", f"--data.train={cars}", f"--data.val={cars}"])
            builds = {
                "before": partial(torchsal.create_model, settings["model"], **settings.get("options", {})),
                "after": partial(torchsal.load_model, Path(out) / "weights.pt"),
            }
            for when, build in builds.items():
                label = f"`{config}`, {when}"
                (value,) = (
                    part for name, part in paper_parameters(build()).items() if name.endswith(constant)
                )
                shown = ", ".join(f"{number:.2g}" for number in value.flatten().tolist())
                rows.append([label, shown, *(score(label, build, "Cars")[key] for key in KEYS)])
    return table(["", "the constant", *(f"Cars {key}" for key in KEYS)], rows)
