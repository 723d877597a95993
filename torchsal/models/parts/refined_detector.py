"""Detectors that end in ``HarmonicRefiner``."""

from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor

from torchsal._ops.batches import join, split_on_cpu
from torchsal._ops.checks import check_maps
from torchsal._ops.maps import contrast_gate
from torchsal.models.detector import Detector, sized_like


class RefinedDetector(Detector):
    """A network finds the object on the working copy, and the refiner outlines it on the photo itself."""

    __jit_unused_properties__: ClassVar = ["map_kind"]

    @property
    def map_kind(self) -> str:  # type: ignore[override]
        """Only the refiner's network gives a matte, and weights that were trained without it leave it out."""
        return "fine" if getattr(self, "refine", True) and self.get_submodule("refiner").detail else "coarse"

    def forward(self, images: Tensor) -> Tensor:
        """Give the saliency maps (B,1,H,W), from 0 to 1.

        Args:
            images: RGB in [0,1], (B,3,H,W).
        """
        check_maps(images, "images", 3)
        return join([self.explain(part)["map"] for part in split_on_cpu(images)])

    def explain(self, images: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def map_of(self, score: Tensor, working: Tensor, images: Tensor) -> Tensor:
        """``finish`` for logits. They are as large as the photo, so this holds one copy fewer."""
        return sized_like(score.sigmoid() * contrast_gate(working), images)

    def maps_of(self, images: Sequence[Tensor]) -> list[Tensor]:
        return [self(image[None])[0] for image in images]
