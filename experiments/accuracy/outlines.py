"""``HarmonicRefiner`` beside its peers: how near each brings coarse logits to the true outline."""

import statistics
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

import torchsal
from experiments.common.datasets import data_folder, dataset
from experiments.common.tables import earlier_rows, table
from experiments.common.upsamplers import OPTIONAL_PACKAGES, SETTINGS, Upsampler
from torchsal.metrics import saliency_scores

COLUMNS = [(data, kind) for data in ("Matting", "Cars") for kind in ("shrunk", "coarse")]
CHOOSING = {"DUTS-val": 16, "Cars-val": 4}  # every so many photos choose a peer's settings
_network = cache(lambda: torchsal.create_model("deep-fast", refine=False))


def shrunk_logits(matte: Tensor) -> Tensor:
    """A matte (1,1,H,W) averaged down to 64 pixels on its long side."""
    size = [round(64 * side / max(matte.shape)) for side in matte.shape[-2:]]
    return adaptive_avg_pool2d(matte, size).logit(0.01)


def cases(data: str, kind: str, step: int = 1) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Logits, photo and true matte. ``coarse`` logits are those of ``deep-fast`` before its refiner."""
    for pair in dataset(data).pairs[::step]:
        image, matte = torchsal.read_image(pair.image)[None], torchsal.read_map(pair.mask)[None]
        if kind == "shrunk":
            yield shrunk_logits(matte), image, matte
        elif data == "DUTS-val":
            yield _network().explain(image)["coarse"], image, matte
        else:
            stored = np.load(data_folder(data) / "coarse" / f"{pair.name}.npy")
            yield torch.from_numpy(stored).float()[None, None], image, matte


def measure(upsample: Upsampler, data: str, kind: str, step: int = 1) -> tuple[float, float]:
    """The mean boundary IoU and the mean alpha error."""
    overlaps, errors = [], []
    for logits, image, matte in cases(data, kind, step):
        found = upsample(logits, image)
        overlaps.append(
            saliency_scores((found >= 0.5).float(), matte > 128 / 255, "boundary_iou")["boundary_iou"].item()
        )
        errors.append((found - matte).abs().mean().item())
    return statistics.mean(overlaps), statistics.mean(errors)


def chosen(name: str) -> Upsampler:
    """The setting with the best outlines on the validation sets; for matting, with the least alpha error."""

    def merit(upsample: Upsampler) -> float:
        if name == "closed-form matting":
            return -measure(upsample, "DUTS-val", "shrunk", CHOOSING["DUTS-val"])[1]
        return sum(
            measure(upsample, data, kind, step)[0]
            for data, step in CHOOSING.items()
            for kind in ("shrunk", "coarse")
        )

    return max(SETTINGS[name], key=merit) if len(SETTINGS[name]) > 1 else SETTINGS[name][0]


def row(name: str) -> Sequence[object]:
    if name in OPTIONAL_PACKAGES and not find_spec(OPTIONAL_PACKAGES[name]):
        return earlier_rows("refiner.md", "outlines", name)[0]
    upsample = chosen(name)
    label = name + "".join(f", {key} {value}" for key, value in upsample.keywords.items() if key not in name)
    first, error = measure(upsample, *COLUMNS[0])
    if name == "closed-form matting":  # it takes many seconds on each car
        return [label, first, "", "", "", "", f"{error:.4f}"]
    overlaps = [first, *(measure(upsample, *column)[0] for column in COLUMNS[1:])]
    return [label, *overlaps, statistics.mean(overlaps), f"{error:.4f}"]


@torch.inference_mode()
def compare() -> str:
    with threadpool_limits(1):
        return table(["", *map(", ".join, COLUMNS), "mean", "alpha error"], map(row, SETTINGS))
