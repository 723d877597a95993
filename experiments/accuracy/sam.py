"""The refiner on SAM's low-resolution logits: python -m experiments.accuracy.sam

It needs ``transformers``. Each prompt is the box around the true mask.
"""

from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

import torchsal
from experiments.common.datasets import dataset
from experiments.common.tables import publish, table
from experiments.training.loop import kept
from experiments.training.network_errors import FOLDER
from torchsal.metrics import saliency_scores
from torchsal.nn import HarmonicRefiner

SAM = "facebook/sam-vit-base"


@cache
def load() -> tuple:
    from transformers import SamModel, SamProcessor

    return SamModel.from_pretrained(SAM, use_kernels=False), SamProcessor.from_pretrained(SAM)


def segment(image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """SAM's logits (1,1,256,256) of the photo, padded to a square, and its own enlargement (1,1,H,W)."""
    model, processor = load()
    places = mask[0].nonzero().flip(1)
    box = torch.cat([places.amin(0), places.amax(0)]).tolist()
    inputs = processor(image.mul(255).round().byte(), input_boxes=[[box]], return_tensors="pt")
    logits = model(
        inputs["pixel_values"], input_boxes=inputs["input_boxes"], multimask_output=False
    ).pred_masks
    sizes = inputs["original_sizes"], inputs["reshaped_input_sizes"]
    return logits[0], processor.post_process_masks(logits, *sizes, binarize=False)[0]


def refine(logits: Tensor, image: Tensor) -> Tensor:
    height, width = image.shape[1:]
    side = max(height, width)
    square = pad(image[None], [0, side - width, 0, side - height], mode="replicate")
    return HarmonicRefiner()(logits, square)[..., :height, :width]


def scores(logits: Tensor, matte: Tensor, unknown: Tensor) -> list[float]:
    """IoU, boundary IoU and the alpha error. On ``unknown`` pixels, whatever was found is right."""
    found = logits > 0
    overlaps = saliency_scores(
        found.float(), torch.where(unknown, found, matte > 0.5), ["iou", "boundary_iou"]
    )
    return [*map(float, overlaps.values()), float((logits.sigmoid() - matte).abs()[~unknown].mean())]


@torch.no_grad()
def compare() -> str:
    rows = []
    for data in ("GrabCut", "Matting"):
        own, refined = [], []
        for pair in dataset(data).pairs:
            image, matte = torchsal.read_image(pair.image), torchsal.read_map(pair.mask)[None]
            unknown = (matte.mul(255).round() == 128) & (data == "GrabCut")
            path = FOLDER / f"sam-{data}-{pair.name}.pt"
            logits, enlarged = kept(path, partial(segment, image, matte[0] > 128 / 255))
            own.append(scores(enlarged, matte, unknown))
            refined.append(scores(refine(logits, image), matte, unknown))
        for name, found in {"SAM's own": own, "`HarmonicRefiner`": refined}.items():
            iou, boundary, error = np.mean(found, 0)
            rows.append([data, name, iou, boundary, f"{error:.4f}"])
    return table(["set", "upsampling", "IoU", "boundary IoU", "alpha error"], rows)


if __name__ == "__main__":
    publish("refiner.md", "sam", compare())
