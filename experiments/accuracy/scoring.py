"""Whole-set scores of one detector, kept in out/scores."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from tqdm import tqdm

from experiments.common.datasets import dataset
from torchsal.metrics import SaliencyScores

KEYS = ["max_f", "max_f_of_mean_pr", "mae", "iou", "voc_overlap", "adaptive_f"]


@dataclass
class Scorer:
    """With ``reuse``, scores that an earlier run stored are not measured again."""

    reuse: bool
    folder: Path = Path("out/scores")

    def __post_init__(self) -> None:
        self.fresh: set[Path] = set()

    def __call__(self, label: str, build: Callable[[], nn.Module], data: str) -> dict[str, Any]:
        path = self.folder / data / f"{re.sub(r'[^a-zA-Z0-9=.]+', '-', label).strip('-')}.json"
        if not (path in self.fresh or (self.reuse and path.exists())):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(measure(build(), data, label)))
            self.fresh.add(path)
        return json.loads(path.read_text())


@torch.inference_mode()
def measure(model: nn.Module, data: str, label: str) -> dict[str, Any]:
    scores = SaliencyScores(KEYS, curves=True)
    for image, mask in tqdm(dataset(data), f"{label} on {data}", leave=False, disable=None):
        scores.update(model(image[None]), mask[None])
    return {key: value.tolist() for key, value in scores.compute().items()}
