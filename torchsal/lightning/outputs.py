"""From whatever a model returns to one tensor of maps."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def as_maps(output: Any, auxiliary: bool) -> Tensor:
    """(B,M,h,w), with the main map first. Without ``auxiliary``, only a tensor of one map is accepted."""
    if auxiliary and isinstance(output, Mapping):  # torchvision's segmentation models name the main one "out"
        output = [output[key] for key in sorted(output, key=lambda key: key != "out")]
    if auxiliary and isinstance(output, (tuple, list)) and output:
        main, *rest = (as_maps(part, auxiliary=False) for part in output)
        return torch.cat([main, *(F.interpolate(part, main.shape[-2:], mode="bilinear") for part in rest)], 1)
    if not isinstance(output, Tensor):
        raise ValueError(
            f"expected the model to return a tensor (B,1,h,w), got a {type(output).__name__};"
            " for a main map followed by auxiliary ones, pass auxiliary=True"
        )
    if output.dim() != 4:
        raise ValueError(f"expected the model to return maps (B,1,h,w), got shape {tuple(output.shape)}")
    if output.size(1) != 1 and not auxiliary:
        raise ValueError(
            f"expected the model to return one channel, got {output.size(1)} channels; give it a head of one"
            " class, or pass auxiliary=True if every channel is a saliency map"
        )
    return output
