"""How often a detector's mask changes under an edit that nobody would see."""

import io

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

import torchsal
from experiments.common.datasets import dataset
from experiments.common.tables import table
from torchsal.apps import adaptive_mask

SAME = 0.8  # the least IoU of two masks that count as unchanged


def saved_as_jpeg(image: Tensor) -> Tensor:
    """At quality 90."""
    file = io.BytesIO()
    Image.fromarray((image * 255).round().byte().permute(1, 2, 0).numpy()).save(file, "JPEG", quality=90)
    return torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1) / 255


def changed(first: Tensor, second: Tensor) -> list[bool]:
    """Whether two maps' masks differ, at the adaptive threshold and at one half."""
    masks = [(adaptive_mask(first), adaptive_mask(second)), (first > 0.5, second > 0.5)]
    return [bool((one & other).sum() < SAME * (one | other).sum()) for one, other in masks]


@torch.inference_mode()
def unsteady_shares(model: nn.Module, data: str = "DUTS-val") -> list[float]:
    """The shares of photos that change under a shift of one pixel (both masks), then under JPEG (both)."""
    outcomes = []
    for image, _ in dataset(data):
        shifted = torch.cat([image[..., :1], image[..., :-1]], -1)
        plain, moved, saved = model(torch.stack([image, shifted, saved_as_jpeg(image)]))
        outcomes.append(changed(plain[..., :-1], moved[..., 1:]) + changed(plain, saved))
    return np.mean(outcomes, 0).tolist()


def compare() -> str:
    header = [f"{edit}, {mask}" for edit in ("shift", "JPEG") for mask in ("adaptive mask", "mask at 0.5")]
    rows = (
        [f"`{name}`", *(f"{share:.1%}" for share in unsteady_shares(torchsal.create_model(name)))]
        for name in ("hypergraph", "chm", "submodular")
    )
    return table(["", *header], rows)
