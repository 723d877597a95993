"""Li's hypergraph detector (section 3)."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from torchsal._ops.colour import colour_descriptor, lab
from torchsal._ops.maps import stretch
from torchsal.functional.li.boundaries import band_sums, boundary_sums, sobel_magnitude, strongest
from torchsal.functional.superpixels.pooling import pool
from torchsal.models.parts.appearance import FeatureScales, texture
from torchsal.models.parts.superpixel_detector import Nodes, SuperpixelDetector
from torchsal.models.presets import Preset, paper_preset
from torchsal.models.registry import register
from torchsal.nn import HyperedgeSaliency, HypergraphIncidence

PAPER_HYPERGRAPH: dict[str, Any] = {
    "size": 96,
    "grid": 16,
    "slic_steps": 3,
    "feature_scales": (0.3, 1.0, 1.0, 0.5) * 2,
    "position_scale": 0.0,
    "texture_scale": 0.0,
    "stretch_colours": True,
    "bandwidths": (0.07, 0.14, 0.28, 0.4),
    "omega_e": (1.0, 1.2, 1.4, 1.6),
    "shift_steps": 3,
    "queries": 64,
    "band": "mask",
    "weak_edge": 0.0,
    "border_weight": 1.0,
    "bottom_weight": 1.0,
    "rectify": False,
}


def one_a_scale(bandwidths: Sequence[float], omega_e: Sequence[float]) -> tuple[list[float], list[float]]:
    """Both lists at the length of the longer; the shorter is interpolated."""
    if not (bandwidths and omega_e):
        raise ValueError(f"expected at least one bandwidth and one omega_e, got {bandwidths} and {omega_e}")
    at = np.linspace(0, 1, max(len(bandwidths), len(omega_e)))
    first, second = (np.interp(at, np.linspace(0, 1, len(part)), part) for part in (bandwidths, omega_e))
    return first.tolist(), second.tolist()


class HypergraphCue(nn.Module):
    """``HSa`` (B,N) of superpixels, with the incidence matrix and the boundary lengths (B,N,N) behind it."""

    side_weights: Tensor

    def __init__(
        self,
        feature_scales: FeatureScales,
        incidence: HypergraphIncidence,
        saliency: HyperedgeSaliency,
        stretch_colours: bool,
        hue_margin: float,
        band: Literal["mask", "contacts"],
        weak_edge: float,
        bottom_weight: float,
        per_length: bool,
    ) -> None:
        super().__init__()
        self.scales = len(incidence.gamma.raw)
        if band == "mask" and incidence.queries == 0:
            raise ValueError("band='mask' needs hyperedges that do not overlap: expected queries above 0")
        self.feature_scales = feature_scales
        self.incidence = incidence
        self.saliency = saliency
        self.stretch_colours = bool(stretch_colours)
        self.hue_margin = float(hue_margin)
        self.mask = band == "mask"
        self.weak_edge = float(weak_edge)
        self.per_length = bool(per_length)
        sides = torch.tensor([1.0, bottom_weight, 1.0, 1.0]).unsqueeze(-1)
        self.register_buffer("side_weights", sides, persistent=False)

    def forward(
        self, working: Tensor, colours: Tensor, gradient: Tensor, grain: Tensor, nodes: Nodes
    ) -> tuple[Tensor, Tensor, Tensor]:
        count = nodes.valid.size(1)
        colour = pool(colour_descriptor(working, colours, self.hue_margin), nodes.labels, count)[0]
        if self.stretch_colours:
            colour = stretch(colour.mT, nodes.valid.unsqueeze(1)).mT
        features = self.feature_scales.scale([colour, nodes.position, grain])
        incidence = self.incidence(features, nodes.valid)

        strong = strongest(gradient, 0.1, self.incidence.temperature)
        pixels = torch.cat([strong + self.weak_edge, torch.ones_like(strong)], 1)
        between = boundary_sums(pixels, nodes.labels, count)
        edges, lengths = (
            band_sums(pixels, nodes.labels, incidence, self.scales) if self.mask else between
        ).unbind(1)
        rho = (nodes.sides * self.side_weights.to(nodes.sides.dtype)).sum(1)
        score = self.saliency(incidence, edges, rho, lengths if self.per_length else None)
        return score, incidence, between[:, 1].detach()


@register("hypergraph")
class Hypergraph(SuperpixelDetector):
    """``hypergraph``: superpixels score by the mean-shift clusters, at several scales, that hold them.

    Args:
        preset: ``"paper"`` keeps every printed equation and constant.
        hard: run the exact discrete steps.
        size: the side of the square to which the image is shrunk.
        grid: the number of superpixels along each side.
        compactness: the Lab distance, in hundreds, that counts as much as one cell of the grid; a higher one
            gives squarer superpixels.
        slic_steps: how often the superpixels' centres move.
        feature_scales: the factors on l, a, b and hue, and then on their square roots, before clustering.
        position_scale: the factor on y and x beside them; 0 leaves them out.
        texture_scale: the factor on the log of the mean Sobel gradient; 0 leaves it out.
        stretch_colours: first scale each colour feature to [0,1] over the photo's superpixels.
        hue_margin: hue fades to 0 so near to grey and to pure red, where it would jump.
        bandwidths: the radius gamma of mean shift at each scale.
        omega_e: each scale's weight. If this list or ``bandwidths`` is shorter, it is interpolated.
        shift_steps: how many steps of mean shift to take.
        queries: so many superpixels are shifted, and each mode is a hyperedge. With 0, every superpixel has a
            hyperedge of its own, and they overlap.
        band: what counts as a hyperedge's outline: eq. 9's binary ``"mask"``, or the ``"contacts"`` between
            superpixels that it cuts.
        weak_edge: what a pixel of the outline counts for when it is no strong edge.
        border_weight: the weight of the penalty rho for holding the image's border.
        bottom_weight: how much the bottom side counts as border, beside 1 for the other three.
        per_length: divide a hyperedge's score by the length of its outline.
        rectify: clamp a hyperedge's score at 0.
        temperature: how soft the relaxed steps are; 0 is exact.
    """

    @paper_preset(**PAPER_HYPERGRAPH)
    def __init__(
        self,
        preset: Preset = "default",
        hard: bool = False,
        *,
        size: int = 112,
        grid: int = 14,
        compactness: float = 0.15,
        slic_steps: int = 1,
        feature_scales: Sequence[float] = (0.27, 0.38, 0.33, 0.14, 0.26, 0.18, 0.13, 0.15),
        position_scale: float = 0.4,
        texture_scale: float = 0.06,
        stretch_colours: bool = True,
        hue_margin: float = 0.02,
        bandwidths: Sequence[float] = (0.07, 0.12),
        omega_e: Sequence[float] = (1.0, 1.1),
        shift_steps: int = 1,
        queries: int = 0,
        band: Literal["mask", "contacts"] = "contacts",
        weak_edge: float = 0.13,
        border_weight: float = 500.0,
        bottom_weight: float = 0.45,
        per_length: bool = False,
        rectify: bool = True,
        temperature: float = 0.1,
    ) -> None:
        super().__init__(size, grid, compactness, slic_steps)
        bandwidths, omega_e = one_a_scale(bandwidths, omega_e)
        self.hypergraph = HypergraphCue(
            FeatureScales([*feature_scales, position_scale, position_scale, texture_scale], 11),
            HypergraphIncidence(bandwidths, shift_steps, queries, temperature, hard),
            HyperedgeSaliency(omega_e, border_weight, rectify, average=queries == 0),
            stretch_colours,
            hue_margin,
            band,
            weak_edge,
            bottom_weight,
            per_length,
        )

    def forward(self, images: Tensor, segments: Tensor | None = None) -> Tensor:
        """Give the saliency maps (B,1,H,W), from 0 to 1.

        Args:
            images: RGB in [0,1], (B,3,H,W).
            segments: your own regions (B,H,W), as integer labels, in place of the superpixels. The map then
                follows them exactly.
        """
        return self.explain(images, segments)["map"]

    @torch.jit.export
    def explain(self, images: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        working = self.working_copy(images)
        colours = lab(working)
        nodes = self.nodes(colours, images, segments)
        gradient = sobel_magnitude(colours)
        score, incidence, _ = self.hypergraph(working, colours, gradient, texture(gradient, nodes), nodes)
        maps = self.paint(stretch(score, nodes.valid), nodes, working, images)
        return {
            "labels": nodes.labels,
            "valid": nodes.valid,
            "incidence": incidence,
            "score": score,
            "map": maps,
        }
