"""``HarmonicRefiner`` beside its peers on the logits of networks with many classes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import maximum_filter, minimum_filter
from torch import Tensor

import torchsal
from experiments.common.datasets import data_folder, dataset
from experiments.common.upsamplers import Upsampler
from experiments.training.network_errors import class_logits, validation_pairs
from experiments.training.outline_cases import IGNORED


class Case(NamedTuple):
    logits: Tensor  # (1,C,h,w)
    image: Tensor  # (1,3,H,W)
    labels: Tensor  # (1,H,W)


def street_cases(data: str, network: str) -> Iterator[Case]:
    """The photos of a part of CamVid, with the stored logits of ``"vit"`` or ``"cnn"``."""
    for pair in dataset(data).pairs:
        logits = torch.from_numpy(np.load(data_folder(data) / network / f"{pair.name}.npy")).float()
        labels = torch.from_numpy(np.array(Image.open(pair.mask))).long()
        yield Case(logits[None], torchsal.read_image(pair.image)[None], labels[None])


def object_cases(network: str) -> Iterator[Case]:
    """A quarter of DUTS-val, with its objects sorted into classes."""
    stored = class_logits()
    for index, pair in enumerate(validation_pairs(), -len(validation_pairs())):
        labels = torchsal.read_mask(pair.mask) * stored["kind"][index]
        yield Case(stored[network][index][None].float(), torchsal.read_image(pair.image)[None], labels)


def measure(upsample: Upsampler, cases: Iterable[Case]) -> tuple[float, float]:
    """Mean IoU and boundary IoU: summed over the set for each class, then averaged over the classes."""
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
