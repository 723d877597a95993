"""The recipe of docs/few-shot.md beside fine-tuning, from the same ten photos."""

import shutil
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

import torchsal
from experiments.accuracy.scoring import measure
from experiments.common import pages
from experiments.common.datasets import dataset
from experiments.common.tables import DOCS, table
from torchsal._ops.resampling import enlarge
from torchsal.cli import fit


def lay_out_ten_photos() -> None:
    """In the current folder, as the page's example expects them."""
    for pair in dataset("Polyps-train").pairs[::3]:
        for folder, path in (("images", pair.image), ("masks", pair.mask)):
            Path("data", folder).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, Path("data", folder))
    shutil.copy(pair.image, "photo.jpg")


def timed[Result](work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def bilinear(logits: Tensor, photos: Tensor) -> Tensor:
    return enlarge(logits, *photos.shape[2:])


def compare(data: str = "Polyps") -> str:
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder, chdir(folder):
        lay_out_ten_photos()
        recipe = pages.run(pages.examples(DOCS / "few-shot.md"))
        samples, describing = timed(partial(recipe["learn"], "data"))
        solving = timed(partial(recipe["svm"], *samples))[1]
        tuning = timed(partial(fit.main, ["--config=fine-tune", "--data.train=data", "--out=run"]))[1]
        rows = [
            ("`fit --config fine-tune`", measure(torchsal.load_model("run/weights.pt"), data, ""), tuning)
        ]
    for label, refiner in (
        ("the recipe with bilinear upsampling", bilinear),
        ("the recipe", recipe["refiner"]),
    ):
        recipe["segment"].__wrapped__.__globals__["refiner"] = refiner
        scores = measure(lambda photos: recipe["segment"](photos[0], samples)[None].float(), data, label)
        rows.append((label, scores, describing + solving))
    return table(
        ["", "IoU", "seconds"], ([label, scores["iou"], f"{spent:.1f}"] for label, scores, spent in rows)
    )
