"""Where a training step of each model spends its time, on one thread.

TORCHSAL_DATA=DATA python -m experiments.benchmarks.training_steps [MODEL ...]
"""

import logging
import sys
import time
from collections import Counter
from typing import Any

import torch
from pytorch_lightning import Callback

import torchsal
from experiments.common.datasets import data_folder
from experiments.common.tables import table
from torchsal.data.augment import Augment
from torchsal.data.labelled_sets import LabelledSet
from torchsal.lightning import SaliencyDataModule, SaliencyModule
from torchsal.lightning.feature_cache import FeatureCache
from torchsal.lightning.trainer import running_trainer

BATCH, WARM_UP, STEPS = 8, 1, 3
STAGES = ("loading", "forward and loss", "backward", "optimiser")


class Stopwatch(Callback):
    """Adds the processor time since the last hook to the stage that has just ended."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self.steps, self.last = 0, 0.0

    def lap(self, stage: str) -> None:
        now = time.process_time()
        self.seconds[stage] += (now - self.last) * (self.steps >= WARM_UP)
        self.last = now

    def on_train_epoch_start(self, *_: Any) -> None:
        self.lap("between epochs")

    def on_train_batch_start(self, *_: Any) -> None:
        self.lap("loading")

    def on_before_backward(self, *_: Any) -> None:
        self.lap("forward and loss")

    def on_after_backward(self, *_: Any) -> None:
        self.lap("backward")

    def on_train_batch_end(self, *_: Any) -> None:
        self.lap("optimiser")
        self.steps += 1


def step_times(name: str, data: SaliencyDataModule, *callbacks: Callback) -> list[str]:
    """Milliseconds a photo in each stage."""
    watch = Stopwatch()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    options = {"max_steps": WARM_UP + STEPS, "gradient_clip_val": 1, "callbacks": [watch, *callbacks]}
    with running_trainer(**options, **quiet) as trainer:
        trainer.fit(SaliencyModule(torchsal.create_model(name)), data)
    return [f"{1000 * watch.seconds[stage] / STEPS / BATCH:.1f}" for stage in STAGES]


def main() -> None:
    torch.set_num_threads(1)
    logging.disable(logging.INFO)
    folder = data_folder("DUTS-train")
    names = sorted(path.stem for path in (folder / "masks").iterdir())[:BATCH]
    photos = LabelledSet(folder, only=frozenset(names))
    data = SaliencyDataModule(photos, batch_size=BATCH, augment=Augment(flip=0))
    rows = []
    for name in sys.argv[1:] or torchsal.list_models():
        rows.append([f"`{name}`", *step_times(name, data)])
        if hasattr(torchsal.create_model(name), "backbone"):
            rows.append([f"`{name}`, features cached", *step_times(name, data, FeatureCache())])
    print(table(["ms a photo", *STAGES], rows))


if __name__ == "__main__":
    main()
