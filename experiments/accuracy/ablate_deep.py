"""What each layer adds to one small head on frozen DINOv2-small features, beside the usual alternatives."""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from kornia.filters import guided_blur
from torch import Tensor, nn
from torch.nn import functional as F

import torchsal
from experiments.common.datasets import dataset
from experiments.common.tables import table
from torchsal._ops.resampling import enlarge, resize
from torchsal.data.datasets import TrainingDataset
from torchsal.lightning.feature_cache import cached
from torchsal.lightning.losses import SaliencyLoss
from torchsal.metrics import SaliencyScores
from torchsal.nn import FacilityLocation2d, HarmonicRefiner, HypergraphSaliency2d, LSSVM2d, Positive

SEEDS, STEPS, BATCH = 3, 300, 4
SIDE = 176  # of every variant's output: eight pixels a token
WIDTH = 32
KEYS = ("max_f", "mae", "iou")
type Sample = tuple[Tensor, Tensor, Tensor]  # features, the photo at SIDE, the mask


class Bilinear(nn.Module):
    """One logit a token from a two-layer perceptron. The other variants add to it."""

    def __init__(self, width: int = WIDTH) -> None:
        super().__init__()
        self.embed = nn.Conv2d(384, width, 1)
        self.logit = nn.Conv2d(width, 1, 1)

    def forward(self, features: Tensor, images: Tensor) -> Tensor:
        cells = self.embed(features)
        return self.upsample(cells, self.logit(cells.relu()), images)

    def upsample(self, cells: Tensor, logits: Tensor, images: Tensor) -> Tensor:
        return enlarge(logits, SIDE, SIDE)


class Guided(Bilinear):
    def __init__(self) -> None:
        super().__init__()
        self.eps = Positive(0.003)

    def upsample(self, cells: Tensor, logits: Tensor, images: Tensor) -> Tensor:
        grey = images.mean(1, keepdim=True)
        return guided_blur(grey, enlarge(logits, SIDE, SIDE), 9, self.eps().expand(len(images)), subsample=2)


class Convolutional(Bilinear):
    """A narrower perceptron pays for a decoder that sees the photo."""

    def __init__(self) -> None:
        super().__init__(24)
        self.reduce, self.stem = nn.Conv2d(24, 12, 1), nn.Conv2d(3, 12, 4, stride=2, padding=1)
        self.decode = nn.Sequential(
            nn.ReLU(), nn.Conv2d(12, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 4, 3, padding=1)
        )

    def upsample(self, cells: Tensor, logits: Tensor, images: Tensor) -> Tensor:
        maps = enlarge(self.reduce(cells.relu()), SIDE // 2, SIDE // 2) + self.stem(images * 4 - 2)
        return enlarge(logits, SIDE, SIDE) + F.pixel_shuffle(self.decode(maps), 2)


class WithCue(Bilinear):
    """Adds a layer's cue, computed from the embedded tokens and the first guess, to the logits."""

    def __init__(self, layer: Callable[..., nn.Module], guesses: int) -> None:
        super().__init__()
        self.layer, self.guesses, self.weight = layer(), guesses, Positive(1.0)

    def upsample(self, cells: Tensor, logits: Tensor, images: Tensor) -> Tensor:
        cue = self.layer(cells, *[logits.sigmoid(), (-logits).sigmoid()][: self.guesses])
        return enlarge(logits + self.weight() * cue, SIDE, SIDE)


class Refined(Bilinear):
    def __init__(self, detail: bool = True) -> None:
        super().__init__()
        self.refiner = HarmonicRefiner(size=SIDE, grid=22, detail=detail)

    def upsample(self, cells: Tensor, logits: Tensor, images: Tensor) -> Tensor:
        return self.refiner(logits, images)


VARIANTS: dict[str, Callable[[], nn.Module]] = {
    "bilinear upsampling": Bilinear,
    "guided filter": Guided,
    "convolutional decoder": Convolutional,
    "`LSSVM2d`, bilinear": partial(WithCue, LSSVM2d, 2),
    "`HypergraphSaliency2d`, bilinear": partial(WithCue, HypergraphSaliency2d, 0),
    "`FacilityLocation2d`, bilinear": partial(WithCue, FacilityLocation2d, 1),
    "`HarmonicRefiner`, `detail=False`": partial(Refined, False),
    "`HarmonicRefiner`": Refined,
}


def samples(folder: Path) -> tuple[list[Sample], list[Sample]]:
    """The training and validation sets with the last block's features, from the cache that ``deep`` uses."""
    model = torchsal.create_model("deep", weights="untrained")
    backbone, validation = cached(model.backbone, folder), dataset("DUTS-val")
    training = TrainingDataset(dataset("DUTS-train").pairs[: STEPS * BATCH], (model.size, model.size))

    def sample(image: Tensor, mask: Tensor) -> Sample:
        working = model.working_copy(image[None])
        return backbone(working)[-2], resize(working, SIDE, SIDE), mask[None]

    return [sample(*pair) for pair in training], [sample(*pair) for pair in validation]


def train(model: nn.Module, training: list[Sample]) -> None:
    """One pass, with the same optimiser for every variant."""
    constants = [value for name, value in model.named_parameters() if name.endswith(".raw")]
    weights = [value for name, value in model.named_parameters() if not name.endswith(".raw")]
    optimizer = torch.optim.AdamW([{"params": weights}, {"params": constants, "weight_decay": 0}])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [0.004, 0.03], STEPS, pct_start=0.1)
    for batch in torch.randperm(len(training)).split(BATCH):
        features, images, masks = map(torch.cat, zip(*(training[index] for index in batch), strict=True))
        optimizer.zero_grad()
        SaliencyLoss()(model(features, images).sigmoid(), resize(masks, SIDE, SIDE)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
        optimizer.step()
        schedule.step()


@torch.no_grad()
def score(model: nn.Module, validation: list[Sample]) -> dict[str, Tensor]:
    scores = SaliencyScores(KEYS)
    for features, image, mask in validation:
        scores.update(model(features, image).sigmoid(), mask)
    return scores.compute()


def compare(folder: Path = Path("runs/features")) -> str:
    """The mean and standard deviation over the seeds, on all of DUTS-val."""
    training, validation = samples(folder)
    rows = []
    for name, build in VARIANTS.items():
        runs = []
        for seed in range(SEEDS):
            torch.manual_seed(seed)
            model = build()
            torch.manual_seed(seed)  # the same order of photos for every variant
            train(model, training)
            runs.append(score(model, validation))
        columns = [[float(run[key]) for run in runs] for key in KEYS]
        cells = [f"{statistics.mean(column):.4f} ± {statistics.stdev(column):.4f}" for column in columns]
        rows.append([name, f"{sum(part.numel() for part in model.parameters()):,}", *cells])
    return table(["head", "parameters", *KEYS], rows)
