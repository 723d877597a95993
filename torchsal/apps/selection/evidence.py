"""What a saliency model knows about a photo before anything is clicked."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from torchsal._ops.linalg import at_least_float32
from torchsal._ops.resampling import resize
from torchsal.models.deep.backbone_detector import DINOV2_SMALL
from torchsal.models.deep.deep import Deep
from torchsal.models.parts.backbone import KNOWN_ORIGINS

GRID = 22  # cells along each side, for the solvers
SIDE = 8 * GRID  # of the logits
FEATURES = 3 * 384  # three blocks of DINOv2-small
SURE = 6.0  # the largest logit of a prior


class Evidence(NamedTuple):
    colours: Tensor  # (B,3,SIDE,SIDE)
    prior: Tensor  # the saliency's logits, (B,1,SIDE,SIDE)
    features: Tensor | None  # (B,FEATURES,GRID,GRID)


def gather_evidence(model: nn.Module, images: Tensor) -> Evidence:
    """Run any saliency model once on (B,3,H,W). ``deep`` gives its backbone's features as well."""
    features = None
    if isinstance(model, Deep) and _has_known_features(model):
        working = model.working_copy(images)
        maps = model.backbone(working)
        logits = at_least_float32(model.detail(model.context(maps), [], working))
        features = resize(at_least_float32(torch.cat(maps[:3], 1)), GRID, GRID)
        prior = resize(logits, SIDE, SIDE)
    else:
        prior = resize(at_least_float32(model(images)), SIDE, SIDE).logit(1e-4)
    return Evidence(resize(at_least_float32(images), SIDE, SIDE), prior.clamp(-SURE, SURE), features)


def _has_known_features(model: Deep) -> bool:
    backbone = model.backbone
    return backbone.origin == KNOWN_ORIGINS[DINOV2_SMALL] and backbone.network.stages == [5, 8, 11]
