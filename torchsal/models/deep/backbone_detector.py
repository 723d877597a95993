"""What the detectors on a pretrained backbone share."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from torchsal.models.parts.backbone import Backbone
from torchsal.models.parts.refined_detector import RefinedDetector

Precision = Literal["float32", "bfloat16", "int8"]

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"


class BackboneDetector(RefinedDetector):
    """A detector whose weight file leaves out a ``backbone`` that can be downloaded again."""

    def __init__(
        self,
        backbone: str,
        size: int,
        stages: Sequence[int],
        freeze: bool,
        pretrained: bool,
        precision: str,
        frame: bool,
        refine: bool | str,
    ) -> None:
        super().__init__(size, frame, refine, precision)
        self.backbone = Backbone(
            backbone, size, stages, freeze, attention=True, pretrained=pretrained, int8=precision == "int8"
        )
        self.trained_on = ""

    def state_to_store(self) -> dict[str, Tensor]:
        """``state_dict()``, without the backbone unless it has changed since its download."""
        head = {key: value for key, value in self.state_dict().items() if not key.startswith("backbone.")}
        return head | self.backbone.state_to_store("backbone.")

    def tie_head_to(self, backbone: str, stages: Sequence[int]) -> None:
        """Store which features the head reads, so that its weights are refused on others."""
        self.trained_on = f"{backbone} {list(stages)}"
        self.register_buffer("source", torch.tensor(list(self.trained_on.encode())).byte())

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        # A head can fit another backbone's shapes, and would then give nonsense without a word.
        stored, ours = state_dict.get(f"{prefix}source"), self.trained_on
        theirs = ours if stored is None else bytes(stored.byte().tolist()).decode(errors="replace")
        if ours and theirs != ours:
            raise ValueError(
                f"these weights were trained on the backbone and stages {theirs}, not {ours};"
                " start from weights='untrained' and fit the head"
            )
        super()._load_from_state_dict(state_dict, prefix, *rest)
