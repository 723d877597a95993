"""What the detectors on a pretrained backbone share."""

from torch import Tensor

from torchsal.models.parts.backbone import Backbone
from torchsal.models.parts.refined_detector import RefinedDetector

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"


class BackboneDetector(RefinedDetector):
    """A detector whose weight file leaves out a ``backbone`` that can be downloaded again."""

    def __init__(self, size: int, backbone: Backbone, frame: bool, refine: bool | str) -> None:
        super().__init__(size, frame, refine)
        self.backbone = backbone

    def state_to_store(self) -> dict[str, Tensor]:
        """``state_dict()``, without the backbone unless it has changed since its download."""
        head = {key: value for key, value in self.state_dict().items() if not key.startswith("backbone.")}
        return head | self.backbone.state_to_store("backbone.")
