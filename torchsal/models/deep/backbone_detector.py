"""What the detectors on a pretrained backbone share."""

import torch
from torch import Tensor

from torchsal.functional.checks import check_maps
from torchsal.models.backbone import Backbone
from torchsal.models.detector import Detector

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"


class BackboneDetector(Detector):
    """A detector whose weight file leaves out a ``backbone`` that can be downloaded again."""

    def __init__(self, size: int, backbone: Backbone) -> None:
        super().__init__(size)
        self.backbone = backbone

    def forward(self, images: Tensor) -> Tensor:
        check_maps(images, "images", 3)
        if torch.compiler.is_compiling() or not images.is_cpu or images.size(0) <= 4:
            return self.explain(images)["map"]
        # A larger batch's activations outgrow the allocator's pool, and each layer then waits for new pages.
        return torch.cat([self.explain(part)["map"] for part in images.split(4)])

    def explain(self, images: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def small_maps(self, working: Tensor) -> Tensor:
        score = self.explain(working)["score"]
        return self.finish(score.sigmoid(), working, score)

    def state_to_store(self) -> dict[str, Tensor]:
        """``state_dict()``, without the backbone unless it has changed since its download."""
        head = {key: value for key, value in self.state_dict().items() if not key.startswith("backbone.")}
        return head | self.backbone.state_to_store("backbone.")
