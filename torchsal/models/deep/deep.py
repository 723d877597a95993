"""A small trained head and the harmonic refiner on a pretrained backbone."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from torchsal.models.deep.backbone_detector import DINOV2_SMALL, BackboneDetector, Precision
from torchsal.models.deep.decoder import Context, Detail
from torchsal.models.registry import register
from torchsal.nn import HarmonicRefiner

MOBILENET = "mobilenetv3_large_100.ra_in1k"
CELL = 12  # features at least this many pixels apart describe objects; finer ones only their outlines


@register("deep", shipped="trained")
class Deep(BackboneDetector):
    """``deep`` and ``deep-fast``. Another backbone, stages or widths need ``weights="untrained"`` and a fit.

    Args:
        backbone: timm's name for a CNN or a vision transformer.
        stages: the CNN's stages, or the transformer's blocks, that the head reads.
        size: the side of the working image.
        freeze: keep the backbone out of training.
        pretrained: false gives the backbone random weights.
        width: the number of the head's channels on the backbone's grid.
        depth: the number of the head's attention blocks.
        detail: the number of its channels at four times the resolution of that grid.
        dropout: the share of the backbone's channels that ``training_maps`` hides from the head.
        refine: false skips the refiner, which makes the first epochs of training several times cheaper.
        grid: the refiner's superpixels along each side.
        hard: run the exact discrete steps of the refiner and of the block.
        precision: ``"bfloat16"`` for the network, or ``"int8"`` for a frozen transformer on a CPU.
        block: end the head's attention with a ``SaliencyContext``.
        frame: crop plain margins away first, so that a padded photo's object keeps its size.
        outline_stages: 0 leaves out the refiner's network, and 1 and 3 both keep it.
    """

    def __init__(
        self,
        backbone: str = DINOV2_SMALL,
        stages: Sequence[int] = (5, 8, 11),
        size: int = 308,
        freeze: bool = True,
        pretrained: bool = True,
        width: int = 128,
        depth: int = 2,
        detail: int = 24,
        dropout: float = 0.1,
        refine: bool | Literal["working"] = True,
        grid: int = 24,
        hard: bool = False,
        precision: Precision = "float32",
        block: bool = True,
        frame: bool = True,
        outline_stages: Literal[0, 1, 3] = 3,
    ) -> None:
        super().__init__(backbone, size, stages, freeze, pretrained, precision, frame, refine)
        channels, sides = self.backbone.channels, self.backbone.sides
        self.fine = sum(side * CELL > size and side > sides[-1] for side in sides)
        self.tie_head_to(backbone, stages)
        self.dropout = float(dropout)
        self.context = Context(channels[self.fine :], width, depth, block, hard)
        self.detail = Detail(width, channels[: self.fine], detail)
        self.refiner = HarmonicRefiner(
            size=10 * grid, grid=grid, hard=hard, detail=outline_stages > 0
        ).requires_grad_(self.refine)

    def locate(self, working: Tensor, dropout: float) -> tuple[Tensor, Tensor]:
        features = self.backbone(working)
        if dropout > 0:
            features = [torch.nn.functional.dropout2d(maps, dropout) for maps in features]
        cells = self.context(features[self.fine :])
        return self.detail(cells, features[: self.fine], working), cells

    def training_maps(self, images: Tensor) -> Tensor:
        """The map with dropout, which stands in for augmentation on cached features."""
        return self.find(images, self.dropout)[0]["score"].sigmoid()


register(
    "deep-fast",
    shipped="trained",
    backbone=MOBILENET,
    stages=(1, 2, 3, 4),
    size=256,
    depth=6,
    detail=32,
    grid=10,
    block=False,
)(Deep)
