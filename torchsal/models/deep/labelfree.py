"""The papers' layers on self-supervised features, with no weight fitted to masks."""

import torch
from torch import Tensor

from torchsal._ops.linalg import at_least_float32
from torchsal._ops.maps import stretch_maps
from torchsal.models.deep.backbone_detector import DINOV2_SMALL, BackboneDetector
from torchsal.models.parts.backbone import Backbone
from torchsal.models.parts.int8 import Precision
from torchsal.models.registry import register
from torchsal.nn import Fraction, HarmonicRefiner, LSSVM2d, Positive


@register("deep-labelfree")
class DeepLabelFree(BackboneDetector):
    """``deep-labelfree``: Li's border LS-SVM on the tokens, refitted once, then Jiang's harmonic solve.

    The foreground examples are where the class token looks or, for a backbone without one, the centre.

    Args:
        backbone: timm's name for a vision transformer or a CNN.
        stage: the block or stage whose features are used.
        size: the side of the working image.
        freeze: keep the backbone out of training.
        pretrained: false gives the backbone random weights.
        hard: assign each pixel to one superpixel.
        precision: ``"int8"`` runs a frozen transformer's linear layers in 8-bit integers, faster on a CPU.
    """

    def __init__(
        self,
        backbone: str = DINOV2_SMALL,
        stage: int = -1,
        size: int = 308,
        freeze: bool = True,
        pretrained: bool = True,
        hard: bool = False,
        precision: Precision = "float32",
    ) -> None:
        super().__init__(
            size,
            Backbone(
                backbone, size, [stage], freeze, attention=True, pretrained=pretrained, precision=precision
            ),
            frame=False,
            refine=True,
        )
        self.first = LSSVM2d(c=5.0, grid=self.backbone.sides[0])
        self.second = LSSVM2d(c=10.0, grid=self.backbone.sides[0])
        self.threshold = Fraction(0.65)
        self.sharpness = Positive(12.0)
        self.refiner = HarmonicRefiner(confidence=0.3, strength=0.8, hard=hard, detail=False)

    @torch.jit.export
    def explain(self, images: Tensor) -> dict[str, Tensor]:
        working = self.working_copy(images)
        features = [at_least_float32(maps) for maps in self.backbone(working)]
        attention = features[1].exp().mean(1, keepdim=True) if len(features) > 1 else None
        against_border = self.first(features[0], attention)
        guess = self._logits(against_border).sigmoid()
        coarse = self._logits(self.second(features[0], guess, 1 - guess))
        score = self.refiner(coarse, working)
        return {
            "against_border": against_border,
            "coarse": coarse,
            "score": score,
            "map": self.map_of(score, working, images),
        }

    def _logits(self, decisions: Tensor) -> Tensor:
        return (stretch_maps(decisions) - self.threshold()) * self.sharpness()
