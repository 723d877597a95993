"""The papers' layers on self-supervised features, and a head that they teach without any mask."""

from collections.abc import Sequence

from torch import Tensor

from torchsal._ops.linalg import at_least_float32
from torchsal._ops.maps import stretch_maps
from torchsal._ops.resampling import enlarge
from torchsal.models.deep.backbone_detector import DINOV2_SMALL, BackboneDetector, Precision
from torchsal.models.deep.decoder import Head
from torchsal.models.registry import register
from torchsal.nn import Fraction, HarmonicRefiner, LSSVM2d, Positive


@register("deep-labelfree", shipped="trained", untrained_with=("backbone", "stage", "pretrained"))
class DeepLabelFree(BackboneDetector):
    """``deep-labelfree``: a guess at the object, Li's LS-SVM fitted to it, then Jiang's harmonic solve.

    In the shipped model, the guess comes from a head that ``fit --config self-train`` taught without masks.
    In its teacher, ``weights="untrained"``, it comes from a first LS-SVM. That one tells the border from
    where the class token looks or, for a backbone without one, from the centre. Another ``backbone``,
    ``stage`` or ``pretrained`` also builds the teacher, as the shipped head fits no other features.

    Args:
        backbone: timm's name for a vision transformer or a CNN.
        stage: the block or stage whose features the teacher uses.
        size: the side of the working image.
        freeze: keep the backbone out of training.
        pretrained: false gives the backbone random weights.
        hard: assign each pixel to one superpixel.
        precision: ``"bfloat16"`` for the network, or ``"int8"`` for a frozen transformer on a CPU.
        head: the blocks or stages that a head reads, from the earliest to the latest. The teacher has none.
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
        head: Sequence[int] = (),
    ) -> None:
        if head and stage != -1:
            raise ValueError("the option stage has no effect with a head; leave one of them out")
        if list(head) != sorted(set(head), key=lambda each: (each < 0, each)):
            raise ValueError(f"expected the head's stages from the earliest to the latest, got {list(head)}")
        stages = list(head) or [stage]
        super().__init__(backbone, size, stages, freeze, pretrained, precision, frame=False, refine="working")
        self.last = len(stages) - 1
        grid = self.backbone.sides[self.last]
        self.first = None if head else LSSVM2d(c=5.0, grid=grid)
        self.second = LSSVM2d(c=10.0, grid=grid)
        self.threshold = None if head else Fraction(0.65)
        self.sharpness = None if head else Positive(12.0)
        self.refiner = HarmonicRefiner(confidence=0.3, strength=0.8, hard=hard, detail=False)
        self.head = Head(self.backbone.channels) if head else None
        if head:
            self.refiner.gain = Positive(3.0)
            self.tie_head_to(backbone, head)

    def locate(self, working: Tensor, dropout: float) -> tuple[Tensor, Tensor]:
        features = self.backbone(working)
        return self.coarse_logits(features, working), features[self.last]

    def coarse_logits(self, features: list[Tensor], working: Tensor) -> Tensor:
        """What the harmonic solve starts from, given the backbone's features of the working copy."""
        cells = at_least_float32(features[self.last])
        if self.head is not None:
            logits = at_least_float32(self.head(features, working))
            decisions = enlarge(self._refit(cells, logits), logits.size(2), logits.size(3))
            return 3 * (logits / 16).tanh() + 1.5 * decisions  # the solve could not move a surer logit
        else:  # TorchScript skips this branch only if it is one
            assert self.first is not None
            attention = at_least_float32(features[1]).exp().mean(1, True) if len(features) > 1 else None
            return self._logits(self._refit(cells, self._logits(self.first(cells, attention))))

    def _refit(self, cells: Tensor, logits: Tensor) -> Tensor:
        guess = logits.sigmoid()
        return self.second(cells, guess, 1 - guess)

    def _logits(self, decisions: Tensor) -> Tensor:
        assert self.threshold is not None and self.sharpness is not None
        return (stretch_maps(decisions) - self.threshold()) * self.sharpness()
