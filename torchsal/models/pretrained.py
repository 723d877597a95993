"""What the detectors on a pretrained backbone share."""

from torch import Tensor

from torchsal.models.backbone import Backbone
from torchsal.models.detector import Detector

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"


class BackboneDetector(Detector):
    """A detector whose weight file leaves out a ``backbone`` that can be downloaded again."""

    def __init__(self, size: int, backbone: Backbone) -> None:
        super().__init__(size)
        self.backbone = backbone

    def state_to_store(self) -> dict[str, Tensor]:
        """``state_dict()``, without the backbone unless it has changed since its download."""
        state = self.state_dict()
        if not self.backbone.is_as_downloaded():
            return state
        return {key: value for key, value in state.items() if not key.startswith("backbone.")}
