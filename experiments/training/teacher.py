"""A teacher's features, for the training of ``compact`` and ``deep-fast``."""

import timm
import torch
from torch import Tensor

from experiments.training.pool import SIDE
from torchsal.models.deep.backbone_detector import DINOV2_SMALL

COMPONENTS = 96


@torch.no_grad()
def principal_features(photos: Tensor) -> Tensor:
    """DINOv2-small's (N,COMPONENTS,16,16) for uint8 photos (N,3,SIDE,SIDE)."""
    teacher = timm.create_model(DINOV2_SMALL, pretrained=True, img_size=SIDE).eval().bfloat16()
    mean, std = (torch.tensor(teacher.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    tokens = torch.cat(
        [teacher.forward_features(((part / 255 - mean) / std).bfloat16())[:, 1:] for part in photos.split(4)]
    )
    sample = tokens[::8].flatten(0, 1).float()
    centre = sample.mean(0)
    variances, axes = torch.linalg.eigh((sample - centre).T.cov())
    projection = axes[:, -COMPONENTS:] / variances[-COMPONENTS:].mean().sqrt()
    features = torch.cat([((part - centre) @ projection).half() for part in tokens.split(64)])
    return features.mT.unflatten(2, [16, 16])
