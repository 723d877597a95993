"""The untrained detectors on the photos of DUTS-TE whose object is small."""

import torch

import torchsal
from experiments.accuracy.baselines import CentreBlob
from experiments.accuracy.rows import model
from experiments.common.datasets import dataset
from experiments.common.tables import table
from torchsal.metrics import SaliencyScores

SMALL = 0.05  # of the frame
KEYS = ["max_f", "mae"]


@torch.inference_mode()
def compare() -> str:
    rows = [("centre blob", CentreBlob), model("hypergraph"), model("chm"), model("submodular")]
    detectors = {label: (build(), SaliencyScores(KEYS)) for label, build in rows}
    photos = 0
    for pair in dataset("DUTS-TE").pairs:
        mask = torchsal.read_mask(pair.mask)[None]
        if 0 < mask.count_nonzero() < SMALL * mask.numel():
            image, photos = torchsal.read_image(pair.image)[None], photos + 1
            for detector, scores in detectors.values():
                scores.update(detector(image), mask)
    results = {label: scores.compute() for label, (_, scores) in detectors.items()}
    return table(
        [f"{photos} photos", *KEYS],
        ([label, *(found[key].item() for key in KEYS)] for label, found in results.items()),
    )
