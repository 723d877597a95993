"""Train the head of ``deep-fast`` on its frozen backbone, from new views of DUTS and made scenes.

Its cells also learn to predict DINOv2-small's features, which say more about a photo than its mask does.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import torchsal
from experiments.training import pool
from experiments.training.distillation import DistillationData
from experiments.training.heads import head_of, ship
from experiments.training.loop import run
from experiments.training.objective import mask_loss, teacher_loss
from experiments.training.teacher import COMPONENTS

SIDES = [160] * 5000 + [192] * 3500 + [224] * 4000  # of the images, at each step
LR, WEIGHT_DECAY, DROPOUT = 0.002, 0.05, 0.1


def train() -> None:
    """Train, and write the weights into the package."""
    data = DistillationData()
    torch.manual_seed(0)
    model = torchsal.create_model("deep-fast", weights="untrained")
    width = model.detail.unfold.in_channels
    head = head_of(model, guess=nn.Conv2d(width, 1, 1), taught=nn.Conv2d(width, COMPONENTS, 1))

    def loss_at(step: int) -> Tensor:
        views = data.views(data.small_first.multinomial(13), pool.sample(data.made, 3), SIDES[step])
        with torch.no_grad():
            parts = [model.backbone(images) for images in views.images.split(4)]
        features = [torch.cat(maps) for maps in zip(*parts, strict=True)]
        cells = model.context([*features[model.fine : -1], F.dropout2d(features[-1], DROPOUT)])
        logits = model.detail(cells, features[: model.fine], views.images)
        return mask_loss(logits, head.guess(cells), views.masks) + teacher_loss(head.taught(cells), views)

    run(head, loss_at, len(SIDES), LR, WEIGHT_DECAY, Path("runs/deep-fast/last.pt"))
    ship("deep-fast", head, dropout=0.2)
