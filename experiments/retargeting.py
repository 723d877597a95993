"""How much of the labelled object each method keeps at half width, and how long retargeting takes.

TORCHSAL_DATA=DATA python -m experiments.retargeting [--model NAME] [--data SOD]
"""

import argparse
import statistics
from collections import defaultdict
from itertools import islice

import numpy as np
import torch
from kornia.color import rgb_to_grayscale
from torch import Tensor

import torchsal
from experiments.common.datasets import data_folder
from experiments.common.tables import table
from experiments.common.timing import median_seconds, photo_batch, yardstick
from torchsal.apps import best_window, retarget
from torchsal.apps.retargeting import retarget_layers
from torchsal.apps.seams import carve_seams
from torchsal.data.pairs import find_pairs


def gradient_carving(image: Tensor, mask: Tensor, width: int) -> Tensor:
    """Avidan and Shamir's seams, by the gradient magnitude of the original photo."""
    energy = sum(slope.abs() for slope in torch.gradient(rgb_to_grayscale(image)[0])).numpy()
    _, kept = next(islice(carve_seams(np.zeros_like(energy), energy), image.shape[2] - width - 1, None))
    return mask[0].gather(1, torch.from_numpy(kept).long())


def halved_masks(image: Tensor, saliency: Tensor, mask: Tensor) -> dict[str, Tensor]:
    """The labels, put through each way of halving the photo's width."""
    height, width = image.shape[1], image.shape[2] // 2
    _, left = best_window(saliency, width=width, height=height)
    return {
        "`retarget`": retarget_layers(mask, image, saliency, width, height),
        "`crop`": mask.narrow(2, left, width),
        "centre crop": mask.narrow(2, (image.shape[2] - width) // 2, width),
        "gradient seam carving": gradient_carving(image, mask, width),
    }


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="fused")
    parser.add_argument("--data", default="SOD", help="a folder in TORCHSAL_DATA")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model = torchsal.create_model(arguments.model)

    shares = defaultdict(list)
    for pair in find_pairs(data_folder(arguments.data)):
        image, mask = torchsal.read_image(pair.image), torchsal.read_mask(pair.mask)
        if mask.any():
            for method, kept in halved_masks(image, model(image[None])[0], mask.float()).items():
                shares[method].append(float(kept.sum() / mask.sum()))
    rows = [[method, statistics.mean(values)] for method, values in shares.items()]
    print(table(["method", "labelled object pixels kept"], rows), end="\n\n")

    def seconds(image: Tensor, blank: bool) -> float:
        return median_seconds(
            lambda: retarget(image, model(image) * (not blank), width=200, height=300), 1, 1
        )

    for case, blank in (("usual", False), ("all 200 seams carved", True)):
        time = statistics.mean(seconds(image, blank) for image in photo_batch(4).split(1))
        print(f"400x300 to 200x300, model included, {case}: {time / yardstick():.1f} Y")


if __name__ == "__main__":
    main()
