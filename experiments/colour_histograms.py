"""Make the rg histograms of the colour prior from DUTS-train: python -m experiments.colour_histograms"""

import torch

from experiments.common.datasets import dataset
from torchsal.functional.jiang.priors import chromaticity
from torchsal.models.jiang.priors import HISTOGRAMS

BINS = 96


def main() -> None:
    counts = torch.zeros(2 * BINS * BINS, dtype=torch.long)
    for image, mask in dataset("DUTS-train"):
        r, g = (chromaticity(image[None])[0] * BINS).long().clamp(max=BINS - 1)
        counts += torch.bincount(((~mask[0] * BINS + r) * BINS + g).flatten(), minlength=len(counts))
    histograms = counts.view(2, BINS, BINS)
    torch.save((histograms / histograms.sum((1, 2), keepdim=True)).float(), HISTOGRAMS)


if __name__ == "__main__":
    main()
