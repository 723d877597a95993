"""Draw the detectors at work on public-domain photos: python -m experiments.figures.demo FILE"""

import sys
from pathlib import Path

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.figure import Figure
from skimage.segmentation import mark_boundaries
from torch import Tensor

import torchsal
from experiments.common.timing import photo_batch

MAPS = ["svm", "hypergraph", "chm", "submodular", "compact"]


def coloured(labels: Tensor) -> np.ndarray:
    return colormaps["tab20"](labels.unique(return_inverse=True)[1].numpy() % 20)


@torch.no_grad()
def panels(image: Tensor) -> dict[str, np.ndarray]:
    """The pictures of one photo (1,3,H,W), by their titles."""
    found = {name: torchsal.create_model(name).explain(image) for name in MAPS}
    photo = image[0].permute(1, 2, 0).numpy()

    def full_size(labels: Tensor) -> Tensor:
        return torch.nn.functional.interpolate(labels[None].float(), image.shape[-2:], mode="nearest-exact")[
            0, 0
        ].long()

    superpixels = full_size(found["hypergraph"]["labels"])
    hyperedge_of = found["hypergraph"]["incidence"][0].chunk(2, -1)[1].argmax(-1)
    return {
        "photo": photo,
        "superpixels": mark_boundaries(photo, superpixels.numpy()),
        "hyperedges": coloured(hyperedge_of[superpixels]),
        "facility regions": coloured(full_size(found["submodular"]["regions"])),
    } | {name: found[name]["map"][0, 0].numpy() for name in MAPS}


def main(path: Path) -> None:
    rows = [panels(image[None]) for image in photo_batch(4)[1:]]
    figure = Figure(figsize=(2 * len(rows[0]), 1.55 * len(rows) + 0.3), layout="constrained")
    for axes, row in zip(figure.subplots(len(rows), len(rows[0])), rows, strict=True):
        for axis, (title, picture) in zip(axes, row.items(), strict=True):
            axis.imshow(picture, cmap="gray", vmin=0, vmax=1)
            axis.set_title(title if row is rows[0] else "", fontsize=15)
            axis.set_axis_off()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
    print(f"wrote {path}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
