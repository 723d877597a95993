"""Li's hypergraph detector (section 3)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from torchsal.functional.boundaries import boundary_sums, strong_edges
from torchsal.functional.colour import colour_descriptor, lab
from torchsal.functional.maps import stretch
from torchsal.functional.pooling import pool
from torchsal.models.presets import Preset, paper_preset
from torchsal.models.registry import register
from torchsal.models.superpixel_detector import Nodes, SuperpixelDetector
from torchsal.nn import HyperedgeSaliency, HypergraphIncidence, Positive

PAPER_HYPERGRAPH: dict[str, Any] = {
    "feature_scales": (1.0,) * 8,
    "position_scale": 0.0,
    "bandwidths": (0.04, 0.07, 0.1, 0.14),
    "border_weight": 1.0,
    "weak_edge": 0.0,
    "per_length": False,
    "rectify": False,
}


class HypergraphCue(nn.Module):
    """``HSa`` (B,N) of superpixels, with the incidence matrix and the boundary lengths (B,N,N) behind it."""

    def __init__(
        self,
        incidence: HypergraphIncidence,
        saliency: HyperedgeSaliency,
        feature_scales: Sequence[float],
        position_scale: float,
        weak_edge: float,
        per_length: bool,
    ) -> None:
        super().__init__()
        position = [position_scale] * 2 if position_scale else []
        self.feature_scales = Positive([*feature_scales, *position])
        self.incidence = incidence
        self.saliency = saliency
        self.weak_edge = float(weak_edge)
        self.per_length = per_length

    def forward(self, working: Tensor, colours: Tensor, nodes: Nodes) -> tuple[Tensor, Tensor, Tensor]:
        count, scales = nodes.valid.size(1), self.feature_scales()
        descriptor = pool(colour_descriptor(working, colours), nodes.labels, count)[0]
        features = torch.cat([descriptor, nodes.position], -1)[..., : scales.size(0)] * scales
        incidence = self.incidence(features, nodes.valid)

        strong = strong_edges(colours, 0.1, self.incidence.temperature)
        bands = boundary_sums(
            torch.cat([strong + self.weak_edge, torch.ones_like(strong)], 1), nodes.labels, count
        )
        edges, contacts = bands[:, 0], bands[:, 1].detach()
        score = self.saliency(incidence, edges, nodes.sides.sum(1), contacts if self.per_length else None)
        return score, incidence, contacts


@register("hypergraph")
class Hypergraph(SuperpixelDetector):
    """``hypergraph``: superpixels score by the mean-shift clusters, at several scales, that hold them.

    Args:
        preset: ``"paper"`` keeps every printed equation and constant.
        hard: run the exact discrete steps.
        size: the working size.
        grid: superpixels along each side.
        feature_scales: of l, a, b and hue, then of their square roots.
        position_scale: of y and x beside them; 0 clusters by colour alone.
        bandwidths: gamma at each scale.
        omega_e: each scale's weight.
        shift_steps: of mean shift.
        queries: how many superpixels are shifted; the rest follow the nearest.
        border_weight: of the penalty rho.
        weak_edge: what a band pixel counts for when it is no strong edge.
        per_length: divide Gamma by the size of the band.
        rectify: clamp Gamma at 0.
        temperature: of the relaxed steps.
    """

    @paper_preset(**PAPER_HYPERGRAPH)
    def __init__(
        self,
        preset: Preset = "default",
        hard: bool = False,
        *,
        size: int = 112,
        grid: int = 14,
        feature_scales: Sequence[float] = (0.6, 2.0, 2.0, 0.2, 0.4, 1.0, 1.0, 0.2),
        position_scale: float = 0.4,
        bandwidths: Sequence[float] = (0.04, 0.07, 0.1, 0.14),
        omega_e: Sequence[float] = (1.0, 1.2, 1.4, 1.6),
        shift_steps: int = 4,
        queries: int = 40,
        border_weight: float = 20.0,
        weak_edge: float = 0.4,
        per_length: bool = True,
        rectify: bool = True,
        temperature: float = 0.1,
    ) -> None:
        super().__init__(size, grid)
        self.hypergraph = HypergraphCue(
            HypergraphIncidence(bandwidths, shift_steps, queries, temperature, hard),
            HyperedgeSaliency(omega_e, border_weight, rectify),
            feature_scales,
            position_scale,
            weak_edge,
            per_length,
        )

    def forward(self, images: Tensor, segments: Tensor | None = None) -> Tensor:
        return self.explain(images, segments)["map"]

    @torch.jit.export
    def explain(self, images: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        working = self.working_copy(images)
        colours = lab(working)
        nodes = self.nodes(colours, images, segments)
        score, incidence, _ = self.hypergraph(working, colours, nodes)
        maps = self.paint(stretch(score, nodes.valid), nodes, working, images)
        return {
            "labels": nodes.labels,
            "valid": nodes.valid,
            "incidence": incidence,
            "score": score,
            "map": maps,
        }
