"""Score cut-outs beside pymatting: python -m experiments.accuracy.mattes"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from pymatting import estimate_alpha_cf, estimate_foreground_ml
from torch import Tensor

import torchsal
from experiments.common.datasets import data_folder, dataset
from experiments.common.tables import publish, table
from torchsal import apps
from torchsal._ops.resampling import enlarge, resize

SHRUNK = 64  # the long side of the coarse map that every method starts from


def as_array(picture: Tensor) -> np.ndarray:
    return picture.permute(1, 2, 0).squeeze(2).double().numpy()


def as_tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.atleast_3d(array)).permute(2, 0, 1).float()


def composites() -> Iterator[tuple[Tensor, Tensor]]:
    """Each object of Matting laid on a texture, and its true RGBA.

    The set has no foreground colours, so they are pymatting's estimate from the true matte.
    """
    textures = torchsal.data.find_images(data_folder("Textures-val"))[::3]
    for pair, texture in zip(dataset("Matting").pairs, textures, strict=False):
        photo, alpha = torchsal.read_image(pair.image), torchsal.read_map(pair.mask)
        colours = as_tensor(estimate_foreground_ml(as_array(photo), as_array(alpha)))
        backdrop = resize(torchsal.read_image(texture)[None], *photo.shape[1:])[0]
        yield backdrop.lerp(colours, alpha).clamp(0, 1), torch.cat([colours, alpha])


def errors(cutout: Tensor, truth: Tensor) -> tuple[float, float]:
    """The mean error of alpha, and that of the colour where the truth is mixed, weighted by both alphas."""
    weight = cutout[3] * truth[3] * (truth[3] < 1)
    colour = ((cutout[:3] - truth[:3]).abs().mean(0) * weight).sum() / weight.sum().clamp(min=1e-6)
    return float((cutout[3] - truth[3]).abs().mean()), float(colour)


def by_pymatting(image: Tensor, probability: Tensor) -> Tensor:
    trimap = torch.where(probability < 0.02, 0.0, torch.where(probability > 0.98, 1.0, 0.5))
    alpha = estimate_alpha_cf(as_array(image), as_array(trimap))
    return torch.cat([as_tensor(estimate_foreground_ml(as_array(image), alpha)), as_tensor(alpha)])


@torch.no_grad()
def accuracy_table() -> str:
    found = defaultdict(list)
    for image, truth in composites():
        height, width = image.shape[1:]
        small = [round(side * SHRUNK / max(height, width)) for side in (height, width)]
        coarse = enlarge(torch.nn.functional.adaptive_avg_pool2d(truth[None, 3:], small), height, width)[0]
        ours = apps.cutout(image, coarse)
        for method, cutout in {
            "a cut at one half": torch.cat([image, coarse.round()]),
            "`matte`, with the photo's colours": torch.cat([image, ours[3:]]),
            "`cutout`": ours,
            "pymatting (closed form, multi-level foreground)": by_pymatting(image, coarse),
        }.items():
            found[method].append(errors(cutout, truth))
    rows = [[method, *np.mean(each, 0)] for method, each in found.items()]
    return table(["method", "alpha error", "edge colour error"], rows)


if __name__ == "__main__":
    publish("applications.md", "mattes", accuracy_table())
