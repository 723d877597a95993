"""The untrained ``HarmonicRefiner`` against bilinear upsampling, on a network's maps shrunk 16 times."""

import torch
from torch.nn.functional import adaptive_avg_pool2d

from experiments.common.datasets import data_folder, dataset
from experiments.common.tables import table
from torchsal import read_map
from torchsal.functional.maps import enlarge
from torchsal.metrics import SaliencyScores
from torchsal.nn import HarmonicRefiner

KEYS = ("max_f", "mae", "iou")


@torch.no_grad()
def compare() -> str:
    """Scores on SOD of the maps that the DSS network made of it."""
    photos, refiner = dataset("SOD"), HarmonicRefiner()
    scores: dict[str, SaliencyScores] = {}
    for pair, (image, mask) in zip(photos.pairs, photos, strict=True):
        size = image.shape[-2:]
        full = read_map(data_folder("SOD-maps-DSS") / f"{pair.mask.stem}.png")[None]
        small = adaptive_avg_pool2d(full, [side // 16 for side in size])
        logits = small.logit(1 / 255)
        maps = {
            "bilinear, of the probabilities": enlarge(small, *size),
            "bilinear, of the logits": enlarge(logits, *size).sigmoid(),
            "`HarmonicRefiner`, untrained": refiner(logits, image[None]).sigmoid(),
            "the maps before shrinking": full,
        }
        for name, saliency in maps.items():
            scores.setdefault(name, SaliencyScores(KEYS)).update(saliency, mask[None])
    rows = [[name, *(f"{metric.compute()[key]:.4f}" for key in KEYS)] for name, metric in scores.items()]
    return table(["upsampling", *KEYS], rows)
