"""Training on simulated scribbles: one small head, with and without the harmonic layers.

TORCHSAL_DATA=DATA python -m experiments.accuracy.scribbles
"""

import contextlib
import io
import logging
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from kornia.color import rgb_to_lab
from PIL import Image, ImageDraw
from scipy import ndimage
from torch import Tensor, nn

from experiments.common.datasets import data_folder, dataset
from experiments.common.tables import table
from torchsal import write_image
from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import enlarge, resize
from torchsal.data.augment import Augment
from torchsal.data.datasets import SaliencyDataset
from torchsal.data.labelled_sets import LabelledSet
from torchsal.lightning import SaliencyDataModule, SaliencyModule, fit
from torchsal.lightning.feature_cache import cached
from torchsal.metrics import SaliencyScores
from torchsal.models.parts.backbone import Backbone
from torchsal.nn import SLIC, HarmonicRefiner, HarmonicSolve, SuperpixelPool

PHOTOS, SEEDS, EPOCHS = 200, 3, 6
SIZE, SIDE, WIDTH = 224, 112, 32  # of the backbone's input, of the map, and of the head
STROKES = {"object": 2, "background": 3}
UNLABELLED = 128
KEYS = ("max_f", "iou", "mae", "boundary_iou")
VARIANTS = {  # the labels, and whether the head ends in the refiner
    ("scribbles", "head"): ("scribbles", False),
    ("scribbles", "head and `HarmonicRefiner`"): ("scribbles", True),
    ("scribbles spread by `HarmonicSolve`", "head"): ("spread", False),
    ("scribbles spread by `HarmonicSolve`", "head and `HarmonicRefiner`"): ("spread", True),
    ("whole masks", "head"): ("whole", False),
}


class Head(nn.Module):
    """Logits from a frozen backbone's last three stages."""

    def __init__(self, backbone: Backbone, refine: bool) -> None:
        super().__init__()
        self.backbone = backbone
        self.embed = nn.ModuleList(nn.Conv2d(channels, WIDTH, 1) for channels in backbone.channels)
        self.decode = nn.Sequential(
            nn.GroupNorm(1, WIDTH),
            nn.ReLU(),
            nn.Conv2d(WIDTH, 16, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, 1, 1),
        )
        # Without the outline network, whose weights were trained on whole masks.
        self.refiner = HarmonicRefiner(size=SIDE, grid=16, detail=False) if refine else None

    def forward(self, images: Tensor) -> Tensor:
        side, features = self.backbone.sides[0], self.backbone(resize(images, SIZE, SIZE))
        embedded = [
            enlarge(embed(maps), side, side) for embed, maps in zip(self.embed, features, strict=True)
        ]
        logits = self.decode(sum(embedded))
        return (
            self.refiner(logits, resize(images, SIDE, SIDE)) if self.refiner else enlarge(logits, SIDE, SIDE)
        )


def scribble(mask: np.ndarray, generator: np.random.Generator) -> Tensor:
    """(1,H,W): a few straight strokes, which keep well away from the outline, on unlabelled grey."""
    labels = np.full(mask.shape, UNLABELLED)
    for region, level, strokes in zip((mask, ~mask), (255, 0), STROKES.values(), strict=True):
        depth = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
        inner, canvas = depth > 0.25 * depth.max(), Image.new("1", mask.shape[::-1])
        for _ in range(strokes * inner.any()):
            ends = generator.choice(np.argwhere(inner), 2)
            ImageDraw.Draw(canvas).line(ends[:, ::-1].flatten().tolist(), fill=1, width=3)
        labels[np.asarray(canvas) & inner] = level
    return torch.from_numpy(labels)[None] / 255


def spread(image: Tensor, scribbles: Tensor) -> Tensor:
    """The scribbles, grown over superpixels of like colour as far as the harmonic solution is sure."""
    colours = rgb_to_lab(image[None]) / 100
    labels = SLIC(600, hard=True)(colours).labels
    marks = torch.stack([scribbles[0] == 1, scribbles[0] == 0]).float()[None]
    nodes, valid = SuperpixelPool()(torch.cat([colours, pixel_positions(colours), marks], 1), labels)
    points = torch.cat([nodes[..., :3] / 0.06, nodes[..., 3:5] / 0.05], -1)
    affinity = (-torch.cdist(points, points).square().clamp(max=20)).exp()
    marked = nodes[..., 5:].sum(-1, keepdim=True)
    belief = HarmonicSolve()(affinity, nodes[..., 5:6] / marked.clamp(min=1e-9), marked[..., 0] > 0, valid)
    belief = belief.flatten()[labels]
    grown = torch.where((belief - 0.5).abs() > 0.3, belief.round(), UNLABELLED / 255)
    return torch.where(marks.any(1), scribbles, grown)


def write_labels(out: Path) -> dict[str, LabelledSet]:
    """The same photos with each kind of label."""
    folder, generator = data_folder("DUTS-train"), np.random.default_rng(0)
    stems = sorted(path.stem for path in (folder / "masks").iterdir())
    whole = LabelledSet(folder, only=frozenset(generator.choice(stems, PHOTOS, replace=False).tolist()))
    pairs, shares = whole.pairs(), []
    (out / "images").mkdir()
    for pair, (image, mask) in zip(pairs, SaliencyDataset(pairs), strict=True):
        (out / "images" / pair.image.name).symlink_to(pair.image.resolve())
        scribbles = scribble(mask[0].numpy(), generator)
        write_image(scribbles, out / "scribbles" / f"{pair.name}.png")
        write_image(spread(image, scribbles), out / "spread" / f"{pair.name}.png")
        shares.append((scribbles % 1 == 0).float().mean().item())
    print(f"the scribbles label {statistics.mean(shares):.1%} of the pixels\n")
    return {kind: LabelledSet(out / "images", out / kind, UNLABELLED) for kind in ("scribbles", "spread")} | {
        "whole": whole
    }


def train_and_score(backbone: Backbone, labels: LabelledSet, refine: bool, seed: int) -> list[float]:
    """The last epoch's scores on DUTS-val, so that no whole mask takes part in choosing it."""
    torch.manual_seed(seed)
    module = SaliencyModule(Head(backbone, refine), lr=0.01, logits=True)
    data = SaliencyDataModule(labels, size=(SIZE, SIZE), batch_size=8, augment=Augment(flip=0), cache=True)
    with TemporaryDirectory() as out, contextlib.redirect_stdout(io.StringIO()):
        fit(module, data, out, seed=seed, max_epochs=EPOCHS, logger=False, enable_progress_bar=False)
    scores = SaliencyScores(KEYS)
    with torch.no_grad():
        for image, mask in dataset("DUTS-val"):
            scores.update(module.eval()(image[None]), mask[None])
    return [scores.compute()[key].item() for key in KEYS]


def main() -> None:
    logging.disable(logging.INFO)
    backbone = cached(Backbone("mobilenetv3_large_100.ra_in1k", SIZE, (2, 3, 4)), None)
    rows = []
    with TemporaryDirectory() as scratch:
        sets = write_labels(Path(scratch))
        for names, (kind, refine) in VARIANTS.items():
            runs = [train_and_score(backbone, sets[kind], refine, seed) for seed in range(SEEDS)]
            columns = zip(*runs, strict=True)
            rows.append(
                [*names, *(f"{statistics.mean(each):.3f} ± {statistics.stdev(each):.3f}" for each in columns)]
            )
    print(table(["labels", "model", *KEYS], rows))


if __name__ == "__main__":
    main()
