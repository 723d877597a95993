"""Detectors that end in ``HarmonicRefiner``."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from torchsal._ops.batches import join, split_on_cpu
from torchsal._ops.checks import check_images, check_maps, is_exporting
from torchsal._ops.linalg import at_least_float32
from torchsal._ops.maps import contrast_gate
from torchsal._ops.resampling import at_most, has_size, resample_window
from torchsal.models.detector import Detector, sized_like
from torchsal.models.parts.framing import back_in_frame, content_window


class RefinedDetector(Detector):
    """A network finds the object on the working copy, and the refiner outlines it on the photo itself."""

    __jit_unused_properties__: ClassVar = ["map_kind"]

    def __init__(
        self, size: int, frame: bool = True, refine: bool | str = True, precision: str = "float32"
    ) -> None:
        super().__init__(size, precision)
        self.frame, self.refine = bool(frame), bool(refine)
        self.refine_working_copy = refine == "working"

    @property
    def map_kind(self) -> str:  # type: ignore[override]
        """Only the refiner's network gives a matte."""
        return "fine" if self.refine and self.get_submodule("refiner").network else "coarse"

    def forward(self, images: Tensor) -> Tensor:
        """Give the saliency maps (B,1,H,W), from 0 to 1.

        Args:
            images: RGB in [0,1], (B,3,H,W).
        """
        check_maps(images, "images", 3)
        return join([self.explain(part)["map"] for part in split_on_cpu(images)])

    @torch.jit.export
    def explain(self, images: Tensor) -> dict[str, Tensor]:
        found, working = self.find(images, 0.0)
        found["map"] = self.map_of(found["score"], working, images)
        return found

    def find(self, images: Tensor, dropout: float) -> tuple[dict[str, Tensor], Tensor]:
        """What ``explain`` gives but the map, and the working copy."""
        check_images(images)
        photos = at_least_float32(images)
        centre, extent = photos.new_zeros(photos.size(0), 2), photos.new_ones(photos.size(0), 2)
        if self.frame:
            centre, extent = content_window(photos)
        source = at_most(photos, 1536)  # windows of a large photo are slow to read
        working = resample_window(source, centre, extent, self.size, self.size).clamp(0, 1)
        if torch.jit.is_scripting():
            coarse, cells = self._look(working, dropout, source, centre, extent)
        else:
            with self.in_precision(images):
                coarse, cells = self._look(working, dropout, source, centre, extent)
        guide = self.working_copy(images) if self.refine_working_copy else photos
        score = self.refiner(coarse, guide) if self.refine else coarse  # type: ignore[operator]
        return {"cells": cells, "coarse": coarse, "score": score}, working

    def _look(
        self, working: Tensor, dropout: float, photos: Tensor, centre: Tensor, extent: Tensor
    ) -> tuple[Tensor, Tensor]:
        logits, cells = self.locate(working, dropout)
        return back_in_frame(self.look_again(logits, photos, centre, extent), centre, extent), cells

    def locate(self, working: Tensor, dropout: float) -> tuple[Tensor, Tensor]:
        """The network's logits (B,1,h,w), and its features that describe the objects."""
        raise NotImplementedError

    def look_again(self, logits: Tensor, photos: Tensor, centre: Tensor, extent: Tensor) -> Tensor:
        """Better logits for the same window of the photos, if the model has a way to get them."""
        return logits

    def map_of(self, score: Tensor, working: Tensor, images: Tensor) -> Tensor:
        """``finish`` for logits. They are as large as the photo, so this makes no copy that it can spare."""
        maps, gate = score.sigmoid(), contrast_gate(working)
        maps = maps * gate if score.requires_grad or is_exporting() else maps.mul_(gate)
        return (
            maps.to(images.dtype)
            if has_size(maps, images.size(2), images.size(3))
            else sized_like(maps, images)
        )

    def maps_of(self, images: Sequence[Tensor]) -> list[Tensor]:
        return [self(image[None])[0] for image in images]
