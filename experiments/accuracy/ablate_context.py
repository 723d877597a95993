"""What ``SaliencyContext`` and each of its parts add to a head that has a convolution and attention."""

import random
import statistics
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from experiments.common.datasets import dataset
from experiments.common.tables import table
from experiments.training.loop import kept
from torchsal._ops.resampling import enlarge
from torchsal.data.datasets import TrainingDataset
from torchsal.lightning.losses import SaliencyLoss
from torchsal.models.deep.backbone_detector import DINOV2_SMALL
from torchsal.models.deep.deep import MOBILENET
from torchsal.models.parts.backbone import Backbone
from torchsal.nn import SaliencyContext

GRID, CHANNELS, WIDTH = 12, 256, 48
SIDE = 96  # of the masks
SEEDS, BATCH, LR = 3, 8, 0.004
STEPS = {40: 150, 1200: 450}  # by the number of training photos
BACKBONES = {"MobileNetV3": (MOBILENET, 16 * GRID, [3, 4]), "DINOv2": (DINOV2_SMALL, 14 * GRID, [11])}
PARTS = ("svm", "hypergraph", "facility")
VARIANTS = {
    "no block": (),
    "the LS-SVM alone": PARTS[:1],
    "hyperedge pooling alone": PARTS[1:2],
    "facility pooling alone": PARTS[2:],
    "the whole block": PARTS,
}
type Samples = tuple[Tensor, Tensor]  # features and masks


class Head(nn.Module):
    """A residual convolution and attention give a first guess, and the block, if any, a second."""

    def __init__(self, parts: tuple[str, ...]) -> None:
        super().__init__()
        self.narrow, self.widen = nn.Conv2d(CHANNELS, WIDTH, 1), nn.Conv2d(WIDTH, CHANNELS, 1)
        self.position = nn.Parameter(torch.zeros(WIDTH, GRID, GRID))
        self.convolution = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.attention = nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, 0, batch_first=True, norm_first=True)
        self.first, self.second = (
            nn.Sequential(nn.Conv2d(CHANNELS, WIDTH, 1), nn.ReLU(), nn.Conv2d(WIDTH, 1, 1)) for _ in range(2)
        )
        chosen = {part: part in parts for part in PARTS}
        self.block = SaliencyContext(CHANNELS, grid=GRID, **chosen) if parts else None

    def forward(self, features: Tensor) -> Tensor:
        """The final logits and the first guess, (B,2,h,w)."""
        hidden = self.narrow(features) + self.position
        hidden = hidden + self.convolution(hidden.relu())
        features = features + self.widen(self.attention(hidden.flatten(2).mT).mT.view_as(hidden))
        guess = self.first(features)
        if self.block is not None:
            features = self.block(features, guess)
        return torch.cat([self.second(features), guess], 1)


@torch.no_grad()
def samples(name: str, size: int, stages: list[int]) -> tuple[Samples, Samples]:
    """The training and validation sets, with the features reduced to their principal components."""
    backbone, count = Backbone(name, size, stages), max(STEPS)
    pairs = random.sample(dataset("DUTS-train").pairs, count) + dataset("DUTS-val").pairs
    features, masks = [], []
    for image, mask in TrainingDataset(pairs, (size, size)):
        maps = [F.group_norm(enlarge(each, GRID, GRID), 1) for each in backbone(image[None])]
        features.append(torch.cat([each / each.size(1) ** 0.5 for each in maps], 1).permute(0, 2, 3, 1))
        masks.append(F.interpolate(mask[None], SIDE, mode="area"))
    features, masks = torch.cat(features), torch.cat(masks)
    few = features[: min(STEPS)].flatten(0, 2)  # so that the small runs learn nothing from other photos
    axes = torch.linalg.eigh(few.T.cov())[1][:, -CHANNELS:]
    rotation = torch.linalg.qr(torch.randn(CHANNELS, CHANNELS))[0]  # no one channel then matters most
    features = (features - few.mean(0)) @ (axes @ rotation)
    features = (features / features[: min(STEPS)].std()).permute(0, 3, 1, 2)
    return (features[:count], masks[:count]), (features[count:], masks[count:])


def train(head: Head, features: Tensor, masks: Tensor, steps: int) -> None:
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LR, steps, pct_start=0.1)
    order = torch.cat([torch.randperm(len(masks)) for _ in range(steps * BATCH // len(masks))])
    for step, batch in enumerate(order.split(BATCH)):
        inputs, wanted = (each[batch].flip([-1] * (step % 2)) for each in (features, masks))
        logits = enlarge(head(F.dropout2d(inputs, 0.2)), SIDE // 2, SIDE // 2)
        optimiser.zero_grad()
        sum(SaliencyLoss()(each.sigmoid(), F.avg_pool2d(wanted, 2)) for each in logits.split(1, 1)).backward()
        nn.utils.clip_grad_norm_(head.parameters(), 1.0, error_if_nonfinite=True)
        optimiser.step()
        schedule.step()


@torch.no_grad()
def iou(head: Head, features: Tensor, masks: Tensor) -> float:
    found = enlarge(torch.cat([head(part)[:, :1] for part in features.split(16)]), SIDE, SIDE) > 0
    wanted = masks > 0.5
    return ((found & wanted).sum((1, 2, 3)) / (found | wanted).sum((1, 2, 3))).mean().item()


def run(parts: tuple[str, ...], training: Samples, validation: Samples, photos: int, seed: int) -> float:
    torch.manual_seed(seed)
    head = Head(parts)
    torch.manual_seed(seed)  # the same photos, in the same order, for every variant
    train(head, *(each[:photos] for each in training), STEPS[photos])
    return iou(head, *validation)


def compare(folder: Path = Path("runs/context")) -> str:
    """The mean and standard deviation over the seeds of the IoU on DUTS-val."""
    columns = {}
    for name, backbone in BACKBONES.items():
        sets = kept(folder / f"{name}.pt", lambda backbone=backbone: samples(*backbone))
        for photos in STEPS:
            runs = ([run(parts, *sets, photos, seed) for seed in range(SEEDS)] for parts in VARIANTS.values())
            columns[f"{name}, {photos:,} photos"] = [
                f"{statistics.mean(each):.3f} ± {statistics.stdev(each):.3f}" for each in runs
            ]
    return table(["added to the head", *columns], zip(VARIANTS, *columns.values(), strict=True))
