"""Li's hypergraph detector (section 3)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from torchsal._ops.colour import colour_descriptor, lab
from torchsal._ops.maps import stretch
from torchsal.functional.li.boundaries import band_sums, boundary_sums, sobel_magnitude, strongest
from torchsal.functional.superpixels.pooling import pool
from torchsal.models.li.options import HypergraphAloneOptions, HypergraphOptions
from torchsal.models.options import takes
from torchsal.models.parts.appearance import FeatureScales, mean_texture
from torchsal.models.parts.superpixel_detector import Nodes, SuperpixelDetector, weighted_sides
from torchsal.models.registry import register
from torchsal.nn import HyperedgeSaliency, HypergraphIncidence


def _one_a_scale(bandwidths: Sequence[float], omega_e: Sequence[float]) -> tuple[list[float], list[float]]:
    """Both lists at the length of the longer; the shorter is interpolated."""
    if not (bandwidths and omega_e):
        raise ValueError(f"expected at least one bandwidth and one omega_e, got {bandwidths} and {omega_e}")
    at = np.linspace(0, 1, max(len(bandwidths), len(omega_e)))
    first, second = (np.interp(at, np.linspace(0, 1, len(part)), part) for part in (bandwidths, omega_e))
    return first.tolist(), second.tolist()


class HypergraphCue(nn.Module):
    """``HSa`` (B,N) of superpixels, with the incidence matrix and the boundary lengths (B,N,N) behind it."""

    def __init__(self, options: HypergraphOptions) -> None:
        super().__init__()
        if options.band == "mask" and options.queries == 0:
            raise ValueError("band='mask' needs hyperedges that do not overlap: expected queries above 0")
        bandwidths, omega_e = _one_a_scale(options.bandwidths, options.omega_e)
        place, queries = options.position_scale, options.queries
        self.feature_scales = FeatureScales(
            [*options.feature_scales, place, place, options.texture_scale], 11
        )
        self.incidence = HypergraphIncidence(
            bandwidths, options.shift_steps, queries, options.temperature, options.hard
        )
        self.saliency = HyperedgeSaliency(omega_e, options.border_weight, options.rectify, queries == 0)
        self.scales = len(bandwidths)
        self.stretch_colours, self.hue_margin = bool(options.stretch_colours), float(options.hue_margin)
        self.mask, self.per_length = options.band == "mask", bool(options.per_length)
        self.weak_edge, self.bottom_weight = float(options.weak_edge), float(options.bottom_weight)

    def forward(
        self, working: Tensor, colours: Tensor, gradient: Tensor, texture: Tensor, nodes: Nodes
    ) -> tuple[Tensor, Tensor, Tensor]:
        count = nodes.valid.size(1)
        colour = pool(colour_descriptor(working, colours, self.hue_margin), nodes.labels, count)[0]
        if self.stretch_colours:
            colour = stretch(colour.mT, nodes.valid.unsqueeze(1)).mT
        features = self.feature_scales.scale([colour, nodes.position, texture])
        incidence = self.incidence(features, nodes.valid)

        strong = strongest(gradient, 0.1, self.incidence.temperature)
        pixels = torch.cat([strong + self.weak_edge, torch.ones_like(strong)], 1)
        between = boundary_sums(pixels, nodes.labels, count)
        edges, lengths = (
            band_sums(pixels, nodes.labels, incidence, self.scales) if self.mask else between
        ).unbind(1)
        rho = weighted_sides(nodes.sides, self.bottom_weight).sum(1)
        score = self.saliency(incidence, edges, rho, lengths if self.per_length else None)
        return score, incidence, between[:, 1].detach()


@register("hypergraph")
class Hypergraph(SuperpixelDetector):
    """``hypergraph``: superpixels score by the mean-shift clusters, at several scales, that hold them."""

    @takes(HypergraphAloneOptions)
    def __init__(self, options: HypergraphAloneOptions) -> None:
        super().__init__(options.size, options.grid, options.compactness, options.slic_steps)
        self.hypergraph = HypergraphCue(options)

    @torch.jit.export
    def explain(self, images: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        working = self.working_copy(images)
        colours = lab(working)
        nodes = self.nodes(colours, images, segments)
        gradient = sobel_magnitude(colours)
        score, incidence, _ = self.hypergraph(
            working, colours, gradient, mean_texture(gradient, nodes), nodes
        )
        maps = self.paint(stretch(score, nodes.valid), nodes, working, images)
        return {
            "labels": nodes.labels,
            "valid": nodes.valid,
            "incidence": incidence,
            "score": score,
            "map": maps,
        }
