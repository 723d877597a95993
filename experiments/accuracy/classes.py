"""``HarmonicRefiner`` beside its peers on the logits of networks with many classes.

python -m experiments.accuracy.classes
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import maximum_filter, minimum_filter
from torch import Tensor
from torch.nn.functional import nll_loss

import torchsal
from experiments.common.datasets import data_folder
from experiments.common.tables import publish, table
from experiments.common.upsamplers import Upsampler, bilinear, dense_crf, guided_filter, refiner
from experiments.training.network_errors import class_logits, validation_pairs
from experiments.training.outline_cases import IGNORED
from torchsal.nn import HarmonicRefiner


class Case(NamedTuple):
    logits: Tensor  # (1,C,h,w)
    image: Tensor  # (1,3,H,W)
    labels: Tensor  # (1,H,W)


def street_cases(data: str, network: str) -> Iterator[Case]:
    """The photos of a part of CamVid, with the stored logits of ``"vit"`` or ``"cnn"``."""
    folder = data_folder(data)
    for path in sorted((folder / "images").iterdir()):
        logits = torch.from_numpy(np.load(folder / network / f"{path.stem}.npy")).float()
        labels = torch.from_numpy(np.array(Image.open(folder / "masks" / f"{path.stem}.png"))).long()
        yield Case(logits[None], torchsal.read_image(path)[None], labels[None])


def object_cases(network: str) -> Iterator[Case]:
    """A quarter of DUTS-val, with its objects sorted into classes.

    python -m experiments.accuracy.classes
    """
    stored = class_logits()
    for index, pair in enumerate(validation_pairs(), -len(validation_pairs())):
        labels = torchsal.read_mask(pair.mask) * stored["kind"][index]
        yield Case(stored[network][index][None].float(), torchsal.read_image(pair.image)[None], labels)


def measure(upsample: Upsampler, cases: Iterable[Case]) -> tuple[float, float]:
    """Mean IoU and boundary IoU: summed over the set for each class, then averaged over the classes.

    python -m experiments.accuracy.classes
    """
    totals = 0
    for logits, image, labels in cases:
        found, truth = upsample(logits, image)[0].argmax(0).numpy(), labels[0].numpy()
        known, count = truth != IGNORED, logits.size(1)
        totals += np.array(
            [
                _overlaps(found, truth, known, known, count),
                _overlaps(found, truth, known & _band(found), known & _band(truth), count),
            ]
        )
    return tuple(float((common[union > 0] / union[union > 0]).mean()) for common, union in totals)


def _band(labels: np.ndarray) -> np.ndarray:
    """The pixels that have another label within 0.5% of the diagonal."""
    side = 2 * max(round(0.005 * np.hypot(*labels.shape)), 1) + 1
    return maximum_filter(labels, side) != minimum_filter(labels, side)


def _overlaps(
    found: np.ndarray, truth: np.ndarray, in_found: np.ndarray, in_truth: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's intersection and union, between the chosen pixels of two label maps."""
    common, first, second = (
        np.bincount(labels, minlength=count)
        for labels in (truth[in_found & in_truth & (found == truth)], found[in_found], truth[in_truth])
    )
    return common, first + second - common


def trained_on(cases: Sequence[Case], steps: int = 800, lr: float = 3e-4) -> HarmonicRefiner:
    """A trainable refiner, taught to raise the true class's probability.

    Cross-entropy would be ruled by the network's sure mistakes, which no refiner can mend.
    """
    known = torch.cat([labels[labels != IGNORED] for _, _, labels in cases])
    weights = known.bincount().float().rsqrt()
    random.seed(0)
    layer = HarmonicRefiner(trainable=True)
    optimiser = torch.optim.Adam(layer.parameters(), lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for logits, image, labels in random.choices(cases, k=steps):
        optimiser.zero_grad()
        nll_loss(layer(logits, image).softmax(1), labels, weights, ignore_index=IGNORED).backward()
        optimiser.step()
        schedule.step()
    return layer


def compare() -> str:
    networks = ("vit", "cnn")
    columns = {
        f"{data}, {network}": list(source(network))
        for data, source in [
            ("CamVid", partial(street_cases, "CamVid")),
            ("CamVid-val", partial(street_cases, "CamVid-val")),
            ("DUTS-val", object_cases),
        ]
        for network in networks
    }
    methods = {
        "bilinear": bilinear,
        "guided filter": partial(guided_filter, radius=0.01, eps=1e-4),
        "DenseCRF": partial(dense_crf, reach=0.015, levels=10),
        "`HarmonicRefiner`": refiner,
        "the same, trained on CamVid-train": trained_on(
            [case for network in networks for case in street_cases("CamVid-train", network)]
        ),
    }
    with torch.no_grad():
        rows = [
            [name, *("{:.3f} / {:.3f}".format(*measure(method, cases)) for cases in columns.values())]
            for name, method in methods.items()
        ]
    return table(["", *columns], rows)


if __name__ == "__main__":
    publish("refiner.md", "classes", compare())
