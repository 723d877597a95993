"""``SLIC`` beside scikit-image's, on SOD's masks."""

import numpy as np
import torch
from skimage import segmentation

from experiments.common.datasets import dataset
from experiments.common.tables import table
from torchsal import functional
from torchsal.nn import SLIC


@torch.inference_mode()
def compare() -> str:
    """Achievable segmentation accuracy: the share of pixels that agree with their superpixel's majority."""
    methods = {
        "`SLIC(300)`": lambda image: SLIC(300)(image[None]).labels,
        "scikit-image, asked for 390 to end with as many": lambda image: torch.from_numpy(
            segmentation.slic(image.permute(1, 2, 0).numpy(), 390, 10)
        )[None],
    }
    rows = []
    for name, segment in methods.items():
        found = []
        for image, mask in dataset("SOD"):
            labels = segment(image)
            share, areas = functional.pool(mask[None].float(), labels, int(labels.max()) + 1)
            found.append(
                [(areas > 0).sum(), (torch.maximum(share, 1 - share)[..., 0] * areas).sum() / areas.sum()]
            )
        count, accuracy = np.mean(found, 0)
        rows.append([name, f"{count:.0f}", f"{accuracy:.4f}"])
    return table(["", "superpixels", "achievable accuracy"], rows)
